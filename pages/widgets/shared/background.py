"""What studies and comparisons both need in order to run in the background process."""

import weakref

import streamlit as st

from core.model import Adaptable
from core.runtime.jobs import Job
from core.study.auditing import Named

from .given_setup import given_model
from .launch import LAUNCH
from .models import given_networks, header_named, model_files, model_named


def whereabouts(name: str) -> Named:
    """Describe where the background process finds a model. One that would need a download is refused here."""
    if not ((model := model_named(name)) is given_model() and LAUNCH.model):
        return Named(str(model_files()[name]), LAUNCH.device, backbone=given_networks(header_named(name)))
    size = model.stated_size() if isinstance(model, Adaptable) else None
    return Named(
        LAUNCH.model, LAUNCH.device, "x".join(map(str, size)) if size else None, LAUNCH.method, LAUNCH.backbone
    )


def keep_for_visitor(key: str, job: Job) -> None:
    """Keep a classroom visitor's job in their session, and cancel it when that ends."""
    st.session_state[key], st.session_state[f"{key} token"] = job, (token := _Token())
    weakref.finalize(token, job.cancel)


class _Token:
    """An object that is freed with its visitor's session."""
