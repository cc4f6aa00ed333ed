"""The figures by which finished studies are ranked side by side."""

import json
from functools import cache
from statistics import fmean
from typing import Any, NamedTuple

from ..model import Card
from ..runtime.folders import ASSETS
from .storage import Study

TIMINGS = ASSETS / "timings.json"
SCORE_RESULTS = ASSETS / "scores.json"


class Standing(NamedTuple):
    study: Study
    verdicts: list[dict[str, Any]]
    test: dict[str, float]  # Accuracy, NLL and ECE on the model's test images.
    auroc: dict[str, float]  # How well each estimable part spots foreign images, as a mean over the foreign sets.
    leaks: dict[str, float | None]  # The worst leak in H5 and in H6, or None if it is undecided or undefined.
    training: float | None  # The seconds that training took. Only shipped models are timed.
    prediction: float | None  # Seconds for 1,000 images.

    @property
    def holding(self) -> int:
        return sum(verdict["verdict"] == "holds" for verdict in self.verdicts)


@cache
def timings() -> dict[str, Any]:
    return json.loads(TIMINGS.read_bytes())


@cache
def score_results() -> dict[str, dict[str, dict[str, float]]]:
    """For each data set and epistemic score: its AUROC for foreign images and for mistakes."""
    return json.loads(SCORE_RESULTS.read_bytes())


def standing(study: Study, card: Card, sampling: str, measure: str) -> Standing:
    sampling = sampling if sampling in study.plan.samplings else study.plan.samplings[0]
    verdicts = study.rows("verdicts", sampling=sampling, measure=measure)
    detection = study.rows("detection", sampling=sampling, measure=measure, against="clean")
    parts = {row["part"] for row in detection}
    effects = {row["hypothesis"]: [case["effect"] for case in row["cases"]] or [None] for row in verdicts}
    timed = timings()["models"].get(study.plan.model, {})
    return Standing(
        study,
        verdicts,
        card.figures["test"]._asdict(),
        {part: fmean(row["auroc"] for row in detection if row["part"] == part) for part in parts},
        {name: None if None in effects[name] else max(effects[name]) for name in ("H5", "H6")},
        timed.get("training"),
        timed.get(sampling),
    )
