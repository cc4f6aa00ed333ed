"""The gallery: thumbnails of a data set, from which the visitor picks an image."""

import random
from functools import lru_cache

import streamlit as st

from core.data.catalogue import CATALOGUE, OWN, is_near, is_present, near_sets, sample_of
from core.data.datasets import Dataset
from core.data.pixels import fit
from core.figures.tiles import Thumbnail, data_url, thumbnails_html, to_picture
from core.model import Model

from .components import picker
from .datasets import dataset_named, dataset_titles, own_data, setup_of
from .download_offer import offer_download
from .view_state import update, view

THUMBNAILS = 10
MARKS = ("", "Near foreign: ", "Foreign: ")  # In the order of the list.


def gallery(model: Model) -> None:
    """Draw the gallery. It returns no image, because a click stores the image's index in the view."""
    now, own, titles = view(), own_data(model), dataset_titles(model)
    marks = {name: _mark(name, model) for name in titles}
    names = sorted(titles, key=lambda name: (MARKS.index(marks[name]), name != sample_of(name)))
    st.session_state.gallery = now.data
    st.selectbox(
        "Data set",
        names,
        format_func=lambda name: marks[name] + titles[name],
        key="gallery",
        on_change=lambda: _open_set(model, st.session_state.gallery),
        label_visibility="collapsed",
    )
    data = dataset_named(now.data, model)
    classes, shuffle = st.columns([5, 4], gap="xsmall")
    label = classes.selectbox(
        "Class",
        sorted({-1, *data.labels.tolist()}),
        format_func=lambda label: "All classes" if label < 0 else data.classes[label],
        key=f"class {now.data}",
        on_change=lambda: _deal(data, st.session_state[f"class {now.data}"], 0),
        label_visibility="collapsed",
    )
    shuffle.button("Random", width="stretch", on_click=lambda: _deal(data, label, random.getrandbits(31)))
    kind = "gallery" if now.data in CATALOGUE else "gallery smooth"
    html = thumbnails_html(kind, _thumbnails(data, label, st.session_state.get("deal", 0)), now.image)
    picker("thumbnails", html, lambda index: update(image=int(index)))
    for name in near_sets(own or ""):
        if marks[now.data] and not is_present(name):  # Whoever looks at foreign images may want harder ones.
            offer_download(name, "gallery download")


def _mark(name: str, model: Model) -> str:
    trained, setup = sample_of(model.card.lineage.data), setup_of(model)
    if sample_of(name) == own_data(model) or sample_of(name) == trained != OWN:
        return MARKS[0]
    return MARKS[1 if is_near(name, trained) or (setup and name in setup.near) else 2]


def _open_set(model: Model, name: str) -> None:
    update(data=name, image=0)
    _deal(dataset_named(name, model), -1, 0)


def _deal(data: Dataset, label: int, seed: int) -> None:
    """Show a new set of thumbnails, shuffled by this seed, and choose the first of them."""
    st.session_state.deal = seed
    update(image=_thumbnails(data, label, seed)[0].pick)


@lru_cache(maxsize=64)
def _thumbnails(data: Dataset, label: int, seed: int) -> list[Thumbnail]:
    """Return the first thumbnails of one class in a data set.

    A label of −1 means all classes. A seed of 0 keeps the set's own order, and any other seed shuffles it.
    """
    order = data.shuffled_order(seed).tolist() if seed else range(len(data))
    labels = data.labels.tolist()
    indices = [index for index in order if label in (-1, labels[index])][:THUMBNAILS]
    side = min(*data.take(indices[:1]).images.shape[2:], 96)
    return [
        Thumbnail(
            index, data_url(to_picture(fit(image, (len(image), side, side)))), f"Image {index}: {data.caption(index)}"
        )
        for index, image in zip(indices, data.take(indices).images, strict=True)
    ]
