"""The upload of many pictures, which stay in the visitor's session."""

import streamlit as st

from core.data.containers.entries import Limits
from core.data.images import SUFFIXES
from core.model import Model
from core.runtime.errors import DoubtscopeError
from core.runtime.launch import UPLOAD_MEGABYTES

from ..shared.classroom import is_classroom
from ..shared.plain_text import plain
from ..shared.preparation import ink_toggle
from .uploads import list_uploads


def _limits() -> Limits:
    return Limits(100, 10**8) if is_classroom() else Limits(2000, 10**9)


def uploader(model: Model) -> None:
    def keep() -> None:
        session = st.session_state
        session.batch_error = None
        try:
            if session.files:
                session.batch = list_uploads([(file.name, file) for file in session.files], _limits())
        except DoubtscopeError as error:
            session.batch_error = str(error)

    st.file_uploader(
        "Pictures, or a zip",
        [*SUFFIXES, "zip"],
        accept_multiple_files=True,
        key="files",
        on_change=keep,
        max_upload_size=UPLOAD_MEGABYTES if is_classroom() else None,
    )
    if st.session_state.get("batch_error") and st.session_state.files:
        st.error(plain(st.session_state.batch_error))
    st.caption(
        f"Up to {_limits().files:,} pictures. A zip of class folders, or a zip for each class, gives their labels."
    )
    ink_toggle(model)
    if "batch" in st.session_state and not st.session_state.files:
        st.button("Discard the pictures", type="tertiary", on_click=_discard)


def _discard() -> None:
    for name in ("batch", "triaged"):
        st.session_state.pop(name, None)
