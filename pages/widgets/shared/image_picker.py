"""Choosing where the image comes from: the gallery, the drawing pad or an upload.

A visitor's own pictures stay in their session and never enter a shared cache.
"""

import streamlit as st

from core.data.pixels import fit
from core.model import Model

from .chosen_image import Chosen
from .datasets import dataset_named, own_data
from .drawing_pad import drawing_pad
from .gallery import gallery
from .given_setup import given, given_model
from .upload import upload
from .view_state import view


def image_picker(model: Model) -> Chosen:
    """Draw the chosen source and return its image. The gallery's image stands in until one is drawn or uploaded."""
    st.session_state.setdefault(
        "source", "Upload" if model is given_model() and not (given() or own_data(model)) else "Gallery"
    )
    pickers = {"Gallery": gallery, "Draw": drawing_pad, "Upload": upload}
    source = st.segmented_control(
        "Image", list(pickers), key="source", required=True, width="stretch", persist_state="session"
    )
    own = pickers[source or "Gallery"](model)
    now = view()
    data = dataset_named(now.data, model)
    partner = fit(data.partners([now.image]).images[0], model.input_shape) if now.other == "blend" else None
    if own:
        return own._replace(partner=partner)
    image = fit(data.take([now.image]).images[0], model.input_shape)
    caption = f"{data.title}, {data.caption(now.image)}"
    return Chosen(image, caption if source == "Gallery" else "No picture yet: this is the gallery's", partner)
