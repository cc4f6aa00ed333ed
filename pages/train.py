"""Fit a model to your photos or train a LeNet, and see what the settings do."""

import streamlit as st

from pages.widgets.shared.classroom import is_classroom
from pages.widgets.shared.frame import page
from pages.widgets.train.lenet_tab import lenet_tab
from pages.widgets.train.lessons import lessons
from pages.widgets.train.photos_tab import photos_tab

TABS = {"Your photos": photos_tab, "A LeNet": lenet_tab, "Three lessons": lessons}

# A spawned worker imports the script that was running when it started.
if __name__ == "__main__":
    with page("Train"):
        if is_classroom():
            st.info("Training is off in a classroom. These three lessons were trained beforehand.")
            lessons()
            st.stop()
        tabs = st.tabs(list(TABS), key="train_tab", on_change="rerun", bind="query-params")
        for tab, draw in zip(tabs, TABS.values(), strict=True):
            if tab.open:
                with tab:
                    draw()
