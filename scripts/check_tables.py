"""The rows of the tables in docs/checks.md, from the stored results. The first row of each is its heading."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from scipy.stats import ttest_rel

from core.study.checks import MORE_DATA, PEOPLE, TRIAGE, stored_checks

from .checking import Estimate

Rows = Iterator[Sequence[object]]
AMOUNTS = ("none", "few", "all")


def _plain(found: Estimate, digits: int = 2) -> str:
    return f"{found[0]:.{digits}f}".replace("-", "−") if found else "–"


def _bracketed(found: Estimate, sign: str = "") -> str:
    return "{0:{sign}.2f} [{1:{sign}.2f}, {2:{sign}.2f}]".format(*found, sign=sign).replace("-", "−") if found else "–"


def people() -> Rows:
    yield "Model", "Aleatoric", "Epistemic", "Difference", "Aleatoric, all 10,000", "Epistemic, all 10,000"
    results = stored_checks(PEOPLE)
    for model in sorted(results, key=lambda name: -results[name]["measures"]["variance"]["aleatoric"][0]):
        shared, whole = results[model]["measures"]["variance"], results[model]["whole_set"] or {}
        pairs = ([_bracketed(each.get(part)) for part in ("aleatoric", "epistemic")] for each in (shared, whole))
        yield f"`{model}`", *next(pairs), _bracketed(shared["lead"], "+"), *next(pairs)


def _more_data(experiment: str) -> Iterator[tuple[str, float, dict[str, Any]]]:
    for method, result in stored_checks(MORE_DATA).items():
        yield f"`{method}`", result["accuracy"], result["measures"]["variance"][experiment]


def held_out() -> Rows:
    yield "Method", "Accuracy", "None of the digit", "A few", "All", "Share of the gap that is left", "Verdict"
    for method, accuracy, found in _more_data("held_out"):
        cases = found["cases"]
        means = [
            " / ".join(f"{fmean(case[amount][group][0] for case in cases):.4f}" for group in ("class", "others"))
            if cases[0][amount]["class"]
            else "–"
            for amount in AMOUNTS
        ]
        yield method, f"{accuracy:.1%}", *means, ", ".join(_plain(case["left"]) for case in cases), found["verdict"]


def flipped() -> Rows:
    yield "Method", "Aleatoric", "Epistemic", "Leak", "Verdict"
    for method, _, found in _more_data("flipped"):
        changes = [
            f"{_plain(part['before'], 4)} → {_plain(part['after'], 4)}" if part["before"] else "–"
            for part in (found["aleatoric"], found["epistemic"])
        ]
        yield method, *changes, _bracketed(found["leak"]), found["verdict"]


def paired_gain(ours: Sequence[float], theirs: Sequence[float]) -> Estimate:
    """The mean difference with Student's 95% interval. A bootstrap's would be too narrow for so few seeds."""
    return [fmean(ours) - fmean(theirs), *map(float, ttest_rel(ours, theirs).confidence_interval())]


def triage() -> Rows:
    yield (
        *("Method", "First set", "Labels added", "Of the missing digit: Triage, random"),
        *("Accuracy before", "With Triage", "At random", "Triage − random", "Triage − softmax"),
    )
    for method, pools in stored_checks(TRIAGE).items():
        for pool, trials in pools.items():
            points = {way: [100 * trial["accuracy"][way] for trial in trials] for way in trials[0]["accuracy"]}
            missing = [fmean(trial["of_missing"][way] for trial in trials) for way in ("triage", "random")]
            yield (
                f"`{method}`",
                pool,
                "{} to {}".format(*(end(trial["budget"] for trial in trials) for end in (min, max))),
                "{:.0f}, {:.0f}".format(*missing) if any(missing) else "–",
                *(f"{fmean(points[way]):.1f}%" for way in ("first", "triage", "random")),
                *(_bracketed(paired_gain(points["triage"], points[way]), "+") for way in ("random", "softmax")),
            )
