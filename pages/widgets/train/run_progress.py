"""Showing the progress of training runs that have not produced a model."""

import streamlit as st

from ..shared.plain_text import plain
from . import background_training as runs
from .curves import training_curves

REFRESH_SECONDS = 1


def run_progress(unfinished: list[runs.Run]) -> None:
    """Draw these runs, and keep redrawing them while any is active."""
    active = [run for run in unfinished if run.job.is_active]
    with st.container():
        if unfinished:
            st.fragment(_runs, run_every=REFRESH_SECONDS if active else None)(unfinished, active)


def _runs(unfinished: list[runs.Run], active: list[runs.Run]) -> None:
    """Draw each run's bar and curves. When one of the `active` runs ends, the whole page is redrawn."""
    if not all(run.job.is_active for run in active):
        st.rerun()
    for run in unfinished:
        history, total, key = run.history(), run.recipe.total_epochs, run.scratch.name
        if not run.job.is_active:
            status = "stopped" if run.job.error else "cancelled. Nothing was saved"
        else:
            status = "measuring the model" if len(history) == total else "training" if history else "waiting to start"
        with st.container(border=True, gap="xsmall"):
            with st.container(horizontal=True, vertical_alignment="bottom"):
                st.progress(len(history) / total, plain(f"{run.name}: {len(history)} of {total} epochs, {status}"))
                if run.job.is_active:
                    st.button("Cancel", key=f"cancel {key}", on_click=run.job.cancel)
                elif st.button("Dismiss", key=f"dismiss {key}"):
                    runs.forget(run)
                    st.rerun()
            if run.job.error:
                st.error(plain(run.job.error))
            training_curves(history, key)
