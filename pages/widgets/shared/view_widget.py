"""Binding a Streamlit widget to one field of the view."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from .errors import toasting
from .view_state import update, view


def control(
    widget: Callable[..., Any], label: str, field: str, *args: Any, apply: Callable[..., None] = update, **options: Any
) -> None:
    """Draw a widget that shows one field of the view, and calls `apply(field=value)` when it is changed."""
    value = getattr(view(), field)
    if st.session_state.get(field) != value:
        st.session_state[field] = value
    widget(label, *args, key=field, on_change=toasting(lambda: apply(**{field: st.session_state[field]})), **options)
