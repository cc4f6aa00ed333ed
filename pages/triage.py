"""Many pictures at once: which to relabel, and which to collect more of."""

import streamlit as st

from pages.widgets.shared import view_url
from pages.widgets.shared.frame import page
from pages.widgets.shared.model_picker import model_picker
from pages.widgets.triage.table import table
from pages.widgets.triage.uploader import uploader

# A spawned worker imports the script that was running when it started.
if __name__ == "__main__":
    with page("Triage"):
        view_url.read_url()
        with st.sidebar:
            model = model_picker()
            uploader(model)
        table(model)
