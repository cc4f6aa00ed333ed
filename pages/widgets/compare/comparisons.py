"""The paired comparisons that a visitor may see. A visitor only ever picks a name from this list, never a path."""

import shutil
from functools import lru_cache
from pathlib import Path

import streamlit as st

from core.figures.paper.result import Comparison, open_comparison
from core.runtime.errors import DoubtscopeError
from core.runtime.folders import home_folder
from core.study.comparison.files import FILE, STUDIES
from core.study.storage import locked

from ..shared.classroom import is_classroom
from ..shared.launch import LAUNCH

VISITORS = "Your comparison"


def comparisons_folder() -> Path:
    return home_folder() / "comparisons"


def named_folders() -> list[Path]:
    """Return the comparisons that `--show` named, by their folders or by their names in the user's own."""
    folders = (folder for each in LAUNCH.show for folder in (Path(each), comparisons_folder() / each))
    return [folder.resolve() for folder in folders if (folder / FILE).is_file()]


def all_comparisons() -> dict[str, Path | Comparison]:
    """Return each comparison's folder by a name that holds no path, and a classroom visitor's own comparison itself."""
    own = [] if is_classroom() else sorted(comparisons_folder().glob(f"*/{FILE}"))
    found: dict[str, Path | Comparison] = {}
    for folder in dict.fromkeys([*(file.parent.resolve() for file in own), *named_folders()]):
        found[f"{folder.name} ({len(found) + 1})" if folder.name in found else folder.name] = folder
    return found | ({VISITORS: mine} if (mine := st.session_state.get("visitors_comparison")) else {})


def opened(source: Path | Comparison) -> Comparison:
    if not isinstance(source, Path):
        return source
    try:
        return _opened(source, (source / FILE).stat().st_mtime_ns)
    except DoubtscopeError as error:  # A classroom is shown no path.
        raise DoubtscopeError(str(error).replace(str(source), source.name)) from error


@lru_cache(maxsize=16)
def _opened(folder: Path, modified: int) -> Comparison:
    """Open a comparison once for all visitors, and again when it has changed."""
    return open_comparison(folder)


def may_delete(source: Path | Comparison) -> bool:
    """Only the owner deletes, and only from the app's own folder of comparisons."""
    return isinstance(source, Path) and source.parent == comparisons_folder().resolve() and not is_classroom()


def delete_comparison(folder: Path) -> None:
    with locked(folder / STUDIES):
        (folder / FILE).unlink(missing_ok=True)
    shutil.rmtree(folder)
