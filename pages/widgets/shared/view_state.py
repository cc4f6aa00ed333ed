"""The visitor's current view, which lives in their session. The widgets and the URL mirror it."""

from dataclasses import asdict, replace
from typing import Any

import streamlit as st

from core.analysis.settings import default_draws, is_large
from core.data.catalogue import SHOWCASE
from core.data.shifts import NOISES
from core.model import MAX_DRAWS, Model

from .classroom import is_classroom
from .datasets import own_data
from .given_setup import given_model
from .models import model_named, model_names
from .view import View

SLIDERS = (*NOISES, "level")


def first_view() -> View:
    """Return the view that a new visitor sees. A URL holds only what differs from it."""
    if not (model := given_model()):
        return View()
    data = own_data(model) or ("cifar10-sample" if model.input_shape[0] == 3 else View.data)
    return replace(suited(View(), model), data=data, image=SHOWCASE.get(data, 0))


def suited(shown: View, model: Model) -> View:
    """Return the view with another model in it.

    On a change between a small and a large model, the draws and the heatmaps go back to the new model's defaults.
    """
    if is_large(model) != (shown.model in model_names() and is_large(model_named(shown.model))):
        shown = replace(shown, draws=default_draws(model), heatmaps=not is_large(model))
    return replace(shown, model=model.name)


def most_draws(model: Model) -> int:
    """Return the largest number of draws that this visitor may ask for."""
    return 2 * default_draws(model) if is_classroom() else MAX_DRAWS


def view() -> View:
    return st.session_state.setdefault("view", first_view())


def update(**changes: Any) -> None:
    """Change fields of the visitor's view, within what its model and a classroom allow.

    This also notes which shift's slider moved last, because Explore plots that slider's whole range.
    """
    changed = replace(view(), **changes)
    model = model_named(changed.model)
    if is_classroom():  # Everybody waits while one visitor's result is computed.
        changed = replace(
            changed, draws=min(changed.draws, most_draws(model)), heatmaps=changed.heatmaps and not is_large(model)
        )
    changed = replace(changed, sampling="random") if model.card.why_not_fixed else changed
    st.session_state.view = changed.within(*model.input_shape[1:])
    for name in SLIDERS:
        if changes.get(name):
            st.session_state.swept = name


def open_view(opened: View) -> None:
    """Show a gallery image with these settings."""
    update(**asdict(opened))
    st.session_state.source = "Gallery"


def shift_changed(**changes: Any) -> None:
    """Update the view from a callback, and redraw as little as possible.

    Only the result is redrawn, unless the sidebar is out of date or its open "More" panel may show the change.
    """
    update(**changes)
    st.rerun("result" if st.session_state.get("sidebar_drawn") and not st.session_state.get("more") else "app")
