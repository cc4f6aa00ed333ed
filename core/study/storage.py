"""A study's folder. Every file appears whole or not at all, so a killed run loses one condition at most.

study.json        the plan and the format's version
conditions/       every image's numbers, one file a condition; optional once the study is finished
results.json.gz   curves, verdicts and examples; its presence marks the study as finished
"""

import gzip
import json
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from filelock import FileLock, Timeout

from ..data.catalogue import CATALOGUE
from ..errors import DoubtscopeError
from ..folders import ASSETS, home_folder, staged
from .plan import CLEAN, Condition, Plan
from .summary import Record, summarise

FORMAT_VERSION = 2
REFERENCES = ASSETS / "studies"
EXPORTS = ("curves.csv", "verdicts.json", "report.html", "images.csv")
_HEADER, _CONDITIONS, _RESULTS = "study.json", "conditions", "results.json.gz"


@dataclass(frozen=True, eq=False)
class Study:
    folder: Path
    plan: Plan
    _summaries: dict[Condition, dict[str, Any]] = field(default_factory=dict, repr=False)

    @property
    def is_finished(self) -> bool:
        return (self.folder / _RESULTS).is_file()

    @property
    def is_reference(self) -> bool:
        return self.folder.parent == REFERENCES

    @property
    def classes(self) -> tuple[str, ...]:
        return CATALOGUE[self.plan.data].classes

    @property
    def title(self) -> str:
        return self.plan.model if self.is_reference else f"{self.plan.model} #{self.plan.id[:4]}"

    @cached_property
    def results(self) -> dict[str, Any]:
        """Only a finished study has them."""
        with _reading(self.folder / _RESULTS, "Delete it and run the study again.") as path:
            return json.loads(gzip.decompress(path.read_bytes()))

    def rows(self, table: str, **wanted: str) -> list[dict[str, Any]]:
        """The "verdicts", "detection" or "diagnoses" with these values; none until the study is finished."""
        rows = self.results[table] if self.is_finished else []
        return [row for row in rows if wanted.items() <= row.items()]

    def summary(self, condition: Condition) -> dict[str, Any] | None:
        """None for a condition that is not done."""
        if not condition.level and condition.shift in self.plan.levels:
            condition = Condition(condition.sampling, CLEAN)
        if "results" in vars(self) or self.is_finished:
            return self.results["conditions"].get(condition.key)
        if condition not in self._summaries and self.has(condition):
            self._summaries[condition] = summarise(self.record(condition), len(self.classes))
        return self._summaries.get(condition)

    def mean(self, condition: Condition, metric: str, measure: str) -> list[Any] | None:
        """[mean, standard error], or None where it is not done or not estimable."""
        means = (self.summary(condition) or {}).get("means", {})
        return means.get(metric) or means.get(f"{measure}_{metric}")

    def history(self) -> list[dict[str, float]]:
        """The model's figures in each epoch of its training."""
        return self.results["history"] if self.is_finished else []

    def has(self, condition: Condition) -> bool:
        return self._path(condition).is_file()

    def finish_times(self) -> list[float]:
        return sorted(path.stat().st_mtime for path in (self.folder / _CONDITIONS).glob("*.safetensors"))

    def record(self, condition: Condition) -> Record:
        with _reading(self._path(condition), "Delete it and run the study again.") as path:
            return safetensors.torch.load(path.read_bytes())

    def save_record(self, condition: Condition, record: Record) -> None:
        with staged(self._path(condition)) as scratch:
            scratch.write_bytes(safetensors.torch.save(record))

    def save_results(self, results: dict[str, Any]) -> None:
        with staged(self.folder / _RESULTS) as scratch:
            scratch.write_bytes(gzip.compress(json.dumps(results, allow_nan=False).encode(), 6, mtime=0))

    def _path(self, condition: Condition) -> Path:
        return self.folder / _CONDITIONS / f"{condition.key}.safetensors"


def open_study(folder: Path) -> Study:
    with _reading(folder / _HEADER, "Choose another folder.") as path:
        header = json.loads(path.read_bytes())
        if header["format_version"] > FORMAT_VERSION:
            raise DoubtscopeError(f"The study in {folder} was written by a newer Doubtscope. Upgrade to open it.")
        return Study(folder, Plan(**header["plan"]))


def delete_study(folder: Path) -> None:
    """Even a damaged one, but only from the user's own folder of studies, where nothing else is kept."""
    if folder.parent != home_folder() / "studies":
        raise DoubtscopeError(f"{folder} is not one of your own studies.")
    with _locked(folder):
        (folder / _HEADER).unlink(missing_ok=True)
    shutil.rmtree(folder)


def own_folder(plan: Plan) -> Path:
    return home_folder() / "studies" / plan.id


def study_folders() -> list[Path]:
    """The reference studies, MNIST first, and then the user's own from the newest."""
    own = sorted((home_folder() / "studies").glob(f"*/{_HEADER}"), key=lambda path: -path.stat().st_mtime)
    shipped = sorted(REFERENCES.glob(f"*/{_HEADER}"), key=lambda path: ("mnist" not in path.parent.name, path))
    return [path.parent for path in shipped + own]


@contextmanager
def claim(folder: Path, plan: Plan) -> Iterator[Study]:
    """Hold a folder for this plan. One that has another study's files is refused untouched."""
    _check_free(folder, plan)
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder):
        _check_free(folder, plan)  # Another run may have taken it meanwhile.
        if not (folder / _HEADER).exists():
            with staged(folder / _HEADER) as scratch:
                scratch.write_text(json.dumps({"format_version": FORMAT_VERSION, "plan": asdict(plan)}, indent=1))
        for leftover in (folder / _CONDITIONS).glob(".unfinished-*"):
            shutil.rmtree(leftover)
        yield open_study(folder)


def _check_free(folder: Path, plan: Plan) -> None:
    if folder.is_file():
        raise DoubtscopeError(f"{folder} is a file. A study needs a folder.")
    if (folder / _HEADER).exists():
        held = open_study(folder).plan
        if held.id != plan.id:
            differs = [name for name, value in asdict(held).items() if value != getattr(plan, name) and name != "model"]
            words = {
                "counts": "image count",
                "levels": "shifts",
                "fingerprints": "data",
                "foreign": "data",
                "further_foreign": "data",
                "seen": "data",
                "caveat": "weights",
            }
            listed = ", ".join(dict.fromkeys(words.get(name, name) for name in differs))
            raise DoubtscopeError(f"{folder} holds another study (it differs in: {listed}). Choose another folder.")
    elif taken := [name for name in (_CONDITIONS, _RESULTS, *EXPORTS) if (folder / name).exists()]:
        raise DoubtscopeError(f"{folder} already has {taken[0]}, which is not this study's. Choose another folder.")


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The system frees the lock when its process ends, however that happens."""
    try:
        with FileLock(folder / ".lock", timeout=0):
            yield
    except Timeout as error:
        raise DoubtscopeError(f"A study is running in {folder}. Wait for it, or stop it first.") from error


@contextmanager
def _reading(path: Path, advice: str) -> Iterator[Path]:
    try:
        yield path
    except DoubtscopeError:
        raise
    except (OSError, EOFError, ValueError, KeyError, TypeError, zlib.error, safetensors.SafetensorError) as error:
        raise DoubtscopeError(f"{path} cannot be read as part of a study. {advice}") from error
