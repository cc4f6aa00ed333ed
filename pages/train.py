"""Train a model of your own, and see what the settings do."""

import streamlit as st

from pages.widgets import trainer
from pages.widgets.shared import page

TABS = {"Your models": trainer.own_models, "Three lessons": trainer.lessons}

# A spawned worker imports the script that was running when it started.
if __name__ == "__main__":
    with page("Train"):
        with st.sidebar:
            trainer.form()
        tabs = st.tabs(list(TABS), key="train_tab", on_change="rerun", bind="query-params")
        for tab, draw in zip(tabs, TABS.values(), strict=True):
            if tab.open:
                with tab:
                    draw()
