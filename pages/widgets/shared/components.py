"""Putting the files in `frontend/` on a page."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import streamlit as st

FRONTEND = Path(__file__).with_name("frontend")


def component(name: str, **arguments: Any) -> Any:
    """Put the component in `frontend/<name>.js` on the page, and return its state."""
    mount = st.components.v2.component(f"doubtscope_{name}", js=frontend_text(f"{name}.js"), isolate_styles=False)
    return mount(**arguments)


def picker(key: str, html: str, on_pick: Callable[[str], object] = str) -> str | None:
    """Show HTML in which the elements with a `data-pick` attribute can be clicked.

    A click passes that attribute's value to `on_pick` before the page reruns, and the rerun returns it.
    """
    state = component(
        "picker", key=key, data={"html": html}, on_picked_change=lambda: on_pick(st.session_state[key].picked["value"])
    )
    return state.picked and state.picked["value"]


@cache
def frontend_text(file: str) -> str:
    return (FRONTEND / file).read_text(encoding="utf-8")
