"""A prediction in one word. It always uses the variance measure, against the model's clean validation images."""

from bisect import bisect_left
from typing import NamedTuple

from ..model import Model

PERCENTILE = 98
COIN_TOSS = 0.5  # The total variance of an even split between two classes. No answer above it is sure.
MIN_SHARE = 0.1  # Of the total. A smaller epistemic part is not what the doubt is about, however rare it is.

ADVICE = {
    "sure": "its doubt is no more than is usual on clean images",
    "ambiguous": "a better picture would help",
    "unfamiliar": "more training data would help",
}


class Thresholds(NamedTuple):
    total: float  # Up to here an answer is sure.
    epistemic: float | None  # None: one network cannot disagree with itself.
    false_alarms: float  # The share of clean validation images that do not read as sure.

    def read(self, total: float, epistemic: float) -> str:
        """An epistemic part of NaN is never unfamiliar."""
        if total <= self.total:
            return "sure"
        unfamiliar = self.epistemic is not None and epistemic > max(self.epistemic, MIN_SHARE * total)
        return "unfamiliar" if unfamiliar else "ambiguous"

    @property
    def statement(self) -> str:
        rate = f"False alarms: {self.false_alarms:.0%} of clean held-out images do not read as sure"
        if self.epistemic is None:
            return f"{rate}. One network cannot tell unfamiliar from ambiguous."
        return f"{rate}, and at most {100 - PERCENTILE}% read as unfamiliar."


def thresholds(model: Model) -> Thresholds | None:
    """None for a network that has seen no clean images here."""
    if not model.card["percentiles"]:
        return None
    totals, epistemics = (model.card["percentiles"]["variance"][part] for part in ("total", "epistemic"))
    total = min(totals[PERCENTILE], COIN_TOSS)
    return Thresholds(total, epistemics[PERCENTILE] if epistemics else None, 1 - bisect_left(totals, total) / 100)
