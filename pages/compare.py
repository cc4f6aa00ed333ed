"""Posteriors side by side: on one image, and over their studies."""

import streamlit as st

from pages.widgets.compare import study_tabs as comparison
from pages.widgets.shared import controls
from pages.widgets.shared import image_picker as sources
from pages.widgets.shared import view_state as state
from pages.widgets.shared.frame import page
from pages.widgets.shared.models import model_named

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
