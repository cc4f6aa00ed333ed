"""Choosing, starting, watching and deleting studies. The chosen ones live in the URL, so they survive a reload."""

import hashlib
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import streamlit as st

from core.data.catalogue import best_present, describe, is_present, sample_of
from core.errors import DoubtscopeError
from core.figures.panels import Selection
from core.figures.report import report_html
from core.figures.tables import study_css
from core.model import SAMPLINGS
from core.model_files import list_models
from core.study import exports, jobs
from core.study.findings import THESIS_MODELS
from core.study.plan import (
    DEFAULT_IMAGES,
    FOREIGN,
    FURTHER_FOREIGN,
    STUDY_SHIFTS,
    THESIS_SHIFTS,
    make_plan,
    shift_title,
)
from core.study.storage import Study, delete_study, open_study, study_folders
from core.uncertainty import MEASURES

from .controls import measure_label
from .shared import dataset_named, download_button, model_named, model_path, offer_download, plain, toasting

REFRESH_SECONDS = 1
REDRAW_EVERY = 12  # Conditions


def _all() -> dict[str, Study]:
    """By folder name. One that cannot be opened is left out here and named under "Studies and files"."""
    opened = {folder.name: _opened(folder, folder.stat().st_mtime_ns) for folder in study_folders()}
    return {name: study for name, study in opened.items() if isinstance(study, Study)}


@lru_cache(maxsize=64)
def _opened(folder: Path, modified: int) -> Study | str:
    try:
        study = open_study(folder)
        study.rows("verdicts")
    except DoubtscopeError as error:
        return str(error)
    return study


def chooser() -> Selection:
    session, studies = st.session_state, _all()
    st.html(f"<style>{study_css()}</style>")
    references = [name for name, study in studies.items() if study.is_reference]
    if "next_studies" in session or "studies" not in session:
        session.studies = session.pop("next_studies", None) or st.query_params.get_all("study") or references
    if any(name not in studies for name in session.studies):
        session.studies = [name for name in session.studies if name in studies] or references
    names = st.multiselect(
        "Studies", list(studies), format_func=lambda name: studies[name].title, key="studies", persist_state="session"
    )
    wanted = [] if names == references else names
    if wanted != st.query_params.get_all("study"):
        st.query_params["study"] = wanted
    measure = st.selectbox("Measure", list(MEASURES), format_func=measure_label, key="lab_measure", bind="query-params")
    alone = len(names) < 2
    overlay = st.toggle("Lay studies over each other", disabled=alone, help="Choose two or more." if alone else None)
    st.button(
        "As in the thesis",
        icon=":material/menu_book:",
        width="stretch",
        help="Its two models, its measure and its figures in order, each compared with what it found.",
        on_click=session.update,
        kwargs={"next_studies": list(THESIS_MODELS), "lab_measure": "thesis", "tab": "The thesis's figures"},
    )
    return Selection(tuple(studies[name] for name in names), measure, overlay and not alone)


def new_study() -> None:
    panel = st.expander("Run your own study", icon=":material/play_arrow:", key="new", on_change="rerun")
    if not panel.open:
        return
    with panel:
        models = list(list_models())
        model = st.selectbox(
            "Model", models, index=models.index(THESIS_MODELS[0]), key="new model", persist_state="session"
        )
        try:
            own = model_named(model).card["data"]
        except DoubtscopeError as error:
            st.error(plain(str(error)))
            return
        data = st.selectbox("Data", list(dict.fromkeys((best_present(own), sample_of(own)))), format_func=describe)
        others = (*FOREIGN[sample_of(own)], *FURTHER_FOREIGN)
        st.caption("Foreign data: " + ", ".join(describe(best_present(name)) for name in others) + ".")
        actions, (left, right) = st.container(), st.columns(2)
        # No upper bounds here: a widget would keep its old value in silence, where the plan says what is wrong.
        kept: dict[str, Any] = {"persist_state": "session"}
        default = str(min(DEFAULT_IMAGES, len(dataset_named(data))))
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
    images = min(plan.images, len(dataset_named(data)))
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
    states = {study: jobs.progress(study) for study in _all().values() if not study.is_finished}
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


def manage(shown: Selection) -> None:
    st.caption(f"Files use the {shown.measure} measure. The camera in any figure's toolbar saves it as SVG.")
    for folder in study_folders():
        study = _opened(folder, folder.stat().st_mtime_ns)
        if isinstance(study, str):
            st.warning(plain(study))
            _delete_button(folder, folder.name)
            continue
        plan = study.plan
        with st.container(border=True, gap="xsmall"):
            kind = "reference" if study.is_reference else "yours" if study.is_finished else "yours, unfinished"
            about = (
                f"{kind} · {plan.images:,} of {describe(plan.data)} · T = {plan.draws} · seed {plan.seed} · "
                f"{' and '.join(plan.samplings)} sampling · {len(plan.levels)} shift{'s' * (len(plan.levels) > 1)}"
            )
            st.markdown(f"**{plain(study.title)}** &nbsp; :gray[{plain(about)}]")
            with st.container(horizontal=True):
                _files(study, shown.measure)
                if not study.is_reference:
                    _own_buttons(study)


def _files(study: Study, measure: str) -> None:
    if not study.is_finished:
        return
    name, writers = study.folder.name, {
        "report.html": report_html, "curves.csv": exports.curves_csv, "verdicts.json": exports.verdicts_json
    }  # fmt: skip
    if not study.is_reference:
        writers["images.csv"] = exports.images_csv
    # Streamlit tells large downloads apart by their name and a few samples only, so the name carries a hash of
    # all that decides the content.
    digest = hashlib.sha256(f"{name} {study.title} {study.plan.id} {measure}".encode()).hexdigest()[:12]
    for file, write in writers.items():
        download_button(file, partial(write, study, [measure]), file.replace(".", f"-{digest}."))
    if study.is_reference:
        why = "A reference keeps no table of every image. A run of your own does."
        st.button(
            "Run it here for images.csv",
            key=f"repeat {name}",
            help=why,
            on_click=repeat,
            args=[study, best_present(study.plan.data)],
        )


def _own_buttons(study: Study) -> None:
    name = study.folder.name
    st.button("Show", key=f"show {name}", on_click=lambda: st.session_state.update(next_studies=[name], tab="Verdicts"))
    _delete_button(study.folder, study.title, jobs.progress(study).running)


def _delete_button(folder: Path, title: str, running: bool = False) -> None:
    with st.popover(
        "Delete", key=f"delete {folder.name}", disabled=running, help="Cancel it first." if running else None
    ):
        label = plain(f"Delete {title} for good")
        st.button(label, key=f"really {folder.name}", type="primary", on_click=toasting(delete_study), args=[folder])
