"""The visitor's current view, which lives in their session. The widgets and the URL mirror it."""

from dataclasses import asdict, replace
from typing import Any

import streamlit as st

from core.analysis.settings import default_draws, is_large, is_slow
from core.data.catalogue import SHOWCASE
from core.data.shifts import NOISES
from core.model import MAX_DRAWS, Model

from .classroom import is_classroom
from .datasets import dataset_named, dataset_titles, first_data
from .given_setup import given_model
from .models import model_named, model_names
from .view import View

SLIDERS = (*NOISES, "level")


def first_view() -> View:
    """Return the view that a new visitor sees. A URL holds only what differs from it."""
    return opening_view(model) if (model := given_model()) else View()


def opening_view(model: Model) -> View:
    """Return the view of this model on its own first image, with nothing changed."""
    data = first_data(model)
    return replace(suited(View(), model), data=data, image=SHOWCASE.get(data, 0))


def suited(shown: View, model: Model) -> View:
    """Return the view with another model in it.

    On a change between a quick and a slow model, the draws and the heatmaps go back to the new model's defaults.
    """
    if is_slow(model) != (shown.model in model_names() and is_slow(model_named(shown.model))):
        shown = replace(shown, draws=default_draws(model), heatmaps=not is_slow(model))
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
    if changed.data not in dataset_titles(model):  # They were another model's photos, or have been deleted.
        changed = replace(changed, data=first_data(model), image=0)
    changed = replace(changed, image=min(changed.image, len(dataset_named(changed.data, model)) - 1))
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
