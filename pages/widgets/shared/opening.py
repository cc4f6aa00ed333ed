"""Going to Explore with a model, from another page."""

import streamlit as st

from .models import missing_networks, model_named
from .view_state import open_view, opening_view


def open_on_explore(name: str) -> None:
    """Show the model on its own first image. If its network has yet to be downloaded, Explore offers that."""
    if missing_networks(name):
        st.session_state.wanted = {"model": name}
    else:
        open_view(opening_view(model_named(name)))
    st.switch_page("pages/explore.py")
