"""Choosing the studies to show. The chosen ones live in the URL, so they survive a reload."""

import streamlit as st

from core.figures.panels import Selection
from core.figures.tables import study_css
from core.measures import MEASURES
from core.study.findings import THESIS_MODELS

from ..shared.controls import measure_label
from ..shared.studies import all_studies

FIRST_SHOWN = ["mnist-thesis", "mnist-open-set", "cifar10-thesis", "cifar10-shift-aware"]


def chooser() -> Selection:
    """Draw the controls that say which studies are shown and how, and return the choice."""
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
    measures = [each for each in MEASURES if all(each in studies[name].measures for name in names)]
    measure = st.selectbox("Measure", measures, format_func=measure_label, key="lab_measure", bind="query-params")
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
