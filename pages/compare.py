"""Posteriors side by side: on one image, on the same images, and over their studies."""

import streamlit as st

from pages.widgets.compare import live_tabs, paired, pickers, study_tabs, url
from pages.widgets.shared import controls, view_url
from pages.widgets.shared.frame import page
from pages.widgets.shared.image_picker import image_picker
from pages.widgets.shared.models import model_named
from pages.widgets.shared.view_state import view

LIVE = {"One image": live_tabs.rows, "Two uncertainties": live_tabs.planes}
STUDIED = {"Leaderboard": paired.leaderboard, "Curves": study_tabs.curves}

# A spawned worker imports the script that was running when it started.
if __name__ == "__main__":
    with page("Compare"):
        st.session_state.sidebar_drawn = False
        view_url.read_url()
        model = model_named(view().model)
        url.read_url([*LIVE, *STUDIED])
        tabs = st.tabs([*LIVE, *STUDIED], key="compare_tab", on_change="rerun")
        name = st.session_state.compare_tab
        with st.sidebar:
            pickers.data_picker(model)
            if name in LIVE:
                chosen = image_picker(model)
                controls.main_controls()
                controls.more_controls()
        with next(tab for tab in tabs if tab.open):
            if name in LIVE:
                live_tabs.live(LIVE[name], pickers.opened(pickers.model_picker(model)), chosen)
            else:
                STUDIED[name](model)
        st.session_state.sidebar_drawn = True
