"""A study as DataFrames, under the names that its user knows."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from ..measures.uncertainty import PARTS
from .current_decision import decision_of
from .decision import ranking
from .plan import CLEAN, Condition, Plan, under
from .storage import Study
from .verdicts import HYPOTHESES

METRICS = ("accuracy", *PARTS, "nll", "brier", "ece", "aurc")
ABOUT = ["model", "sampling", "measure"]
CURVES = [*ABOUT, "shift", "level", "metric", "mean", "stderr", "n"]


def named(plan: Plan, name: str) -> str:
    """A shift or a data set, with the user's own sets under their titles."""
    if name in plan.noisy_foreign:
        foreign, noise = plan.noisy_foreign[name]
        return under(named(plan, foreign), noise)
    return plan.titles.get(name, name)


def verdicts_frame(study: Study) -> pd.DataFrame:
    plan, rows = study.plan, []
    for about in _settings(study, study.measures):
        apart = {(row["hypothesis"], row["kind"]): row["verdict"] for row in study.rows("verdicts_apart", **about)}
        for row in study.rows("verdicts", **about):
            name, cases = row["hypothesis"], row["cases"]
            passed, failed = ([named(plan, c["shift"]) for c in cases if c["passed"] is it] for it in (True, False))
            judged = [row["verdict"], *(apart.get((name, kind)) for kind in plan.kinds if plan.near)]
            said = [passed, failed, row["sentence"], plan.caveat]
            rows.append([plan.model, *about.values(), name, HYPOTHESES[name].claim, *judged, *said])
    judging = ["verdict", *(plan.kinds if plan.near else ())]
    columns = [*ABOUT, "hypothesis", "claim", *judging, "passed", "failed", "sentence", "caveat"]
    return pd.DataFrame(rows, columns=columns)


def scores_frame(study: Study) -> pd.DataFrame:
    plan, rows = study.plan, []
    for about in _settings(study, study.measures):
        for target, caught in (decision_of(study, **about) or {}).get("catches", {}).items():
            for score in () if isinstance(caught, str) else ranking(caught):
                row = caught[score]
                weakest = named(plan, row["weakest"]) if "weakest" in row else None
                figures = row["auroc"], *row["gain"], row["verdict"], weakest
                rows.append([plan.model, *about.values(), target, score, *figures])
    columns = [*ABOUT, "catches", "score", "auroc", "gain_low", "gain_high", "verdict", "weakest"]
    return pd.DataFrame(rows, columns=columns)


def curves_frame(study: Study) -> pd.DataFrame:
    return pd.DataFrame(curve_rows(study, study.measures), columns=CURVES).astype({"level": float, "stderr": float})


def curve_rows(study: Study, measures: Sequence[str]) -> Iterator[tuple[Any, ...]]:
    """One mean in each row. A foreign set stands in the shift column, and only under noise has a level."""
    for about in _settings(study, measures):
        for name, *figures in _means(study, **about):
            yield study.plan.model, *about.values(), named(study.plan, name), *figures


def _settings(study: Study, measures: Sequence[str]) -> list[dict[str, str]]:
    return [{"sampling": sampling, "measure": measure} for sampling in study.plan.samplings for measure in measures]


def _means(study: Study, sampling: str, measure: str) -> Iterator[tuple[Any, ...]]:
    plan = study.plan
    points: list[tuple[str, float | None]] = [(name, level) for name, levels in plan.levels.items() for level in levels]
    points = points or [(CLEAN, 0)]  # Without shifts, no curve starts at the clean images.
    points += [(name, None) for name in plan.all_foreign]
    points += [(name, level) for name, (_, noise) in plan.noisy_foreign.items() for level in plan.foreign_levels[noise]]
    for name, level in points:
        condition = Condition(sampling, name, level or 0)
        for metric in METRICS:
            if mean := study.mean(condition, metric, measure):
                yield name, level, metric, *mean, plan.count_of(condition)
    for row in study.rows("detection", sampling=sampling, measure=measure):
        for score in ("auroc", "fpr95"):
            metric = f"{row['part']}_{score}_against_{row['against']}"
            yield row["foreign"], None, metric, row[score], None, plan.counts[row["foreign"]]
    for row in study.rows("readings", sampling=sampling):
        yield row["foreign"], None, "sure", row["counts"]["sure"] / row["n"], None, row["n"]
    for row in (each for each in study.rows("under_noise", sampling=sampling, measure=measure) if each["level"]):
        figures = {f"{part}_auroc_against_same_noise": value for part, value in row["auroc"].items()}
        for metric, value in (figures | {"sure": row["sure"]}).items():
            if value is not None:
                yield under(row["foreign"], row["shift"]), row["level"], metric, value, None, row["n"]
