"""Where Explore's image comes from: the gallery, the drawing pad or an upload.

A visitor's own pictures stay in their session and never enter a shared cache.
"""

import base64
import random
from functools import lru_cache
from typing import Literal, NamedTuple

import streamlit as st
from PIL import Image
from torch import Tensor

from core.data.catalogue import sample_of
from core.data.images import SUFFIXES, prepare_for, read_picture, reads_digits
from core.data.pixels import fit
from core.figures.tiles import Thumbnail, data_url, thumbnails_html, to_picture
from core.model import AnyModel
from core.runtime.errors import DoubtscopeError

from .controls import switch_model
from .frame import component, picker, plain
from .models import dataset_named, dataset_titles, own_data
from .view_state import update, view

THUMBNAILS = 10
PREPARATIONS = {
    "ink": "The ink was found, then cropped, scaled and centred as in MNIST.",
    "photo": "This looks like a photo rather than a digit, so it went in whole.",
    "whole": "The picture went in whole.",
    "cropped": "The picture's centre was cropped and scaled down.",
}


class Chosen(NamedTuple):
    image: Tensor
    caption: str
    partner: Tensor | None = None  # What a blend mixes in.


def image_picker(model: AnyModel) -> Chosen:
    st.session_state.setdefault("source", "Gallery")
    pickers = {"Gallery": _gallery, "Draw": _pad, "Upload": _upload}
    source = st.segmented_control(
        "Image", list(pickers), key="source", required=True, width="stretch", persist_state="session"
    )
    own = pickers[source or "Gallery"](model)
    now = view()
    data = dataset_named(now.data)
    partner = fit(data.partners([now.image]).images[0], model.input_shape) if now.other == "blend" else None
    if own:
        return own._replace(partner=partner)
    image = fit(data.take([now.image]).images[0], model.input_shape)
    caption = f"{data.title}, {data.caption(now.image)}"
    return Chosen(image, caption if source == "Gallery" else "No picture yet: this is the gallery's", partner)


def _gallery(model: AnyModel) -> None:
    now, own, titles = view(), own_data(model), dataset_titles()
    names = sorted(titles, key=lambda name: (sample_of(name) != own, name != sample_of(name)))
    st.session_state.gallery = now.data
    st.selectbox(
        "Data set",
        names,
        format_func=lambda name: ("" if sample_of(name) == own else "Foreign: ") + titles[name],
        key="gallery",
        on_change=lambda: _open_set(st.session_state.gallery),
        label_visibility="collapsed",
    )
    data = dataset_named(now.data)
    classes, shuffle = st.columns([5, 4], gap="xsmall")
    label = classes.selectbox(
        "Class",
        sorted({-1, *data.labels.tolist()}),
        format_func=lambda label: "All classes" if label < 0 else data.classes[label],
        key=f"class {now.data}",
        on_change=lambda: _deal(st.session_state[f"class {now.data}"], 0),
        label_visibility="collapsed",
    )
    shuffle.button("Random", width="stretch", on_click=lambda: _deal(label, random.getrandbits(31)))
    html = thumbnails_html("gallery", _thumbnails(now.data, label, st.session_state.get("deal", 0)), now.image)
    picker("thumbnails", html, lambda index: update(image=int(index)))


def _open_set(name: str) -> None:
    update(data=name, image=0)
    _deal(-1, 0)


def _deal(label: int, seed: int) -> None:
    st.session_state.deal = seed
    update(image=_thumbnails(view().data, label, seed)[0].pick)


@lru_cache(maxsize=64)
def _thumbnails(name: str, label: int, seed: int) -> list[Thumbnail]:
    """Of one class, or of all for a label of −1; in the set's own order for a seed of 0."""
    data = dataset_named(name)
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


def _pad(model: AnyModel) -> Chosen | None:
    def keep() -> None:
        url = st.session_state.pad.drawn
        try:
            st.session_state.drawing = url, read_picture(base64.b64decode(url.partition(",")[2]))
        except DoubtscopeError:  # Nothing is drawn.
            st.session_state.pop("drawing", None)

    url, picture = st.session_state.get("drawing", (None, None))
    component("pad", key="pad", data={"drawing": url}, on_drawn_change=keep)
    if picture is None:
        return None
    return Chosen(_prepared(picture, model, find_ink=True)[0], "Your drawing")


def open_upload(picture: Image.Image) -> None:
    """Show a picture from another page as the upload, unshifted."""
    _keep_upload(picture)
    st.session_state.source = "Upload"
    update(gaussian=0.0, poisson=0.0, box=0, level=0.0)


def _keep_upload(picture: Image.Image) -> None:
    preview = picture.copy()
    preview.thumbnail((240, 240))
    st.session_state.update(upload=(picture, data_url(preview)), upload_error=None)


def _upload(model: AnyModel) -> Chosen | None:
    def keep() -> None:
        if st.session_state.file is None:  # Also the first half of a replacement, whose new file may be bad.
            return
        try:
            picture = read_picture(st.session_state.file.getvalue())
        except DoubtscopeError as error:
            st.session_state.upload_error = str(error)
        else:
            _keep_upload(picture)

    file = st.file_uploader("Picture", list(SUFFIXES), key="file", on_change=keep, label_visibility="collapsed")
    if file and st.session_state.get("upload_error"):
        st.error(plain(st.session_state.upload_error))
    if "upload" not in st.session_state:
        return None
    picture, preview = st.session_state.upload
    find_ink = ink_toggle(model)
    image, how = _prepared(picture, model, find_ink)
    st.html(
        f'<div class="before-after"><img src="{preview}" alt="Before"> → '
        f'<img src="{data_url(to_picture(image))}" alt="After"><p>{PREPARATIONS[how]}</p></div>'
    )
    if reads_digits(model):  # A photo of one thing on a plain ground can pass for ink.
        kind: Literal["primary", "tertiary"] = "primary" if how == "photo" else "tertiary"
        st.button("Use the CIFAR-10 model", on_click=switch_model, args=["cifar10-variational"], type=kind)
    if file is None:
        st.button("Discard the picture", on_click=_discard, type="tertiary")
    return Chosen(image, "Your upload")


def ink_toggle(model: AnyModel) -> bool:
    digits = reads_digits(model)
    return st.toggle(
        "Find and centre the digit",
        value=True,
        key="find_ink",
        disabled=not digits,
        help=None if digits else "Only digit models look for ink.",
        persist_state="session",
    )


def _discard() -> None:
    for name in ("upload", "prepared", "pinned", "recent", "sweep_key", "trails"):
        st.session_state.pop(name, None)


def _prepared(picture: Image.Image, model: AnyModel, find_ink: bool) -> tuple[Tensor, str]:
    """Prepared once, not at every step of a slider."""
    last = st.session_state.get("prepared")
    if not (last and last[0] is picture and last[1] == (model, find_ink)):
        last = st.session_state.prepared = picture, (model, find_ink), prepare_for(picture, model, find_ink)
    return last[2]
