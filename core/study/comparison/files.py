"""A comparison's folder.

comparison.json      the figures and settings of the latest comparison, and where its studies are
earlier/ID.json      the same for each comparison that a later one has replaced
studies/NAME-ID/     a study for each method and seed, named by its plan, so that none is run twice
studies/about.txt    a hash of the latest data and settings, by which a default folder is found again
"""

import hashlib
import json
import math
import os
from dataclasses import asdict, replace
from pathlib import Path

from ...runtime.errors import DoubtscopeError
from ...runtime.folders import staged
from ..storage import HEADER, default_folder, open_study
from .result import Comparison, Figure, Settings

FORMAT_VERSION = 1
FILE, EARLIER, STUDIES = "comparison.json", "earlier", "studies"
DEFAULT, _ABOUT = "comparison", "about.txt"
_WRITTEN = (HEADER, "report.html", "table.*", "intervals.csv", "methods.*", "references.bib", "figures")
_PLAIN = ("rankings", "verdicts_by_seed", "failures", "notes", "curves")


def content_id(content: str) -> str:
    return hashlib.sha256(content.encode()).hexdigest()[:8]


def take_folder(out: Path | None, about: str = "") -> Path:
    """The folder `out`, or else a default one that is new or has the data and settings that `about` stands for."""

    def check_unused(folder: Path) -> None:
        mark = folder / STUDIES / _ABOUT
        if folder.exists() and not (about and mark.is_file() and mark.read_text("utf-8") == about):
            raise DoubtscopeError(f"{folder} is taken.")

    folder = out or default_folder(DEFAULT, check_unused)
    check_folder(folder)
    _write(folder / STUDIES / _ABOUT, about)
    return folder


def check_folder(folder: Path) -> None:
    """Refuse a folder in which a comparison's files would replace those of something else."""
    if folder.is_file():
        raise DoubtscopeError(f"{folder} is a file. A comparison needs a folder.")
    taken = [path.name for pattern in _WRITTEN for path in folder.glob(pattern)]
    if taken and not (folder / FILE).exists():
        raise DoubtscopeError(f"{folder} already has {taken[0]}, which is no comparison's. Choose another folder.")


def as_json(result: Comparison, folder: Path) -> str:
    """JSON has no NaN and no infinity, so those are written as text."""
    figures = [[_finite(each) for each in figure] for figure in result.figures]
    studies = {
        name: [Path(os.path.relpath(study.folder, folder)).as_posix() for study in each if study.memory is None]
        for name, each in result.studies.items()
    }
    stored = {"format_version": FORMAT_VERSION, "settings": asdict(result.settings), "studies": studies}
    return json.dumps(stored | {name: getattr(result, name) for name in _PLAIN} | {"figures": figures}, indent=1)


def _finite(value: object) -> object:
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def save_comparison(result: Comparison, folder: Path) -> Comparison:
    """Store it in `folder`, and keep the comparison that was there."""
    check_folder(folder)
    content = as_json(result, folder)
    if (folder / FILE).exists() and (held := (folder / FILE).read_text("utf-8")) != content:
        _write(folder / EARLIER / f"{content_id(held)}.json", held)
    _write(folder / FILE, content)
    return replace(result, folder=folder)


def _write(path: Path, content: str) -> None:
    with staged(path) as scratch:
        scratch.write_text(content, "utf-8")


def open_comparison(path: str | Path) -> Comparison:
    """Open the comparison that `compare` or `evaluate` left in the folder `path`, or a file in its "earlier" folder."""
    path = Path(path).expanduser()
    file = path / FILE if path.is_dir() else path
    folder = file.parent if file.name == FILE else file.parent.parent
    try:
        stored = json.loads(file.read_bytes())
        is_newer = stored["format_version"] > FORMAT_VERSION
        if not is_newer:
            figures = [Figure(*row[:2], *map(float, row[2:-1]), row[-1]) for row in stored["figures"]]  # type: ignore
            settings, plain = Settings(**stored["settings"]), {name: stored[name] for name in _PLAIN}
            places = {name: [folder / each for each in found] for name, found in stored["studies"].items()}
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise DoubtscopeError(f"{path} holds no comparison that can be read.") from error
    if is_newer:
        raise DoubtscopeError(f"The comparison in {path} was written by a newer Doubtscope. Upgrade to open it.")
    # The figures stand without the studies, which may have been deleted to save space.
    studies = {name: [open_study(each) for each in found if (each / HEADER).exists()] for name, found in places.items()}
    return Comparison(
        figures, settings=settings, studies=studies, folder=folder if file.name == FILE else None, **plain
    )
