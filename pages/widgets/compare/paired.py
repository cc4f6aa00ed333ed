"""The leaderboard's tab. It shows one table: every model by its own study, or chosen models on the same images."""

from typing import Any

import streamlit as st

from core.data.catalogue import OWN
from core.model import Model
from core.study.planning import DEFAULT_IMAGES, QUICK_IMAGES

from ..shared.classroom import is_classroom
from ..shared.controls import study_controls
from ..shared.errors import errors_shown
from ..shared.models import command_with_data
from ..shared.plain_text import plain
from ..shared.view_state import view
from . import background_comparison as background
from . import study_tabs
from .comparison_view import show
from .comparisons import all_comparisons, named_folders
from .family import data_of, rivals_of
from .pickers import model_picker
from .url import write_url

EVERY_MODEL = "Every model, by its own study"
REFRESH_SECONDS = 1


def leaderboard(model: Model) -> None:
    session, finished = st.session_state, None
    with st.container(border=True, gap="xsmall"):
        names = model_picker(model, rivals_of(model))
        with errors_shown():
            finished = background.collect()
        if background.present_job():
            st.fragment(_progress, run_every=REFRESH_SECONDS)()
        else:
            _start_button(model, names)
    found = all_comparisons()
    tables = [*([] if data_of(model) == OWN else [EVERY_MODEL]), *found]
    named = next((name for name, source in found.items() if source in named_folders()), None)
    wanted = finished, session.get("table", named), *tables
    session.table = table = next((each for each in wanted if each in tables), None)
    write_url({"table": table} if table in found else {})
    with st.sidebar:
        study_controls("A paired comparison takes fixed draws wherever a model has them." if table in found else None)
    if found:
        options: dict[str, Any] = {"required": True, "persist_state": "session", "label_visibility": "collapsed"}
        st.pills("Table", tables, format_func=plain, key="table", **options)
    if table in found:
        show(table, found[table])
    elif table:
        study_tabs.leaderboard(model)
    else:
        st.info("Only models of MNIST and of CIFAR-10 have a leaderboard. Compare your own with the button above.")


def _start_button(model: Model, names: list[str]) -> None:
    has_images = background.images_for(model) is not None
    with st.container(horizontal=True, vertical_alignment="center"):
        place = st.empty()
        is_quick = st.toggle(
            "Quick",
            True,
            key="quick comparison",
            disabled=is_classroom(),
            help=f"A quick comparison takes {QUICK_IMAGES} images, and few levels and draws. "
            + ("A classroom runs no other." if is_classroom() else f"A full one takes up to {DEFAULT_IMAGES:,}."),
            persist_state="session",
        )
        place.button(
            "Compare on the same images",
            type="primary",
            disabled=not (names and has_images),
            on_click=background.start,
            args=[model, names, is_quick, view().measure],
        )
        if has_images:
            st.caption("The chosen models get the same images and noise, so a real gap can be told from a tie.")
        else:
            st.caption(plain(f"A comparison needs your images: {command_with_data(model)}"))


def _progress() -> None:
    if not ((job := background.present_job()) and job.is_active):
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.progress(*background.progress())
        if not is_classroom():  # Once begun, a classroom's job runs to its end.
            st.button("Cancel", on_click=job.cancel)
