"""Showing the progress of training runs that have not produced a model."""

import time
from typing import Any

import streamlit as st

from core.study.estimate import duration

from ..shared.errors import errors_shown
from ..shared.opening import open_on_explore
from ..shared.plain_text import plain
from . import background_training as runs
from .curves import training_curves

REFRESH_SECONDS = 1
STEADY_SECONDS = 2  # A stage's pace is believed after so long.


def run_progress(unfinished: list[runs.Run]) -> None:
    """Draw these runs, and keep redrawing them while any is active."""
    active = [run for run in unfinished if run.job.is_active]
    with st.container():
        if unfinished:
            st.fragment(_runs, run_every=REFRESH_SECONDS if active else None)(unfinished, active)


@errors_shown()
def _runs(unfinished: list[runs.Run], active: list[runs.Run]) -> None:
    """Draw each run. When one of the `active` ones ends, the page is redrawn, or a model of photos opens on Explore."""
    for run in active:
        if run.model and not run.recipe:
            open_on_explore(run.model)
    if not all(run.job.is_active for run in active):
        st.rerun()
    for run in unfinished:
        history, key = run.history(), run.scratch.name
        share, status = _of_epochs(run, history, run.recipe.total_epochs) if run.recipe else _of_stages(run, history)
        with st.container(border=True, gap="xsmall"):
            with st.container(horizontal=True, vertical_alignment="bottom"):
                st.progress(share, plain(f"{run.name}: {status}"))
                if run.job.is_active:
                    st.button("Cancel", key=f"cancel {key}", on_click=run.job.cancel)
                elif st.button("Dismiss", key=f"dismiss {key}"):
                    runs.forget(run)
                    st.rerun()
            if run.job.error:
                st.error(plain(run.job.error))
            if run.recipe:
                training_curves(history, key)
            elif run.job.is_active:
                done = [f"✓ {each['label']}" for each in history[:-1]]
                st.caption(plain(" · ".join([f"Running for {duration(time.time() - run.job.began)}", *done])))


def _idle(run: runs.Run, history: list[Any]) -> str | None:
    if not run.job.is_active:
        return "stopped" if run.job.error else "cancelled. Nothing was saved"
    return None if history else "waiting to start"


def _of_epochs(run: runs.Run, history: list[Any], total: int) -> tuple[float, str]:
    status = _idle(run, history) or ("measuring the model" if len(history) == total else "training")
    return len(history) / total, f"{len(history)} of {total} epochs, {status}"


def _of_stages(run: runs.Run, history: list[Any]) -> tuple[float, str]:
    if status := _idle(run, history):
        return 0.0, status
    stage = history[-1]
    share, spent, gained = (
        min(stage["done"] / stage["total"], 1),
        stage["at"] - stage["began"],
        stage["done"] - stage["first"],
    )
    words = [stage["label"], *([f"{share:.0%}"] if share else [])]
    if gained > 0 and spent > STEADY_SECONDS and share < 1:
        words.append(f"about {duration(spent * (stage['total'] - stage['done']) / gained)} left in this step")
    return share, ", ".join(words)
