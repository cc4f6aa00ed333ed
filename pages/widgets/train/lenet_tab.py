"""The tab on which a LeNet is trained on one of Doubtscope's own sets."""

import streamlit as st

from . import background_training as runs
from .form import form
from .own_models import own_models
from .run_progress import run_progress


def lenet_tab() -> None:
    with st.sidebar:
        form()
    unfinished = [run for run in runs.runs if run.recipe and not run.model]
    run_progress(unfinished)
    if not (own_models(on_features=False, marks_newest=not unfinished) or unfinished):
        st.info(
            "Choose a method in the sidebar and press **Train**. The embedded digits need no download and take "
            "seconds. Your model then appears here and on every other page."
        )
