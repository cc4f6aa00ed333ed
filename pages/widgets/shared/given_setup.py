"""The user's own model and data, when `doubtscope app` was started with `--model`."""

from dataclasses import replace
from functools import cache

import streamlit as st

from core.analysis.yardstick import calibrate
from core.methods.opening import open_model
from core.model import Model
from core.study.setup import Setup, runs_without_data, set_up

from .classroom import is_classroom, is_shared
from .launch import LAUNCH
from .worker import compute


def given() -> Setup | None:
    """Return the model and the data that the command line named, or None if there is no data for this visitor."""
    return _for_this_visitor()[1]


def given_model() -> Model | None:
    """Return the model that the command line named, with or without data, or None if there is none for this visitor."""
    return _for_this_visitor()[0]


def _for_this_visitor() -> tuple[Model | None, Setup | None]:
    """Visitors other than the owner see what the command line named only on a server that was started for others."""
    if not LAUNCH.model or (is_classroom() and not is_shared()):
        return None, None
    if not _given.cache_info().currsize:
        with st.spinner(
            "Reading your images and measuring your model on them" if LAUNCH.data else "Opening your model"
        ):
            compute(_given)
    return _given()


@cache
def _given() -> tuple[Model, Setup | None]:
    assert LAUNCH.model
    model = open_model(LAUNCH.model, LAUNCH.device, LAUNCH.size, LAUNCH.method, LAUNCH.backbone)
    if not LAUNCH.data and runs_without_data(model):
        model.card  # noqa: B018  A network is probed for its card, and that must happen on this thread.
        return model, None
    setup = set_up(
        model, LAUNCH.data, LAUNCH.foreign, in_memory=is_shared(), near=LAUNCH.near, hold_out=LAUNCH.hold_out
    )
    foreign = [*setup.foreign, *setup.further_foreign]
    setup = replace(setup, model=calibrate(setup.model, setup.data, foreign, setup.near))
    return setup.model, setup
