"""The field for a new model's name, which both forms have."""

import streamlit as st

from core.methods.model_files import list_models
from core.runtime.folders import SHIPPED_MODELS

from ..shared.plain_text import plain
from . import background_training as runs


def name_field(form: str, stem: str) -> None:
    name = st.text_input("Name", placeholder=runs.free_name(stem), key=f"{form} name").strip()
    if name in list_models() and list_models()[name].parent != SHIPPED_MODELS:
        st.checkbox(plain(f"Replace my {name}"), key=f"{form} replace {name}")


def chosen_name(form: str, stem: str) -> tuple[str, bool]:
    """Return the name, and whether it may replace a model."""
    name = st.session_state[f"{form} name"].strip() or runs.free_name(stem)
    return name, st.session_state.get(f"{form} replace {name}", False)
