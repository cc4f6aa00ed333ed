"""Making a study of what another program answered for a folder of written images."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ...data.labels import some
from ...data.rivals import find_rival
from ...measures.chance import chance_of, is_near_chance
from ...runtime.errors import DoubtscopeError
from ...runtime.functions import as_numbers
from ...runtime.progress import Bar
from ..guard.files import lacking
from ..one_pass import Scored
from ..plan import Condition, Plan, Record
from ..run import record_of
from ..storage import HEADER, Study, check_free, claim, default_folder, open_study
from ..summary import conclude
from .arrays import DRAWS_FIRST, SUFFIXES, open_probabilities, record_in_parts
from .writing import ANSWERS, KEY, MANIFEST, file_names

ROUNDING = 0.02  # As a Hellinger distance, which runs from 0 to 1. Answers that lie closer are the same.
SURPRISE = 5  # Random draws may take a file so many times further from the others than is usual.
SKIP = "If all that is right, add --skip-check, or skip_check=True."


@dataclass(frozen=True, eq=False)
class Answered:
    """A folder of answers that has passed every check."""

    plan: Plan
    records: Mapping[Condition, Record]
    previews: Tensor

    def stored_in(self, out: str | Path | None) -> Study:
        """The finished study in the folder `out`, or else in the default one."""
        return self.study(
            Path(out).expanduser() if out else default_folder("audit", partial(check_free, plan=self.plan))
        )

    def study(self, folder: Path | None) -> Study:
        """The finished study, in a folder or else in memory."""
        with claim(folder, self.plan) as study:
            if not (study.is_finished and all(map(study.has, self.records))):
                study.save_previews(self.previews)
                for condition, record in self.records.items():
                    study.save_record(condition, record)
                scored = Scored({}, "No one-pass score is ranked, as stored answers have no logits and no features.")
                model = {"method": "", "members": self.plan.draws, "channels": self.previews.shape[1]}
                about = {"history": [], "model": model | {"one_network": False}}
                guard = {"guard": lacking("A guard needs the model itself, and this study had only its answers.")}
                study.save_results(conclude(self.plan, study.record, len(study.classes), scored) | about | guard)
        return study


def is_study(source: Any) -> bool:
    """Whether a method is a study, a study's folder, a folder of written images or a folder of answers."""
    if isinstance(source, str | Path) and (folder := Path(source).expanduser()).is_dir():
        return any((each / HEADER).exists() for each in (folder, folder / KEY, folder.resolve().parent / KEY))
    return isinstance(source, Study)


def as_study(source: Any, name: str, skip_check: bool, bar: Bar) -> Study:
    if not is_study(source):
        raise DoubtscopeError(
            f"{name} is not a study or a folder of answers, so nothing shows that it took their images."
        )
    if isinstance(source, Study):
        return source
    folder = Path(source).expanduser()
    return open_study(folder) if (folder / HEADER).exists() else read_folder(folder, name, skip_check, bar).study(None)


def read_folder(folder: Path, name: str | None, skip_check: bool, bar: Bar) -> Answered:
    """`folder` holds the answers and lies in the folder of written images, or it is that folder itself."""
    folder = folder / ANSWERS if (folder / KEY / HEADER).exists() else folder
    home, name = folder.resolve().parent, name or folder.resolve().name
    if not (folder.is_dir() and (home / KEY / HEADER).exists()):
        raise DoubtscopeError(
            f"{name}: {folder} is no folder of answers. One lies beside the folder “{KEY}” that write-images made."
        )
    if not (home / MANIFEST).exists():
        raise DoubtscopeError(f"{name}: {home} has no {MANIFEST}. Run write-images again, which finishes the folder.")
    key = open_study(home / KEY)
    files, digest = _files(folder, key.plan, name), hashlib.sha256()
    records, checks, draws = {}, {}, 0
    with bar("Reading answers", len(files)) as advance:
        for done, (condition, file) in enumerate(files.items(), start=1):
            rows, called = key.record(condition), f"{name}: {file.name}"
            probs = open_probabilities(file, name)
            _check_shape(called, probs, (draws := draws or len(probs), len(rows["image"]), len(key.classes)))
            records[condition] = _record(key.plan, condition, rows, probs, called, digest.update)
            checks[file.name] = as_numbers(probs[:, rows["checks"].tolist()], called).double().mean(0)
            advance(done)
    plan = replace(key.plan, model=name, weights=digest.hexdigest(), draws=draws)
    if not skip_check:
        _check_agreement(name, checks)
        _check_accuracy(plan, records[plan.conditions[0]])
    assert key.previews is not None
    return Answered(plan, records, key.previews)


