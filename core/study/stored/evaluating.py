"""Judging several methods' stored probabilities for the same images. One method's fault costs only its own row."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from ...measures.chance import is_near_chance
from ...runtime.errors import DoubtscopeError
from ...runtime.functions import as_numbers
from ..comparison.failures import Failures
from ..comparison.judging import judge_runs
from ..comparison.result import Comparison, Settings
from ..comparison.runs import Run, chance_notes
from ..plan import CLEAN, Record
from ..run import measured
from .arrays import DRAWS_FIRST, open_labels, open_probabilities, record_in_parts
from .naming import Sets, sets_in

TITLE = "stored outputs"
OWN = CLEAN, CLEAN  # A set is known by its kind and its name, and these are the clean one's.
GLANCE = 32  # So many draws and images show which axis is which.


def evaluate_arrays(
    methods: Mapping[str, Any],
    labels: Any,
    others: Mapping[str, Any],
    measure: str,
    seed: int,
    skip_check: bool,
    on_method: Callable[[int], object],
) -> Comparison:
    """`others` has what the user gave as "foreign", "near" and "noisy"."""
    kinds = {kind: sets_in(given, kind, list(methods)) for kind, given in others.items()}
    if labels is None and not any((*kinds["foreign"].values(), *kinds["near"].values())):
        raise DoubtscopeError("Probabilities alone cannot be judged. Give their labels, or foreign outputs.")
    reading = Reading(None if labels is None else open_labels(labels), kinds, measure, skip_check)
    runs, failures = {}, Failures()
    for done, (name, source) in enumerate(methods.items(), start=1):
        with failures.of(name):
            runs[name] = [reading.run_of(name, source)]
        on_method(done)
    far, near = (
        {name: count for (each, name), (_, count) in reading.counts.items() if each == kind}
        for kind in ("foreign", "near")
    )
    images = reading.counts[OWN][1] if runs else 0
    settings = Settings(TITLE, images, far, near, draws=reading.draws, seeds=[seed], measure=measure)
    return judge_runs(runs, settings, failures.lines, reading.notes)


@dataclass(frozen=True)
class Reading:
    """It reads one method after another, and holds each to the sets of those that it has accepted."""

    labels: Tensor | None
    kinds: Mapping[str, Mapping[str, Sets]]  # By kind, and then by method.
    measure: str
    skip_check: bool
    counts: dict[tuple[str, str], tuple[str, int]] = field(default_factory=dict)  # Each set's first method and length.
    draws: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def run_of(self, name: str, source: Any) -> Run:
        clean = open_probabilities(source, name)
        self._check_clean(name, clean)
        self._check_length(name, OWN, clean)
        records = {OWN: self._record(name, clean, self.labels)}
        self._check_first_label(name, records[OWN], clean.shape[2])
        for kind in self.kinds:
            for title, each in self._sets_of(name, kind).items():
                called = f"{name} ({kind})" if title == kind else f"{name} ({kind} set {title!r})"
                probs = open_probabilities(each, called)
                _check_like(called, probs, clean)
                self._check_length(called, (kind, title), probs)
                is_labelled = kind == "noisy" and probs.shape[1] == clean.shape[1]
                records[kind, title] = self._record(called, probs, self.labels if is_labelled else None)
        for key, record in records.items():
            self.counts.setdefault(key, (name, len(record["confidence"])))
        self.draws[name] = len(clean)
        if self.labels is not None:
            self.notes.extend(chance_notes(name, self.labels, records[OWN]["prediction"], clean.shape[2]))
        far, near, noisy = (
            {title: record for (each, title), record in records.items() if each == kind}
            for kind in ("foreign", "near", "noisy")
        )
        return Run(records[OWN], far, near, list(noisy.values()))

    def _record(self, name: str, probs: Any, labels: Tensor | None) -> Record:
        def measure(part: slice, values: Tensor) -> Record:
            return measured(values, None if labels is None else labels[part], [self.measure])

        return record_in_parts(probs, name, measure)

    def _sets_of(self, name: str, kind: str) -> Sets:
        """A column takes the weakest set of its kind, so a method that lacked one would look better than it is."""
        own, every = self.kinds[kind].get(name, {}), [title for sets in self.kinds[kind].values() for title in sets]
        if own and (missing := [title for title in every if title not in own]):
            raise DoubtscopeError(f"{name} has no outputs for the {kind} set {missing[0]!r}, which another method has.")
        return own

    def _check_length(self, name: str, key: tuple[str, str], probs: Any) -> None:
        first, count = self.counts.get(key, (name, probs.shape[1]))
        if count != probs.shape[1]:
            advice = DRAWS_FIRST if count == probs.shape[0] else "All methods must answer for the same images."
            raise DoubtscopeError(f"{name} gives {probs.shape[1]:,} images, and {first} gives {count:,}. {advice}")

    def _check_clean(self, name: str, probs: Any) -> None:
        (draws, images, classes), labels = probs.shape, self.labels
        if labels is not None and len(labels) != images:
            advice = DRAWS_FIRST if len(labels) == draws else "Each image needs one row and one label."
            raise DoubtscopeError(f"{name} gives {images:,} images for {len(labels):,} labels. {advice}")
        if (labels is None or draws == images) and not self.skip_check and _seems_swapped(probs, name):
            raise DoubtscopeError(
                f"{name} gives shape {list(probs.shape)}, and differs far more along the first axis than along the "
                f"second. {DRAWS_FIRST} If they do, add --skip-check, or skip_check=True."
            )
        if labels is not None and not 0 <= (low := int(labels.min())) <= int(labels.max()) < classes:
            high = int(labels.max())
            hint = " They seem to be counted from 1: subtract 1." if low >= 1 and high == classes else ""
            raise DoubtscopeError(
                f"{name} gives the classes 0 to {classes - 1:,}, and the labels run from {low:,} to {high:,}.{hint}"
            )

    def _check_first_label(self, name: str, clean: Record, classes: int) -> None:
        """Labels that are counted from 1 stay in range if the last class has no image."""
        if self.labels is None or self.skip_check or self.labels.min() < 1:
            return
        lowered = float((clean["prediction"] == self.labels - 1).double().mean())
        accuracy = float(clean["accuracy"].mean())
        if not is_near_chance(lowered, max(accuracy, 1 / classes), len(self.labels)):
            raise DoubtscopeError(
                f"{name} has an accuracy of {accuracy:.0%}, but of {lowered:.0%} if the labels are counted from 1. "
                "Subtract 1 from them, or add --skip-check, or skip_check=True."
            )


def _check_like(name: str, probs: Any, clean: Any) -> None:
    for what, own, usual in zip(("draws", "classes"), probs.shape[::2], clean.shape[::2], strict=True):
        if own != usual:
            advice = f" {DRAWS_FIRST}" if what == "draws" and probs.shape[1] == usual else ""
            raise DoubtscopeError(f"{name} gives {own:,} {what}, and {usual:,} for the clean images.{advice}")


def _seems_swapped(probs: Any, name: str) -> bool:
    """Clean images differ from each other far more than the draws for one image do."""
    steps = [-(-side // GLANCE) for side in probs.shape[:2]]
    some_rows = as_numbers(probs[:: steps[0], :: steps[1]], name)
    by_draw, by_image = (torch.var(some_rows, axis, correction=0).mean() for axis in (0, 1))
    return bool(probs.shape[0] > 1 and by_draw > 3 * by_image)
