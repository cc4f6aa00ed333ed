"""A study's folder. Every file appears whole or not at all, so a killed run loses one condition at most.

study.json        the plan and the format's version
conditions/       every image's numbers, one file a condition; optional once the study is finished
previews.safetensors   eight images, where the data is the user's own
results.json.gz   curves, verdicts and examples; its presence marks the study as finished
"""

import gzip
import json
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import safetensors
import safetensors.torch
from filelock import FileLock, Timeout
from torch import Tensor

from ..backbones.fingerprints import stored_part
from ..data.catalogue import CATALOGUE
from ..data.containers.files import EXPORTS
from ..measures import MEASURES
from ..runtime.errors import DoubtscopeError
from ..runtime.folders import ASSETS, staged
from ..runtime.showing import brief, drawn
from .plan import CLEAN, POOLED, Condition, Plan, Record
from .sameness import agree
from .summary import summarise

if TYPE_CHECKING:
    from pandas import DataFrame

FORMAT_VERSION = 4
REFERENCES = ASSETS / "studies"
HEADER, _CONDITIONS, _RESULTS = "study.json", "conditions", "results.json.gz"
_PREVIEWS = "previews.safetensors"
_WORDS = {  # What a message calls a plan's fields.
    "counts": "image count",
    "levels": "shifts",
    "fingerprints": "data",
    "foreign": "data",
    "further_foreign": "data",
    "seen": "data",
    "near": "data",
    "classes": "class names",
}


@dataclass(frozen=True, eq=False)
class Study:
    folder: Path
    plan: Plan
    memory: dict[str, bytes] | None = None  # A classroom's study keeps its files here.
    _summaries: dict[Condition, dict[str, Any]] = field(default_factory=dict)

    def __repr__(self) -> str:
        return brief("Study", self.title, self.state)

    def _repr_html_(self) -> str:
        return drawn("study", self)

    @property
    def state(self) -> str:
        """Its verdicts in a few words, under its first sampling and the variance measure, or how far it has come."""
        plan = self.plan
        if not self.is_finished:
            return f"unfinished, with {sum(map(self.has, plan.conditions))} of {len(plan.conditions)} conditions done"
        found: dict[str, list[str]] = {}
        for row in self.verdict_rows(plan.samplings[0], "variance"):
            found.setdefault(row["verdict"], []).append(row["hypothesis"])
        said = [f"{verdict}: {' '.join(names)}" for verdict, names in found.items()]
        return "; ".join([*said, *(["with a caveat, in .verdicts"] if plan.caveat else [])])

    @property
    def is_finished(self) -> bool:
        return self._exists(_RESULTS)

    @property
    def is_reference(self) -> bool:
        return self.folder.parent == REFERENCES

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(self.plan.classes) or CATALOGUE[self.plan.data].classes

    @property
    def measures(self) -> list[str]:
        """The measures that it has. A finished study lacks those that were added to Doubtscope after it ran."""
        return [name for name in MEASURES if not self.is_finished or self.rows("diagnoses", measure=name)]

    @property
    def title(self) -> str:
        own = f"{self.plan.model} #{self.plan.id[:4]}" + (" (quick)" if self.plan.quick else "")
        return self.plan.model if self.is_reference else own

    @cached_property
    def results(self) -> dict[str, Any]:
        """The stored curves, verdicts and examples, which only a finished study has."""
        return self._load(_RESULTS, lambda content: json.loads(gzip.decompress(content)))

    @property
    def verdicts(self) -> "DataFrame":
        """A row for each hypothesis under each sampling and measure. There are none until the study is finished."""
        from .frames import verdicts_frame  # pandas is slow to import.

        return verdicts_frame(self)

    @property
    def curves(self) -> "DataFrame":
        """A row for each mean that has been computed, as in curves.csv."""
        from .frames import curves_frame

        return curves_frame(self)

    @property
    def scores(self) -> "DataFrame":
        """How well each score catches mistakes and foreign images, with the best first."""
        from .frames import scores_frame

        return scores_frame(self)

    def rows(self, table: str, **wanted: str) -> list[dict[str, Any]]:
        """The rows with these values in one of `summary.TABLES`. There are none until the study is finished."""
        rows = self.results.get(table, []) if self.is_finished else []
        return [row for row in rows if wanted.items() <= row.items()]

    def verdict_rows(self, sampling: str, measure: str, kind: str | None = None) -> list[dict[str, Any]]:
        """All seven verdicts. With a `kind`, H5 to H7 count only the "far" or the "near" sets, if it has any."""
        if kind and kind not in self.plan.kinds:
            return []
        about = {"sampling": sampling, "measure": measure}
        apart = self.rows("verdicts_apart", kind=kind, **about) if kind else []
        return list({row["hypothesis"]: row for row in (*self.rows("verdicts", **about), *apart)}.values())

    def summary(self, condition: Condition) -> dict[str, Any] | None:
        """One condition's means and examples, or None if it is not done."""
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
        return self._exists(_file(condition))

    def finish_times(self) -> list[float]:
        return sorted(path.stat().st_mtime for path in (self.folder / _CONDITIONS).glob("*.safetensors"))

    def record(self, condition: Condition) -> Record:
        return self._load(_file(condition), safetensors.torch.load)

    def save_record(self, condition: Condition, record: Record) -> None:
        self._write(_file(condition), safetensors.torch.save(record))

    @cached_property
    def previews(self) -> Tensor | None:
        """Of the user's own data, the first few images [N,C,H,W] as the model got them."""
        return self._load(_PREVIEWS, safetensors.torch.load)["images"] / 255 if self._exists(_PREVIEWS) else None

    def save_previews(self, images: Tensor) -> None:
        self._write(_PREVIEWS, safetensors.torch.save({"images": (255 * images).round().byte().contiguous()}))

    def save_results(self, results: dict[str, Any]) -> None:
        self._write(_RESULTS, gzip.compress(json.dumps(results, allow_nan=False).encode(), 6, mtime=0))

    def _load(self, name: str, parse: Callable[[bytes], Any]) -> Any:
        with _reading(self.folder / name, "Delete it and run the study again.") as path:
            return parse(path.read_bytes() if self.memory is None else self.memory[name])

    def _exists(self, name: str) -> bool:
        return (self.folder / name).is_file() if self.memory is None else name in self.memory

    def _write(self, name: str, content: bytes) -> None:
        if self.memory is not None:
            self.memory[name] = content
            return
        with staged(self.folder / name) as scratch:
            scratch.write_bytes(content)


