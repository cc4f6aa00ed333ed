"""The upload of one picture."""

from typing import Literal

import streamlit as st
from PIL import Image

from core.analysis.matching import reads_digits
from core.data.images import SUFFIXES, read_picture
from core.figures.tiles import data_url, to_picture
from core.model import Model
from core.runtime.errors import DoubtscopeError
from core.runtime.launch import UPLOAD_MEGABYTES

from .chosen_image import Chosen
from .model_picker import switch_model
from .plain_text import plain
from .preparation import ink_toggle, prepared
from .view_state import update

PREPARATIONS = {
    "ink": "The ink was found, then cropped, scaled and centred as in MNIST.",
    "photo": "This looks like a photo rather than a digit, so it went in whole.",
    "whole": "The picture went in whole.",
    "cropped": "The picture's centre was cropped and scaled down.",
    "framed": "The picture was resized and framed as the pretrained network expects.",
}


def open_upload(picture: Image.Image) -> None:
    """Show a picture from another page as the upload, unshifted."""
    _keep_upload(picture)
    st.session_state.source = "Upload"
    update(gaussian=0.0, poisson=0.0, box=0, level=0.0)


def _keep_upload(picture: Image.Image) -> None:
    preview = picture.copy()
    preview.thumbnail((240, 240))
    st.session_state.update(upload=(picture, data_url(preview)), upload_error=None)


def upload(model: Model) -> Chosen | None:
    """Draw the uploader, and return the picture as the model's input, or None while there is no picture."""

    def keep() -> None:
        if st.session_state.file is None:  # Replacing a file removes it first. Keep it, as the new one may be bad.
            return
        try:
            picture = read_picture(st.session_state.file.getvalue())
        except DoubtscopeError as error:
            st.session_state.upload_error = str(error)
        else:
            _keep_upload(picture)

    file = st.file_uploader(
        "Picture",
        list(SUFFIXES),
        key="file",
        on_change=keep,
        max_upload_size=UPLOAD_MEGABYTES,
        label_visibility="collapsed",
    )
    if file and st.session_state.get("upload_error"):
        st.error(plain(st.session_state.upload_error))
    if "upload" not in st.session_state:
        return None
    picture, preview = st.session_state.upload
    find_ink = ink_toggle(model)
    image, how = prepared(picture, model, find_ink)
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


def _discard() -> None:
    for name in ("upload", "prepared", "pinned", "recent", "kept", "trails"):
        st.session_state.pop(name, None)
