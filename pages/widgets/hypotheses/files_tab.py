"""The tab that lists the studies, each with its files to download and a button to delete it."""

import hashlib
from functools import partial
from pathlib import Path

import streamlit as st

from core.data.catalogue import best_present
from core.figures.panels import Selection
from core.figures.report import report_html
from core.study import exports
from core.study.anonymous import HOLDS, is_personal
from core.study.storage import REFERENCES, Study

from ..shared.buttons import delete_button, download_button
from ..shared.classroom import is_classroom
from ..shared.plain_text import plain
from ..shared.studies import opened, visible_folders
from ..shared.study_folders import delete_study
from . import background_studies as jobs
from .study_starter import repeat


def manage(shown: Selection) -> None:
    st.caption(
        f"The chosen references, and all your own studies. Files use the {shown.measure} measure. "
        "The camera in any figure's toolbar saves it as SVG."
    )
    chosen = {study.folder for study in shown.studies}
    studies = {
        folder: opened(folder) for folder in visible_folders() if folder in chosen or folder.parent != REFERENCES
    }
    if visitors := st.session_state.get("visitors_study"):
        studies[visitors.folder] = visitors
    for folder, study in studies.items():
        if isinstance(study, str):
            st.warning(plain(study))
            _delete_button(folder, folder.name)
            continue
        plan = study.plan
        with st.container(border=True, gap="xsmall"):
            kind = "reference" if study.is_reference else "yours" if study.is_finished else "yours, unfinished"
            shifts = "shifts" if len(plan.levels) > 1 else "shift"
            about = (
                f"{kind} · {plan.images:,} of {plan.describe(plan.data)} · T = {plan.draws} · seed {plan.seed} · "
                f"{' and '.join(plan.samplings)} sampling · {len(plan.levels)} {shifts}"
            )
            st.markdown(f"**{plain(study.title)}** &nbsp; :gray[{plain(about)}]")
            with st.container(horizontal=True):
                _files(study, shown.measure)
                if not study.is_reference:
                    _own_buttons(study)
            if study.is_finished and is_personal(study):
                st.caption(
                    f"report.html holds {HOLDS}, and the tables hold such names too. "
                    "anonymous-report.html has none of them."
                )


def _files(study: Study, measure: str) -> None:
    if not study.is_finished:
        return
    writers: dict[str, exports.Writer] = {"report.html": report_html}
    if is_personal(study):
        writers["anonymous-report.html"] = partial(report_html, anonymous=True)
    writers |= exports.writers(study, not study.is_reference)
    name = study.folder.name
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
    if is_classroom():
        return
    delete_button(title, folder.name, partial(delete_study, folder), "Cancel it first." if running else None)
