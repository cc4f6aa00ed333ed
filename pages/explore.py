"""One image, live: shift it and watch the prediction, both uncertainties and the heatmaps."""

import streamlit as st

from pages.widgets.explore import readout
from pages.widgets.shared import controls
from pages.widgets.shared import image_picker as sources
from pages.widgets.shared import view_state as state
from pages.widgets.shared.frame import page

# A spawned worker imports the script that was running when it started.
if __name__ == "__main__":
    with page("Explore"):
        st.session_state.sidebar_drawn = False
        state.read_url()
        with st.sidebar:
            model = controls.model_picker()
            chosen = sources.image_picker(model)
            controls.main_controls(model)
            controls.more_controls(model)
        readout.show(model, chosen)
        st.session_state.sidebar_drawn = True
