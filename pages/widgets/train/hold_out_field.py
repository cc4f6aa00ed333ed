"""The field in which classes are held out of training."""

from collections.abc import Sequence

import streamlit as st

ABOUT = (
    "The model is trained without these classes. Their images then show how often it takes something new, which looks "
    "like its data, for something that it knows."
)


def hold_out_field(key: str, classes: Sequence[str], default: Sequence[str] = ()) -> None:
    st.multiselect(
        "Hold out a class",
        classes,
        default,
        placeholder="No class",
        disabled=not classes,
        help=ABOUT if classes else "Choose your photos first.",
        key=key,
        persist_state="session",
    )
