"""Starting studies, and watching them run."""

from typing import Any

import streamlit as st

from core.data.catalogue import best_present, describe, full_of, is_present, sample_of
from core.errors import DoubtscopeError
from core.figures.panels import Selection
from core.model import SAMPLINGS
from core.model_files import list_models
from core.study import jobs
from core.study.findings import THESIS_MODELS
from core.study.plan import (
    DEFAULT_IMAGES,
    FOREIGN,
    FURTHER_FOREIGN,
    STUDY_SHIFTS,
    THESIS_SHIFTS,
    make_plan,
    seen_in,
    shift_title,
)
from core.study.storage import Study

from .shared import dataset_named, model_named, model_path, offer_download, plain, toasting
from .studies import all_studies

REFRESH_SECONDS = 1
REDRAW_EVERY = 12  # Conditions


def new_study() -> None:
    if wanted := st.session_state.pop("to_study", None):
        st.session_state.update({"new": True, "new model": wanted})
    panel = st.expander("Run your own study", icon=":material/play_arrow:", key="new", on_change="rerun")
    if not panel.open:
        return
    with panel:
        models = list(list_models())
        if st.session_state.get("new model") not in models:
            st.session_state["new model"] = THESIS_MODELS[0]
        model = st.selectbox("Model", models, key="new model", persist_state="session")
        try:
            own = full_of(model_named(model).card["data"])
        except DoubtscopeError as error:
            st.error(plain(str(error)))
            return
        data = st.selectbox("Data", list(dict.fromkeys((best_present(own), sample_of(own)))), format_func=describe)
        others = (*FOREIGN[sample_of(own)], *FURTHER_FOREIGN)
        st.caption("Foreign data: " + ", ".join(describe(best_present(name)) for name in others) + ".")
        actions, (left, right) = st.container(), st.columns(2)
        # No upper bounds here: a widget would keep its old value in silence, where the plan says what is wrong.
        kept: dict[str, Any] = {"persist_state": "session"}
        default = str(min(DEFAULT_IMAGES, _available(model, data)))
        left.number_input("Images", value=None, step=100, placeholder=default, key="new images", **kept)
        right.number_input("Draws T", value=15, key="new draws", **kept)
        left.number_input("Seed", value=0, key="new seed", **kept)
        st.pills("Samplings", SAMPLINGS, selection_mode="multi", default=SAMPLINGS, key="new samplings", **kept)
        st.multiselect("Shifts", STUDY_SHIFTS, THESIS_SHIFTS, format_func=shift_title, key="new shifts", **kept)
        with actions:
            st.button("Run the study", type="primary", width="stretch", on_click=_submit, args=[model, data])
            for name in (own, *others):
                if not is_present(name):
                    offer_download(name, "new study")


def _available(model: str, data: str) -> int:
    return len(dataset_named(data)) - len(seen_in(model_named(model), data))


def _submit(model: str, data: str) -> None:
    """Reads the form now, as the click itself may have committed the last thing typed."""
    names = "images", "draws", "seed", "samplings", "shifts"
    _start(model, data, **{name: st.session_state[f"new {name}"] for name in names})


@toasting
def _start(model: str, data: str, **settings: Any) -> None:
    plan = make_plan(model_named(model), data, **settings)
    jobs.start(plan, model_path(model))
    st.session_state.next_studies = [plan.id]  # For the next run, as the chooser may be drawn already.


@toasting
def repeat(study: Study, data: str) -> None:
    """Run a study's settings again, here."""
    plan = study.plan
    images = min(plan.images, _available(plan.model, data))
    _start(
        plan.model,
        data,
        images=images,
        draws=plan.draws,
        samplings=plan.samplings,
        shifts=list(plan.levels),
        seed=plan.seed,
    )


@toasting
def _resume(study: Study) -> None:
    jobs.start(study.plan, model_path(study.plan.model))


def progress(shown: Selection) -> None:
    """A bar for every study that runs, and for every chosen one that has stopped short."""
    st.session_state.dialog_open = False
    states = {study: jobs.progress(study) for study in all_studies().values() if not study.is_finished}
    chosen = {study.folder for study in shown.studies}
    states = {study: state for study, state in states.items() if state.running or study.folder in chosen}
    with st.container():  # Always there, so that the tabs keep their place and their state.
        if states:
            running = any(state.running for state in states.values())
            st.fragment(_bars, run_every=REFRESH_SECONDS if running else None)(states)


def _bars(drawn_at: dict[Study, jobs.Progress]) -> None:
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
                st.button("Resume", key=f"resume {study.plan.id}", on_click=_resume, args=[study])
