"""Showing the progress of studies that have not finished."""

import streamlit as st

from core.figures.panels import Selection
from core.runtime.jobs import waiting_before
from core.study.storage import Study

from ..shared.classroom import is_classroom
from ..shared.plain_text import plain
from ..shared.studies import all_studies
from . import background_studies as jobs
from .study_starter import resume

REFRESH_SECONDS = 1
REDRAW_EVERY = 12  # The whole page is redrawn each time that a study has finished this many more conditions.


def progress(shown: Selection) -> None:
    """Draw a bar for every study that is running, and for every chosen one that stopped before its end."""
    st.session_state.dialog_open = False
    unfinished = [] if is_classroom() else [study for study in all_studies().values() if not study.is_finished]
    states, chosen = {study: jobs.progress(study) for study in unfinished}, {study.folder for study in shown.studies}
    states = {study: state for study, state in states.items() if state.running or study.folder in chosen}
    with st.container():  # Always there, so that the tabs keep their place and their state.
        if states:
            running = any(state.running for state in states.values())
            st.fragment(_bars, run_every=REFRESH_SECONDS if running else None)(states)
        if "visitors_job" in st.session_state:
            st.fragment(_visitors_job, run_every=REFRESH_SECONDS)()


def _visitors_job() -> None:
    """Say how a classroom visitor's study is doing, and choose it when it has finished."""
    session = st.session_state
    if (job := session.get("visitors_job")) and job.is_active:
        ahead = waiting_before(job)
        st.info(
            (f"Your study waits behind {ahead}." if ahead else "Your study is running.") + " It lives in this tab only."
        )
        return
    if job and (study := session.pop("visitors_job").result):
        session.update(visitors_study=study, next_studies=[study.plan.id])
    elif job:
        st.toast(plain(job.error or "The study was stopped."), icon=":material/error:", duration="long")
    st.rerun()


def _bars(drawn_at: dict[Study, jobs.Progress]) -> None:
    """Draw the bars. `drawn_at` holds each study's progress at the time when the whole page was last drawn."""
    for study, before in drawn_at.items():
        now = jobs.progress(study)
        # A full run redraws the curves, but would also close an open dialog of images.
        behind = now.running != before.running or now.done >= before.done + REDRAW_EVERY
        if behind and not st.session_state.get("dialog_open"):
            st.rerun()
        if not now.running:
            status = "finished" if study.is_finished else f"stopped. {now.error or ''}"
        else:
            status = "waiting to start" if now.seconds_left is None else f"about {now.seconds_left + 1:.0f} s left"
        with st.container(horizontal=True, vertical_alignment="bottom"):
            st.progress(now.done / now.total, plain(f"{study.title}: {now.done} of {now.total} conditions, {status}"))
            if now.running:
                st.button("Cancel", key=f"cancel {study.plan.id}", on_click=jobs.cancel, args=[study])
            else:
                st.button("Resume", key=f"resume {study.plan.id}", on_click=resume, args=[study])
