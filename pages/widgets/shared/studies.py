"""Choosing studies. The chosen ones live in the URL, so they survive a reload."""

from functools import lru_cache
from pathlib import Path

import streamlit as st

from core.figures.panels import Selection
from core.figures.tables import study_css
from core.measures.uncertainty import MEASURES
from core.runtime.errors import DoubtscopeError
from core.study.findings import THESIS_MODELS
from core.study.storage import REFERENCES, Study, open_study, study_folders

from .controls import measure_label
from .models import LAUNCH, is_classroom

FIRST_SHOWN = [f"{data}-{method}" for data in ("mnist", "cifar10") for method in ("thesis", "shift-aware")]


def all_studies() -> dict[str, Study]:
    """By folder name. One that cannot be opened is left out here and named under "Studies and files"."""
    stored = {folder.name: study for folder in visible_folders() if isinstance(study := opened(folder), Study)}
    visitors = st.session_state.get("visitors_study")
    return stored | ({visitors.plan.id: visitors} if visitors else {})


def visible_folders() -> list[Path]:
    """A classroom sees the references, and only those of the owner's studies that the command line named."""
    return [
        each for each in study_folders() if not is_classroom() or each.parent == REFERENCES or each.name in LAUNCH.show
    ]


def opened(folder: Path) -> Study | str:
    """The study, or why it cannot be opened."""
    return _opened(folder, folder.stat().st_mtime_ns)


@lru_cache(maxsize=128)
def _opened(folder: Path, modified: int) -> Study | str:
    try:
        study = open_study(folder)
        if not study.is_reference:
            study.rows("verdicts")
    except DoubtscopeError as error:
        return str(error)
    return study


def chooser() -> Selection:
    session, studies = st.session_state, all_studies()
    st.html(f"<style>{study_css()}</style>")
    if "next_studies" in session or "studies" not in session:
        session.studies = session.pop("next_studies", None) or st.query_params.get_all("study") or FIRST_SHOWN
    if any(name not in studies for name in session.studies):
        session.studies = [name for name in session.studies if name in studies] or FIRST_SHOWN
    names = st.multiselect(
        "Studies", list(studies), format_func=lambda name: studies[name].title, key="studies", persist_state="session"
    )
    wanted = [] if names == FIRST_SHOWN else names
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
