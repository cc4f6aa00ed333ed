"""The pad on which the visitor draws a digit."""

import base64

import streamlit as st

from core.data.images import read_picture
from core.model import Model
from core.runtime.errors import DoubtscopeError

from .chosen_image import Chosen
from .components import component
from .preparation import prepared


def drawing_pad(model: Model) -> Chosen | None:
    """Draw the pad, and return the drawing as the model's input, or None while the pad is empty."""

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
    return Chosen(prepared(picture, model, find_ink=True)[0], "Your drawing")
