"""Thresholds that are set on clean images. A study's refusals and a single picture's reading are both made of them."""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor, float64

from . import MEASURES
from .missed import Missed, missed_statement, worst_statement
from .uncertainty import decompose

PERCENTILE = 98
COIN_TOSS = 0.5  # The total variance of an even split between two classes. No answer above it is sure.
TWO_CLASS_TOSS = 0.42  # With only two classes no answer is above that, so there the bound is a split of 70 to 30.
DISAGREEMENT = 0.25  # An epistemic variance above this is unusual, however often clean images have it.
CONTRADICTION = 0.1  # An epistemic variance above this is unfamiliar if it is over twice the aleatoric one.
ENOUGH = 49  # Fewer images than this have no 98th percentile that further images would keep to.
MIN_SHARE = 0.1  # An epistemic part below this share of the total never makes an image unfamiliar.

ADVICE = {
    "sure": "its doubt is no more than is usual on clean images",
    "ambiguous": "a better picture would help",
    "unfamiliar": "more training data would help",
}
READINGS = tuple(ADVICE)
UNFAMILIAR = READINGS.index("unfamiliar")


class Threshold(NamedTuple):
    """A score above `limit` is flagged. NaN never is."""

    limit: float

    @classmethod
    def fit(cls, clean: Tensor, passed: float, at_most: float = math.inf) -> "Threshold":
        """The lowest of the clean images' scores that lets the share `passed` of them through."""
        return cls(min(float(clean.quantile(passed, interpolation="higher")), at_most))

    def flags(self, scores: Any) -> Any:
        return scores > self.limit


class Reader(NamedTuple):
    """The limits above which each part is unusual, under the variance measure. One network has no epistemic one."""

    total: float
    epistemic: float | None = None

    @classmethod
    def fit(cls, total: Tensor, epistemic: Tensor, classes: int) -> "Reader":
        """Set the limits on clean images' parts."""
        if not len(total):
            raise ValueError("there are no clean images")
        has_epistemic = len(epistemic) and not epistemic.isnan().any()
        return cls(
            Threshold.fit(total, PERCENTILE / 100, TWO_CLASS_TOSS if classes == 2 else COIN_TOSS).limit,
            Threshold.fit(epistemic, PERCENTILE / 100, DISAGREEMENT).limit if has_epistemic else None,
        )

    def read(self, total: Any, epistemic: Any) -> Any:
        """A place in `READINGS`, for one prediction's parts or for tensors of them."""
        is_unusual, limit = total > self.total, math.inf if self.epistemic is None else self.epistemic
        is_unfamiliar = is_unusual & (epistemic > limit) & (epistemic > MIN_SHARE * total)
        contradicts = (epistemic > CONTRADICTION) & (epistemic > 2 * (total - epistemic))
        return 1 * (is_unusual | contradicts) + 1 * (is_unfamiliar | contradicts)

    def counts(self, probs: Tensor) -> tuple[int, ...]:
        """How many images get each reading, for their probabilities [T,N,K]."""
        _, epistemic, total = decompose(probs.cpu())
        return tally(self.read(total, epistemic))

    def statement(self, clean: Sequence[int], missed: Sequence[Missed]) -> str:
        """What belongs under a reading: both kinds of error. `clean` has the clean images' count for each reading."""
        rate = f"{1 - clean[0] / sum(clean):.0%} of the {sum(clean):,}"
        return _statement(self, rate, f"{clean[UNFAMILIAR] / sum(clean):.0%}", missed)


def tally(readings: Tensor) -> tuple[int, ...]:
    """How often each place in `READINGS` occurs."""
    return tuple(readings.bincount(minlength=len(READINGS)).tolist())


def _statement(reader: Reader, rate: str, unfamiliar: str, missed: Sequence[Missed]) -> str:
    alarms = f"False alarms: {rate} clean held-out images do not read as sure"
    if reader.epistemic is None:
        return f"{alarms}; one network cannot tell unfamiliar from ambiguous. {missed_statement(missed)}"
    return f"{alarms}, and {unfamiliar} read as unfamiliar. {missed_statement(missed)}"


@dataclass(frozen=True)
class Yardstick:
    """What a model's uncertainty is like on clean held-out images. A raw value means nothing without it."""

    percentiles: Mapping[str, Mapping[str, Sequence[float]]]  # Percentiles 0 to 100, by measure and part.
    classes: int
    counts: tuple[int, ...] = ()  # How many of the images got each reading. Model files before version 4 do not say.
    examples: Mapping[str, Tensor] = field(default_factory=dict, compare=False)  # Clean, noisy and foreign [T,N,K].
    missed: tuple[Missed, ...] = ()  # For each foreign set that was measured. Model files before version 5 have none.

    @classmethod
    def of(cls, clean: Tensor, examples: Mapping[str, Tensor] | None = None) -> "Yardstick":
        """Measure it on the clean images' probabilities [T,N,K]."""
        levels = torch.linspace(0, 1, 101, dtype=float64)
        percentiles: dict[str, Any] = {
            measure: {
                part: [] if values.isnan().any() else values.quantile(levels).tolist()
                for part, values in decompose(clean.cpu(), measure)._asdict().items()
            }
            for measure in MEASURES
        }
        # Its limits depend on the number of images, and their readings on its limits.
        unread = cls(percentiles, clean.shape[2], (clean.shape[1],), examples or {})
        return replace(unread, counts=unread.reader.counts(clean))

    def percentile(self, measure: str, part: str, value: float) -> int | None:
        """The percentage of clean images that `value` is above. None for a measure that is newer than the model."""
        return max(bisect_left(self.percentiles[measure][part], value) - 1, 0) if measure in self.percentiles else None

    def read(self, total: float, epistemic: float) -> str:
        """One word of `ADVICE` for a prediction with these parts, under the variance measure."""
        return READINGS[self.reader.read(total, epistemic)]

    @cached_property
    def reader(self) -> Reader:
        total, epistemic = (torch.tensor(self.percentiles["variance"][part], dtype=float64) for part in Reader._fields)
        if 0 < sum(self.counts) < ENOUGH:  # Then the fixed bounds alone decide.
            total, epistemic = torch.ones_like(total), torch.ones_like(epistemic)
        return Reader.fit(total, epistemic, self.classes)

    @property
    def thresholds(self) -> dict[str, Threshold]:
        """The thresholds by part. A single network has none for the epistemic part, which it cannot estimate."""
        return {part: Threshold(limit) for part, limit in self.reader._asdict().items() if limit is not None}

    @property
    def false_alarms(self) -> float:
        """The share of clean held-out images that do not read as sure."""
        if self.counts:
            return 1 - self.counts[0] / sum(self.counts)
        return 1 - bisect_left(self.percentiles["variance"]["total"], self.reader.total) / 100

    @property
    def brief(self) -> str:
        """The `statement` in one line, for where several models or pictures stand together."""
        return f"False alarms: {self.false_alarms:.0%}. {worst_statement(self.missed)}"

    @property
    def statement(self) -> str:
        """The false alarms and the missed foreign images, in two sentences."""
        if self.counts:
            return self.reader.statement(self.counts, self.missed)
        return _statement(self.reader, f"{self.false_alarms:.0%} of", f"at most {100 - PERCENTILE}%", self.missed)
