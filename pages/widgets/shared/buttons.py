"""The buttons for deleting and for downloading, which look the same on every page."""

from collections.abc import Callable

import streamlit as st

from .errors import toasting
from .plain_text import plain


def delete_button(
    title: str, key: str, delete: Callable[[], None], why_not: str | None = None, label: str = "Delete"
) -> None:
    """Draw a button that asks once more before it calls `delete`. A reason in `why_not` disables it."""
    with st.popover(label, key=f"delete {key}", disabled=bool(why_not), help=why_not):
        st.button(plain(f"Delete {title} for good"), key=f"really {key}", type="primary", on_click=toasting(delete))


def download_button(label: str, content: Callable[[], bytes | str], file: str) -> None:
    """Draw a button that downloads a file. `content` is only called when the button is pressed."""
    st.download_button(label, content, file, key=file, on_click="ignore", icon=":material/download:")
