"""The question that a study opens with: is each uncertainty of more use than the prediction's own confidence?

The second question is whether a score, which needs no draws, is of more use than both.

Every score is judged on the foreign set that it finds least well, so that an easy set cannot hide a hard one.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from ..measures import metrics
from ..measures.thresholds import Threshold
from ..measures.uncertainty import PARTS
from ..runtime.seeds import stream
from ..scores import ONE_PASS
from .plan import CLEAN, POOLED, Condition, Plan, Record, joined

BASELINE = "softmax"  # 1 − the confidence of the prediction that is judged, which is the mean over the draws.
SCORE_COLUMN = "score_"  # A record's column for a score is named by this prefix and the score's name.
TARGETS = {"mistakes": "Mistakes", "foreign": "Foreign images"}
MIN_GAIN = 0.01  # A smaller difference in AUROC does not matter, however sure it is.
CHANCE = 0.5
MIN_CASES = 10  # A comparison needs so many images to catch, and so many to pass.
RESAMPLES = 300
REFUSED = 0.1


def conditions_needed(plan: Plan, sampling: str) -> list[Condition]:
    """The conditions that `decide` takes: the clean one, and then the foreign ones."""
    return [Condition(sampling, name) for name in (CLEAN, *plan.foreign)]


def decide_study(plan: Plan, records: Iterable[Record], measure: str) -> dict[str, Any]:
    """Decide by the study's own rule, from the records of `conditions_needed`. The earlier rule pools foreign sets."""
    clean, *foreign = records
    pooled = foreign and plan.rule == POOLED
    decision = decide(clean, [joined(foreign)] if pooled else foreign, measure, plan.seed)
    rows = decision["catches"]["foreign"]
    for row in () if isinstance(rows, str) else rows.values():
        if "weakest" in row:
            row["weakest"] = plan.foreign[row["weakest"]]
    return decision


def decide(
    clean: Mapping[str, Tensor], foreign: Sequence[Mapping[str, Tensor]], measure: str, seed: int
) -> dict[str, Any]:
    """AUROCs for mistakes and for foreign images, and a threshold for each score."""
    columns = {part: f"{measure}_{part}" for part in PARTS if not clean[f"{measure}_{part}"].isnan().any()}
    parts = len(columns)
    columns |= {
        column.removeprefix(SCORE_COLUMN): column for column in sorted(clean) if column.startswith(SCORE_COLUMN)
    }
    names = [*columns, BASELINE]

    def scores(record: Mapping[str, Tensor]) -> Tensor:
        return torch.stack([*(record[column] for column in columns.values()), 1 - record["confidence"]])

    own, odd = scores(clean), [*map(scores, foreign)]
    right = clean["accuracy"].bool() if "accuracy" in clean else None
    compare = partial(_compare, parts=parts, seed=seed)
    catches = {
        "mistakes": "The data has no labels." if right is None else compare(own[:, right], [own[:, ~right]]),
        "foreign": compare(own, odd) if foreign else "No foreign data was given.",
    }
    return {
        "min_gain": MIN_GAIN,
        "catches": {
            target: rows if isinstance(rows, str) else dict(zip(names, rows, strict=True))
            for target, rows in catches.items()
        },
        "thresholds": {
            name: _threshold(own[place], [each[place] for each in large_enough(odd).values()], right)
            for place, name in enumerate(names)
        },
    }


def large_enough(sets: Sequence[Tensor]) -> dict[int, Tensor]:
    """The sets that count, by their places. A handful of images would be the weakest by chance alone."""
    fewest = min(MIN_CASES, max((each.shape[-1] for each in sets), default=0))
    return {place: each for place, each in enumerate(sets) if each.shape[-1] >= fewest}


def _compare(negatives: Tensor, sets: Sequence[Tensor], parts: int, seed: int) -> list[dict[str, Any]] | str:
    """Compare each row of scores with the last, giving a paired bootstrap interval of the difference in AUROC.

    The first `parts` rows are the uncertainties. Each score between them and the last row is compared with them too.
    A row's AUROC is its lowest over the `sets` of positives. If there are several, "weakest" is that set's place.
    """
    positives = large_enough(sets)
    counts = negatives.shape[1], max(each.shape[1] for each in sets)
    if min(counts) < MIN_CASES:
        return (
            f"It takes {MIN_CASES} images to catch and {MIN_CASES} to pass, and there are {counts[1]} and {counts[0]}."
        )
    generator = stream(seed, "decision")

    def resampled(values: Tensor) -> Tensor:
        return values[:, torch.randint(values.shape[1], (values.shape[1],), generator=generator)]

    def aurocs(low: Tensor, *highs: Tensor) -> Tensor:
        """[sets, rows]"""
        return torch.stack([metrics.aurocs(low, high) for high in highs])

    compared = negatives, *positives.values()
    lowest, weakest = aurocs(*compared).min(0)
    scores = lowest.tolist()
    samples = torch.stack([aurocs(*map(resampled, compared)).amin(0) for _ in range(RESAMPLES)]).float()
    ends = torch.tensor([0.025, 0.975])
    floors = samples.quantile(ends[0], dim=0).tolist()

    def against(row: int, rival: int) -> dict[str, Any]:
        interval = (samples[:, row] - samples[:, rival]).quantile(ends).tolist()
        return {"gain": interval, "verdict": _verdict(scores[row] - scores[rival], interval, floors[row])}

    rows = [{"auroc": score, **against(row, -1)} for row, score in enumerate(scores)]
    for row in range(parts, len(rows) - 1):
        rows[row]["beats_all"] = all(against(row, rival)["verdict"] == "better" for rival in (*range(parts), -1))
    if len(sets) > 1:
        return [row | {"weakest": list(positives)[place]} for row, place in zip(rows, weakest.tolist(), strict=True)]
    return rows


