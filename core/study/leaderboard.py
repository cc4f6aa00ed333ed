"""Finished studies side by side, and what follows from them."""

import json
import math
from collections.abc import Callable, Sequence
from functools import cache
from statistics import fmean
from typing import Any, NamedTuple

from ..model import Model
from ..runtime.folders import ASSETS
from .storage import Study

TIMINGS = ASSETS / "timings.json"
SCORE_RESULTS = ASSETS / "scores.json"
USEFUL_AUROC = 0.7  # Below it, an epistemic part is too near to chance to be recommended.


class Standing(NamedTuple):
    study: Study
    verdicts: list[dict[str, Any]]
    test: dict[str, float]  # Accuracy, NLL and ECE on the model's whole test set.
    auroc: dict[str, float]  # Of each estimable part: foreign against clean images, as a mean over the foreign sets.
    leaks: dict[str, float | None]  # The worst of H5 and of H6. None: undecided or undefined.
    training: float | None  # Seconds. Only shipped models are timed.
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


def standing(study: Study, model: Model, sampling: str, measure: str) -> Standing:
    sampling = sampling if sampling in study.plan.samplings else study.plan.samplings[0]
    verdicts = study.rows("verdicts", sampling=sampling, measure=measure)
    detection = study.rows("detection", sampling=sampling, measure=measure, against="clean")
    parts = {row["part"] for row in detection}
    effects = {row["hypothesis"]: [case["effect"] for case in row["cases"]] or [None] for row in verdicts}
    timed = timings()["models"].get(model.name, {})
    return Standing(
        study,
        verdicts,
        model.card.figures["test"]._asdict(),
        {part: fmean(row["auroc"] for row in detection if row["part"] == part) for part in parts},
        {name: None if None in effects[name] else max(effects[name]) for name in ("H5", "H6")},
        timed.get("training"),
        timed.get(sampling),
    )


def advice(standings: Sequence[Standing]) -> str:
    """Which model to pick for what. Being the best is not enough: a model must also serve the purpose."""
    informed = [each for each in standings if each.test["nll"] < math.log(len(each.study.classes))]
    sound = [each for each in informed if 2 * each.holding > len(each.verdicts)]
    able = [each for each in informed if each.auroc.get("epistemic", 0) >= USEFUL_AUROC]
    timed = [each for each in able if each.prediction]
    purposes: dict[str, tuple[Sequence[Standing], Callable[[Standing], Any]]] = {
        "the best probabilities (lowest NLL)": (informed, lambda each: each.test["nll"]),
        "the most hypotheses": (sound, lambda each: (-each.holding, each.test["nll"])),
        "spotting foreign images": (able, lambda each: -each.auroc["epistemic"]),
        "the fastest epistemic part": (timed, lambda each: each.prediction),
    }
    if not informed:
        return "None of these models gives better probabilities than a guess."
    picks: dict[str, list[str]] = {}
    for purpose, (among, cost) in purposes.items():
        if among:
            picks.setdefault(min(among, key=cost).study.title, []).append(purpose)
    said = ["Pick " + "; ".join(f"{name} for {' and for '.join(uses)}" for name, uses in picks.items()) + "."]
    if not sound:
        said.append("None passes more than half of the hypotheses under this measure.")
    if not able:
        said.append(f"None has an epistemic part that spots foreign images at an AUROC of {USEFUL_AUROC} or more.")
    return " ".join(said)
