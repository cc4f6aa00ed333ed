"""One image, live: shift it and watch the prediction, both uncertainties and the heatmaps."""

import streamlit as st

from pages.widgets import controls, readout, sources, state
from pages.widgets.shared import model_named, page

# A spawned worker imports the script that was running when it started.
if __name__ == "__main__":
    with page("Explore"):
        st.session_state.sidebar_drawn = False
        state.read_url()
        with st.sidebar:
            controls.model_picker()
            model = model_named(state.view().model)
            chosen = sources.image_picker(model)
            controls.main_controls()
            controls.more_controls()
        readout.show(model, chosen)
        st.session_state.sidebar_drawn = True
