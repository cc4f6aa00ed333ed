"""The user's own model and data, when `doubtscope app` was started with `--model`."""

from dataclasses import replace
from functools import cache

import streamlit as st

from core.analysis.yardstick import calibrate
from core.methods.opening import open_model
from core.study.setup import Setup, set_up

from .classroom import is_classroom, is_shared
from .launch import LAUNCH
from .worker import compute


def given() -> Setup | None:
    """Return the model and the data that the command line named, or None if there are none for this visitor.

    Visitors other than the owner see them only on a server that was started for others.
    """
    if not LAUNCH.model or (is_classroom() and not is_shared()):
        return None
    if not _given.cache_info().currsize:
        with st.spinner("Reading your images and measuring your model on them"):
            compute(_given)
    return _given()


@cache
def _given() -> Setup:
    assert LAUNCH.model
    model = open_model(LAUNCH.model, LAUNCH.device, LAUNCH.size, LAUNCH.method)
    setup = set_up(model, LAUNCH.data, LAUNCH.foreign, in_memory=is_shared())
    return replace(setup, model=calibrate(setup.model, setup.data, setup.foreign))
