"""The thesis's figures of single images, as views that open on Explore."""

from typing import Any, NamedTuple

import streamlit as st

from .view import View
from .view_state import open_view


class Example(NamedTuple):
    title: str
    view: View
    pinned: dict[str, Any] | None = None  # The settings that differ in a second result, which is pinned beside it.


EXAMPLES = {
    "4.6": Example("a ship", View(model="cifar10-thesis", data="cifar10-sample", image=1, method="lrp")),
    "5.5": Example(
        "one box in two places", View(model="mnist-thesis", image=2, box=22, left=10, top=10), {"left": 0, "top": 0}
    ),
    "5.7": Example("a letter taken for a noisy digit", View(model="mnist-thesis", data="letters-sample", image=5)),
}


def open_example(figure: str) -> None:
    """Make a figure of the thesis the current view, and ask Explore to pin its second result if it has one."""
    open_view(EXAMPLES[figure].view)
    st.session_state.pop("pinned", None)
    st.session_state.to_pin = EXAMPLES[figure].pinned
