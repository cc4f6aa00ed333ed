"""Posteriors side by side: on one image, and over their studies."""

import streamlit as st

from pages.widgets import comparison, controls, sources, state
from pages.widgets.library import model_named
from pages.widgets.shared import page

LIVE = {"One image": comparison.rows, "Two uncertainties": comparison.planes}
STUDIED = {"Leaderboard": comparison.leaderboard, "Curves": comparison.curves}

# A spawned worker imports the script that was running when it started.
if __name__ == "__main__":
    with page("Compare"):
        st.session_state.sidebar_drawn = False
        state.read_url()
        model = model_named(state.view().model)
        comparison.read_url([*LIVE, *STUDIED])
        tabs = st.tabs([*LIVE, *STUDIED], key="compare_tab", on_change="rerun")
        name = st.session_state.compare_tab
        with st.sidebar:
            comparison.data_picker(model)
            if name in LIVE:
                chosen = sources.image_picker(model)
                controls.main_controls()
                controls.more_controls()
            else:
                controls.study_controls()
        with next(tab for tab in tabs if tab.open):
            if name in LIVE:
                comparison.live(LIVE[name], comparison.model_picker(model), chosen)
            else:
                STUDIED[name](model)
        st.session_state.sidebar_drawn = True
