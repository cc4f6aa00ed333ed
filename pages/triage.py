"""Many pictures at once: which to relabel, and which to collect more of."""

import streamlit as st

from pages.widgets.shared import controls
from pages.widgets.shared import view_state as state
from pages.widgets.shared.frame import page
from pages.widgets.triage import table as batch

# A spawned worker imports the script that was running when it started.
if __name__ == "__main__":
    with page("Triage"):
        state.read_url()
        with st.sidebar:
            model = controls.model_picker()
            batch.uploader(model)
        batch.table(model)
