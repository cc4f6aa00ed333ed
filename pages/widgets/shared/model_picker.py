"""Choosing the view's model."""

from dataclasses import asdict

import streamlit as st

from core.data.catalogue import OWN, SHOWCASE, full_of, sample_of
from core.model import Model

from .albums import opened_album
from .classroom import is_classroom
from .datasets import own_data
from .errors import toasting
from .models import command_with_data, missing_networks, model_named, model_names
from .plain_text import plain
from .view_state import suited, update, view
from .view_widget import control

CONTRAST = {"mnist": "open-set", "cifar10": "shift-aware"}  # The method that is shown in contrast to the thesis's.
TAUGHT = "It was trained so that noise moves one uncertainty and foreign data the other."
ORDINARY = "An ordinary Bayesian LeNet, which was taught nothing about noise or foreign images."


def model_picker() -> Model:
    """Draw the list of models, with a button between a taught one and the thesis's, and return the chosen one."""
    control(st.selectbox, "Model", "model", model_names(), apply=switch_model)
    model = model_named(view().model)
    if model.card.lineage.data == OWN:
        st.caption(plain(model.card.recognised or _about_own(model)))
        if not model.card.yardstick:
            st.caption(plain(f"Readings need your own clean images to compare with: {command_with_data(model)}"))
        return model
    data = full_of(model.card.lineage.data)
    is_taught = model.card.lineage.method == CONTRAST[data]
    st.button(
        "Try the thesis's model" if is_taught else f"Try the {CONTRAST[data]} model",
        icon=":material/swap_horiz:",
        width="stretch",
        help=ORDINARY if is_taught else TAUGHT,
        on_click=switch_model,
        args=[f"{data}-{'thesis' if is_taught else CONTRAST[data]}"],
    )
    return model


def _about_own(model: Model) -> str:
    if is_classroom():
        return "Trained on its owner's images."
    if own_data(model):
        return "Trained on your own images. The gallery shows those that were held out."
    why = album if isinstance(album := opened_album(model), str) else "Its own photos are not kept here."
    return f"{why} Upload a picture, or start with: {command_with_data(model)}"


@toasting
def switch_model(model: str) -> None:
    """Put another model in the view. If the gallery showed the old model's own images, it moves to the new model's.

    A model whose network has yet to be downloaded is only noted, and `read_url` then offers that download.
    """
    st.session_state.pop("wanted", None)
    if missing_networks(model):
        st.session_state.wanted = {"model": model}
        return
    old, own = view(), own_data(model_named(model))
    follows = old.model in model_names() and sample_of(old.data) == own_data(model_named(old.model))
    update(**asdict(suited(old, model_named(model))))
    if own and own != sample_of(old.data) and follows:
        update(data=own, image=SHOWCASE.get(own, 0))
