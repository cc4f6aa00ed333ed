"""The studies that a visitor may see."""

from functools import lru_cache
from pathlib import Path

import streamlit as st

from core.runtime.errors import DoubtscopeError
from core.study.storage import REFERENCES, Study, open_study

from .classroom import is_classroom
from .launch import LAUNCH
from .study_folders import study_folders


def all_studies() -> dict[str, Study]:
    """Return the studies by folder name, and a classroom visitor's own study by its id.

    A study that cannot be opened is left out here, and is named under "Studies and files".
    """
    stored = {folder.name: study for folder in visible_folders() if isinstance(study := opened(folder), Study)}
    visitors = st.session_state.get("visitors_study")
    return stored | ({visitors.plan.id: visitors} if visitors else {})


def visible_folders() -> list[Path]:
    """A classroom sees the references, and only those of the owner's studies that the command line named."""
    return [
        each for each in study_folders() if not is_classroom() or each.parent == REFERENCES or each.name in LAUNCH.show
    ]


def opened(folder: Path) -> Study | str:
    """Return the study in this folder, or a message that says why it cannot be opened."""
    return _opened(folder, folder.stat().st_mtime_ns)


@lru_cache(maxsize=128)
def _opened(folder: Path, modified: int) -> Study | str:
    """Open a study once for all visitors. `modified` is in the cache's key, so that a changed folder is read again."""
    try:
        study = open_study(folder)
        if not study.is_reference:
            study.rows("verdicts")
    except DoubtscopeError as error:
        return str(error)
    return study