def _files(folder: Path, plan: Plan, name: str) -> dict[Condition, Path]:
    found: dict[str, Path] = {}
    for path in sorted(each for each in folder.glob("[!.]*") if each.suffix.lower() in SUFFIXES):
        if found.setdefault(stem := path.name.partition(".")[0], path) != path:
            raise DoubtscopeError(f"{name}: {found[stem].name} and {path.name} answer for the same images. Keep one.")
    names = file_names(plan)
    if missing := [each for each in names.values() if each not in found]:
        others = [path.name for stem, path in found.items() if stem not in names.values()]
        stale = f" These are named for other images, perhaps of an earlier run: {some(others, 2)}." if others else ""
        raise DoubtscopeError(
            f"{name}: {len(missing):,} of {len(names):,} answers are missing from {folder}: {some(missing, 3)}.{stale}"
        )
    return {condition: found[each] for condition, each in names.items()}


def _check_shape(name: str, probs: Any, wanted: tuple[int, int, int]) -> None:
    draws, images, classes = wanted
    if probs.shape[1] != images:
        advice = DRAWS_FIRST if len(probs) == images else "Answer for every image, and mark draws as the README says."
        raise DoubtscopeError(f"{name} has {probs.shape[1]:,} rows for {images:,} images. {advice}")
    if probs.shape[2] != classes:
        raise DoubtscopeError(f"{name} has {probs.shape[2]:,} classes, and the images were written for {classes:,}.")
    if len(probs) != draws:
        raise DoubtscopeError(f"{name} has {len(probs):,} draws, and the first answer has {draws:,}.")


def _record(
    plan: Plan, condition: Condition, rows: Record, probs: Any, name: str, see: Callable[[Any], object]
) -> Record:
    """The condition's record, without the check images. `see` gets the bytes of all the probabilities."""

    def measure(part: slice, values: Tensor) -> Record:
        see(values.contiguous().numpy().data)
        return record_of(plan, condition, rows["image"][part], rows["label"][part], values)

    is_kept = torch.ones(len(rows["image"]), dtype=torch.bool).index_fill_(0, rows["checks"], False)
    return {column: values[is_kept] for column, values in record_in_parts(probs, name, measure).items()}


def _check_agreement(name: str, checks: Mapping[str, Tensor]) -> None:
    """Every file has answers [images,K] for the same check images, and only random draws may make those differ."""
    if len(checks) < 2:
        return
    roots = torch.stack(list(checks.values())).sqrt()
    gaps = torch.stack([_distance(roots, each) for each in roots])
    usual = float(gaps.sort().values[:, 1].median())  # How far a file lies from the one that is most like it.
    central = int(gaps.sum(1).argmin())
    unrelated = float(torch.stack([_distance(roots, roots.roll(step, 1)) for step in (1, 2, 3)]).mean())
    if usual > max(ROUNDING, 0.5 * unrelated) or gaps.median() > max(ROUNDING, 0.75 * unrelated):
        raise DoubtscopeError(
            f"{name}: the images that occur in every file get unrelated answers, so the rows seem to be out of order. "
            f"Sort the pictures by name, do not shuffle, and check that an answer does not depend on its batch. {SKIP}"
        )
    is_odd = gaps[central] > max(ROUNDING, min(SURPRISE * usual, 0.75 * unrelated))
    if odd := [file for file, flag in zip(checks, is_odd, strict=True) if flag]:
        raise DoubtscopeError(
            f"{name}: the images that occur in every file get other answers in {some(odd, 3)} than in "
            f"{list(checks)[central]!r}. Rows may be out of order, or a file may be misnamed or from another model. "
            f"{SKIP}"
        )


def _distance(first: Tensor, second: Tensor) -> Tensor:
    """The mean Hellinger distance over the images, from the roots [...,images,K] of probabilities."""
    return (first - second).norm(dim=-1).mean(-1) / 2**0.5


def _check_accuracy(plan: Plan, clean: Record) -> None:
    if not plan.labelled:
        return
    accuracy, labels, predictions = float(clean["accuracy"].mean()), clean["label"], clean["prediction"]
    label_of = {index: label for label, index in plan.mapping.items()}
    given = [label_of[index] for index in labels.tolist()]
    if rival := find_rival(given, predictions.tolist(), plan.mapping, tuple(plan.classes), {}):
        raise DoubtscopeError(
            f"{plan.model}: clean accuracy is {accuracy:.0%}, but {rival.accuracy:.0%} {rival.description}. Check that "
            f"the columns follow the classes in {MANIFEST}, and that the labels are right. {SKIP}"
        )
    if is_near_chance(accuracy, chance := chance_of(labels, predictions, len(plan.classes)), len(labels)):
        raise DoubtscopeError(
            f"{plan.model}: clean accuracy is {accuracy:.0%}, and chance is {chance:.0%}. Check the order of the rows "
            f"and of the classes, and how the pixels are read and standardised. {SKIP}"
        )