def _verdict(gain: float, interval: Sequence[float], lowest_auroc: float) -> str:
    """A difference counts if it is both sure and large enough. A score that may be chance catches nothing."""
    low, high = interval
    if gain >= MIN_GAIN and low > 0 and lowest_auroc > CHANCE:
        return "better"
    return "worse" if gain <= -MIN_GAIN and high < 0 else "no clear gain"


def _threshold(own: Tensor, foreign: Sequence[Tensor], right: Tensor | None) -> dict[str, Any]:
    """Fit a threshold on the first half of the shuffled images, and measure its effect on the second."""
    half = len(own) // 2
    threshold = Threshold.fit(own[:half], 1 - REFUSED)
    kept = ~threshold.flags(own[half:])

    def mean(values: Tensor | None) -> float | None:
        return float(values.double().mean()) if values is not None and len(values) else None

    return {
        "refuse_above": threshold.limit,
        "fitted_on": half,
        "measured_on": len(kept),
        "refused": mean(~kept),
        "accuracy": mean(None if right is None else right[half:]),
        "accuracy_of_kept": mean(None if right is None else right[half:][kept]),
        "foreign_refused": min((float(threshold.flags(each).double().mean()) for each in foreign), default=None),
    }


def supported_score(decision: Mapping[str, Any]) -> str | None:
    """The score to refuse images by, or None for an old study that could not be decided again.

    It is the uncertainty with the best mean AUROC among those that are better for one purpose and worse for none.
    Without such an uncertainty it is the baseline. A score counts only if the study was asked for it, because programs
    compute whatever is named here: they expect no other, and no program has the references of a study's distances.
    """
    if BASELINE not in decision["thresholds"]:
        return None
    decided = [rows for rows in decision["catches"].values() if not isinstance(rows, str)]
    verdicts = {
        score: {rows[score]["verdict"] for rows in decided} for score in decision["thresholds"] if score not in ONE_PASS
    }
    supported = [score for score, said in verdicts.items() if "better" in said and "worse" not in said]
    return max(supported, key=lambda score: fmean(rows[score]["auroc"] for rows in decided), default=BASELINE)


def ranking(rows: Mapping[str, Any]) -> list[str]:
    """The names in one of a decision's `catches`, from the best AUROC to the worst."""
    return sorted(rows, key=lambda name: -rows[name]["auroc"])


def leading_scores(rows: Mapping[str, Any]) -> list[str]:
    """The scores that are better than the baseline and than every uncertainty, with the best first."""
    return [name for name in ranking(rows) if rows[name].get("beats_all")]


def answers(decision: Mapping[str, Any]) -> list[tuple[str, str]]:
    """For mistakes and for foreign images: a sentence on the uncertainties, and one on the scores if there are any."""
    return [
        (f"{TARGETS[target]}: undecided. {rows}", "")
        if isinstance(rows, str)
        else (f"{TARGETS[target]}: {_of_uncertainties(rows, decision['min_gain'])}", _of_scores(rows))
        for target, rows in decision["catches"].items()
    ]


def sentences(decision: Mapping[str, Any]) -> list[str]:
    """The answer in words, for mistakes and for foreign images."""
    return [" ".join(filter(None, answer)) for answer in answers(decision)]


def _of_uncertainties(rows: Mapping[str, Any], min_gain: float) -> str:
    if better := [name for name in rows if name in PARTS and rows[name]["verdict"] == "better"]:
        answer = f"yes, {_listed(better, rows)} uncertainty catches them"
    else:
        answer = "no, none of the uncertainties catches them clearly"
    baseline = f"AUROC {rows[BASELINE]['auroc']:.3f}"
    where = ", each on its weakest foreign set" if "weakest" in rows[BASELINE] else ""
    return f"{answer} better than softmax confidence ({baseline}), by at least {min_gain:g}{where}."


def _of_scores(rows: Mapping[str, Any]) -> str:
    scores = [name for name in ranking(rows) if name not in (*PARTS, BASELINE)]
    if not scores:
        return ""
    if leading := leading_scores(rows):
        return f"A score beats both softmax confidence and every uncertainty: {_listed(leading, rows)}."
    if not (better := [name for name in scores if rows[name]["verdict"] == "better"]):
        return f"No score clearly beats softmax confidence. The best is {_listed(scores[:1], rows)}."
    # Earlier studies compared a score with the baseline alone.
    but = ", but not clearly every uncertainty" if "beats_all" in rows[better[0]] else ""
    return f"A score beats softmax confidence{but}: {_listed(better, rows)}."


def _listed(names: Sequence[str], rows: Mapping[str, Any]) -> str:
    *others, last = (f"{name} ({rows[name]['auroc']:.3f})" for name in names)
    return f"{', '.join(others)} and {last}" if others else last