def _file(condition: Condition) -> str:
    return f"{_CONDITIONS}/{condition.key}.safetensors"


def open_study(folder: str | Path) -> Study:
    """Open the study in a `folder`, or the reference study of a shipped model by that model's name.

    No model is needed, and nothing is run. The result is like that of `audit`: its `.verdicts`, `.curves` and `.scores`
    are DataFrames, which docs/notebooks.md describes. A folder with a study comes before a model of the same name.
    """
    if not isinstance(folder, str | Path):
        raise DoubtscopeError(f"Give a study's folder or a shipped model's name, not a {type(folder).__name__}.")
    if ((path := Path(folder).expanduser()) / HEADER).exists():
        return _opened(path)
    shipped = sorted(each.name for each in REFERENCES.iterdir())
    if folder in shipped:
        return _opened(REFERENCES / folder)
    raise DoubtscopeError(
        f"There is no study in {folder}. Give the folder that holds its {HEADER}, or one of: {', '.join(shipped)}."
    )


def _opened(folder: Path) -> Study:
    with _reading(folder / HEADER, "Choose another folder.") as path:
        header = json.loads(path.read_bytes())
        if header["format_version"] > FORMAT_VERSION:
            raise DoubtscopeError(f"The study in {folder} was written by a newer Doubtscope. Upgrade to open it.")
        return Study(folder, Plan(**{"rule": POOLED} | header["plan"]))


@contextmanager
def claim(folder: Path | None, plan: Plan) -> Iterator[Study]:
    """Hold a folder for this plan. One that has another study's files is refused untouched. None holds it in memory."""
    if folder is None:
        yield Study(Path(plan.id), plan, {})
        return
    check_free(folder, plan)
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        check_free(folder, plan)  # Another run may have taken it meanwhile.
        if not (folder / HEADER).exists():
            with staged(folder / HEADER) as scratch:
                scratch.write_text(json.dumps({"format_version": FORMAT_VERSION, "plan": asdict(plan)}, indent=1))
        yield _opened(folder)


def check_free(folder: Path, plan: Plan) -> None:
    if folder.is_file():
        raise DoubtscopeError(f"{folder} is a file. A study needs a folder.")
    if (folder / HEADER).exists():
        held = _opened(folder).plan
        if plan.answers and not held.answers:
            raise DoubtscopeError(
                f"{folder} holds another study, with no record that this network made it. Choose another folder."
            )
        if begun_earlier(folder, plan):
            return
        if held.rule != plan.rule:
            raise DoubtscopeError(
                f"{folder} holds a study under an earlier rule, by which an easy foreign set can hide a hard one. "
                "Choose another folder."
            )
        if listed := ", ".join(_differences(held, plan)):
            raise DoubtscopeError(f"{folder} holds another study (it differs in: {listed}). Choose another folder.")
    elif taken := [name for name in (_CONDITIONS, _RESULTS, *EXPORTS) if (folder / name).exists()]:
        raise DoubtscopeError(f"{folder} already has {taken[0]}, which is not this study's. Choose another folder.")


def default_folder(name: str, check: Callable[[Path], object]) -> Path:
    """The first of `name`, `name`-2 and so on that `check` does not refuse, so other settings get another folder."""
    folder = Path(name)
    for number in count(2):
        try:
            check(folder)
            break
        except DoubtscopeError:
            if not folder.exists():  # Then the fault is not the folder's.
                raise
        folder = Path(f"{name}-{number}")
    return folder


def begun_earlier(folder: Path, plan: Plan) -> Plan | None:
    """The plan of the folder's study, if that is unfinished and is what these settings meant under the earlier rule."""
    if not (folder / HEADER).exists():
        return None
    held = _opened(folder)
    if held.is_finished or held.plan.rule == plan.rule or (plan.answers and not held.plan.answers):
        return None
    added = [name for name in plan.near if name in CATALOGUE]
    meant = replace(
        plan,
        rule=held.plan.rule,
        foreign=[name for name in plan.foreign if name not in added],
        near=[name for name in plan.near if name not in added],
        fingerprints={name: each for name, each in plan.fingerprints.items() if name not in added},
        counts={name: each for name, each in plan.counts.items() if name not in added},
        answers=held.plan.answers,  # They are for other conditions, so `run_study` asks the network for them again.
    )
    return None if _differences(held.plan, meant) else held.plan


def _differences(held: Plan, plan: Plan) -> list[str]:
    """Name what differs. Another machine's rounding does not count, although it changes the id of a network's study."""
    old, new = (each.identity | {"weights": stored_part(each.weights), "answers": None} for each in (held, plan))
    if held.classes and plan.classes:
        old["classes"], new["classes"] = held.classes, plan.classes
    words = [*dict.fromkeys(_WORDS.get(name, name) for name in old | new if old.get(name) != new.get(name))]
    # Answers can only be compared for the same images and draws.
    return words or ([] if agree(held.answers, plan.answers) else ["what the network answers"])


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs out of the folder. The system frees the lock when its process ends, however that happens."""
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
