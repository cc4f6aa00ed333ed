"""Finished studies side by side, and what follows from them."""

import json
from collections.abc import Callable, Sequence
from functools import cache
from statistics import fmean
from typing import Any, NamedTuple

from ..folders import ASSETS
from ..model import Model
from .storage import Study

TIMINGS = ASSETS / "timings.json"
SCORE_RESULTS = ASSETS / "scores.json"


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
        model.card["figures"]["test"],
        {part: fmean(row["auroc"] for row in detection if row["part"] == part) for part in parts},
        {name: None if None in effects[name] else max(effects[name]) for name in ("H5", "H6")},
        timed.get("training"),
        timed.get(sampling),
    )


def advice(standings: Sequence[Standing]) -> str:
    """Which to pick for what. The last two choices are among models with an epistemic part."""
    able = [each for each in standings if "epistemic" in each.auroc]
    timed = [each for each in able if each.prediction]
    purposes: dict[str, tuple[Sequence[Standing], Callable[[Standing], Any]]] = {
        "the best probabilities (lowest NLL)": (standings, lambda each: each.test["nll"]),
        "the most hypotheses": (standings, lambda each: (-each.holding, each.test["nll"])),
        "spotting foreign images": (able, lambda each: -each.auroc["epistemic"]),
        "the fastest epistemic part": (timed, lambda each: each.prediction),
    }
    picks: dict[str, list[str]] = {}
    for purpose, (among, cost) in purposes.items():
        if among:
            picks.setdefault(min(among, key=cost).study.title, []).append(purpose)
    return "Pick " + "; ".join(f"{name} for {' and for '.join(uses)}" for name, uses in picks.items()) + "."
