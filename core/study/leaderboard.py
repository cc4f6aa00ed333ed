"""The figures by which finished studies are ranked side by side."""

import json
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import pandas as pd

from ..measures.uncertainty import PARTS
from ..model import Card
from ..runtime.folders import ASSETS
from ..runtime.printing import as_text
from .checks import MORE_DATA, PEOPLE, stored_checks
from .storage import Study
from .verdicts import LEAKING as LEAKING
from .verdicts import ON_FOREIGN as ON_FOREIGN

TIMINGS = ASSETS / "timings.json"
SCORE_RESULTS = ASSETS / "scores.json"
KINDS = ("far", "near")


class Foreign(NamedTuple):
    """A model on the far or on the near sets. Each figure is the worst set's, so that an easy set hides nothing."""

    verdicts: list[dict[str, Any]]  # All seven, with those of `ON_FOREIGN` judged on these sets alone.
    leaks: dict[str, float | None]  # By hypothesis. None is undecided or undefined.
    auroc: dict[str, float]  # How well each estimable part tells foreign images from clean ones.
    sure: float | None  # The share of foreign images that read as sure, if the study recorded it.
    sets: list[str]  # Their titles.


class Standing(NamedTuple):
    study: Study
    verdicts: list[dict[str, Any]]
    test: dict[str, float]  # Accuracy, NLL and ECE on the model's test images.
    foreign: dict[str, Foreign]  # By kind. One that the study lacks is left out.
    people: dict[str, Any] | None  # Agreement with people's doubt. Only the shipped CIFAR-10 models have it.
    more_data: dict[str, Any] | None  # Its method's result under the reduced recipe, and so not its own weights'.
    training: float | None  # The seconds that training took. Only shipped models are timed.
    prediction: float | None  # Seconds for 1,000 images.

    @property
    def rank(self) -> tuple[bool, int, float]:
        """Lower is better. A study without near sets had an easier test, so it comes after those with them."""
        return "near" not in self.foreign, -holding(self.verdicts), self.test["nll"]

    def auroc(self, kind: str, part: str = "epistemic") -> float | None:
        return self.foreign[kind].auroc.get(part) if kind in self.foreign else None


def holding(verdicts: Sequence[dict[str, Any]]) -> int:
    return sum(verdict["verdict"] == "holds" for verdict in verdicts)


@cache
def timings() -> dict[str, Any]:
    return json.loads(TIMINGS.read_bytes())


@cache
def score_results() -> dict[str, dict[str, dict[str, float]]]:
    """For each data set and epistemic score: its AUROC for foreign images and for mistakes."""
    return json.loads(SCORE_RESULTS.read_bytes())


def standing(study: Study, card: Card, sampling: str, measure: str) -> Standing:
    def under_measure(result: dict[str, Any] | None) -> dict[str, Any] | None:
        return result | result["measures"][measure] if result and measure in result["measures"] else None

    sampling = sampling if sampling in study.plan.samplings else study.plan.samplings[0]
    timed = timings()["models"].get(study.plan.model, {})
    return Standing(
        study,
        study.verdict_rows(sampling, measure),
        card.figures["test"]._asdict(),
        {kind: _foreign(study, kind, sampling, measure) for kind in study.plan.kinds},
        under_measure(stored_checks(PEOPLE).get(study.plan.model) if study.is_reference else None),
        under_measure(stored_checks(MORE_DATA).get(card.lineage.method)),
        timed.get("training"),
        timed.get(sampling),
    )


def _foreign(study: Study, kind: str, sampling: str, measure: str) -> Foreign:
    """The sets that are only reported count among the far ones."""

    def rows(table: str, **wanted: str) -> list[dict[str, Any]]:
        return [row for row in study.rows(table, sampling=sampling, **wanted) if row["foreign"] in names]

    names = [name for name in study.plan.all_foreign if (name in study.plan.near) == (kind == "near")]
    verdicts = study.verdict_rows(sampling, measure, kind)
    effects = {row["hypothesis"]: [case["effect"] for case in row["cases"]] or [None] for row in verdicts}
    detection = {part: rows("detection", measure=measure, against="clean", part=part) for part in PARTS}
    return Foreign(
        verdicts,
        {name: None if None in effects[name] else max(effects[name]) for name in LEAKING},
        {part: min(row["auroc"] for row in found) for part, found in detection.items() if found},
        max((row["counts"]["sure"] / row["n"] for row in rows("readings", shift="clean")), default=None),
        [study.plan.describe(name) for name in names],
    )


def leaderboard_csv(standings: Sequence[Standing]) -> str:
    """A row for each model. A figure that a model lacks is an empty cell."""
    return pd.DataFrame(map(_cells, standings)).to_csv(index=False, lineterminator="\n")


def _cells(row: Standing) -> dict[str, Any]:
    cells = {"model": as_text(row.study.title), **row.test}
    cells |= {each["hypothesis"]: each["verdict"] for each in row.verdicts}
    for kind, found in row.foreign.items():
        verdicts = {each["hypothesis"]: each["verdict"] for each in found.verdicts}
        cells |= {f"{kind}_{name}": verdicts[name] for name in ON_FOREIGN}
        cells |= {f"{kind}_{name}_leak": leak for name, leak in found.leaks.items()}
        cells |= {f"{kind}_{part}_auroc": found.auroc.get(part) for part in PARTS} | {f"{kind}_sure": found.sure}
    if row.people:
        cells |= {f"people_{part}": row.people[part] and row.people[part][0] for part in ("aleatoric", "epistemic")}
    if row.more_data:
        cells |= {f"method_{name}": row.more_data[name]["verdict"] for name in ("held_out", "flipped")}
    return cells | {
        "training_seconds": row.training,
        "seconds_for_1000": row.prediction,
        "caveat": row.study.plan.caveat,
    }
