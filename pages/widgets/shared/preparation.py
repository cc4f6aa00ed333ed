"""Turning a visitor's picture into an input for the model."""

import streamlit as st
from PIL import Image
from torch import Tensor

from core.analysis.matching import prepare_for, reads_digits
from core.model import Model


def ink_toggle(model: Model) -> bool:
    """Draw the switch that says whether a digit is looked for and centred, and return its value."""
    digits = reads_digits(model)
    return st.toggle(
        "Find and centre the digit",
        value=True,
        key="find_ink",
        disabled=not digits,
        help=None if digits else "Only digit models look for ink.",
        persist_state="session",
    )


def prepared(picture: Image.Image, model: Model, find_ink: bool) -> tuple[Tensor, str]:
    """Return the model's input for a picture, and the name of the way in which it was prepared.

    The last result is kept in the session, so that the work is not repeated at every step of a slider.
    """
    last = st.session_state.get("prepared")
    if not (last and last[0] is picture and last[1] == (model, find_ink)):
        last = st.session_state.prepared = picture, (model, find_ink), prepare_for(picture, model, find_ink)
    return last[2]
