"""One image, live: shift it and watch the prediction, both uncertainties and the heatmaps."""

import streamlit as st

from pages.widgets.explore import readout
from pages.widgets.explore.trial_tabs import LIVE, TABS, has_trial, tabs_of_trial
from pages.widgets.shared import controls, view_url
from pages.widgets.shared.frame import page
from pages.widgets.shared.image_picker import image_picker
from pages.widgets.shared.model_picker import model_picker

# A spawned worker imports the script that was running when it started.
if __name__ == "__main__":
    with page("Explore"):
        st.session_state.sidebar_drawn = False
        view_url.read_url()
        with st.sidebar:
            model = model_picker()
        name, tab = tabs_of_trial(model) if has_trial(model) else (LIVE, st.container())
        if name in TABS:
            with tab:
                TABS[name](model)
        else:
            with st.sidebar:
                chosen = image_picker(model)
                controls.main_controls(model)
                controls.more_controls(model)
            with tab:
                readout.show(model, chosen)
            st.session_state.sidebar_drawn = True
