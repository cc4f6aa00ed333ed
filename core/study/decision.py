"""The question that a study opens with: is each uncertainty of more use than the network's own softmax confidence?"""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from .. import metrics
from ..seeds import stream
from ..uncertainty import PARTS

BASELINE = "softmax"  # 1 − the top probability that `Model.plain` gives.
MIN_CASES = 10  # Of each kind, for a comparison.
RESAMPLES = 300
REFUSED = 0.1


def decide(
    clean: Mapping[str, Tensor], foreign: Sequence[Mapping[str, Tensor]], measure: str, seed: int
) -> dict[str, Any]:
    """AUROCs for mistakes and for foreign images, and a threshold for each score."""
    columns = {part: f"{measure}_{part}" for part in PARTS if not clean[f"{measure}_{part}"].isnan().any()}
    columns[BASELINE] = BASELINE
    own = torch.stack([clean[column] for column in columns.values()])
    odd = torch.stack([torch.cat([own[0, :0], *(each[column] for each in foreign)]) for column in columns.values()])
    right = clean["accuracy"].bool() if "accuracy" in clean else None
    catches = {
        "mistakes": "The data has no labels." if right is None else _compare(own[:, right], own[:, ~right], seed),
        "foreign": _compare(own, odd, seed) if foreign else "No foreign data was given.",
    }
    return {
        "catches": {
            target: rows if isinstance(rows, str) else dict(zip(columns, rows, strict=True))
            for target, rows in catches.items()
        },
        "thresholds": {name: _threshold(own[place], odd[place], right) for place, name in enumerate(columns)},
    }


def _compare(negatives: Tensor, positives: Tensor, seed: int) -> list[dict[str, Any]] | str:
    """Each row of scores against the last, with a paired bootstrap interval of the difference in AUROC."""
    counts = negatives.shape[1], positives.shape[1]
    if min(counts) < MIN_CASES:
        return (
            f"It takes {MIN_CASES} images to catch and {MIN_CASES} to pass, and there are {counts[1]} and {counts[0]}."
        )
    generator = stream(seed, "decision")

    def aurocs(resampled: bool) -> list[float]:
        low, high = (torch.randint(n, (n,), generator=generator) if resampled else torch.arange(n) for n in counts)
        return [metrics.auroc(first[low], second[high]) for first, second in zip(negatives, positives, strict=True)]

    scores, samples = aurocs(False), torch.tensor([aurocs(True) for _ in range(RESAMPLES)])
    intervals = (samples - samples[:, -1:]).quantile(torch.tensor([0.025, 0.975]), dim=0).T.tolist()
    return [
        {
            "auroc": score,
            "gain": [low, high],
            "verdict": "better" if low > 0 else "worse" if high < 0 else "no clear gain",
        }
        for score, (low, high) in zip(scores, intervals, strict=True)
    ]


def _threshold(own: Tensor, foreign: Tensor, right: Tensor | None) -> dict[str, Any]:
    """Fitted on the first half of the shuffled images, and measured on the second."""
    half = len(own) // 2
    threshold = float(own[:half].quantile(1 - REFUSED, interpolation="higher"))
    kept = own[half:] <= threshold

    def mean(values: Tensor | None) -> float | None:
        return float(values.double().mean()) if values is not None and len(values) else None

    return {
        "refuse_above": threshold,
        "fitted_on": half,
        "measured_on": len(kept),
        "refused": mean(~kept),
        "accuracy": mean(None if right is None else right[half:]),
        "accuracy_of_kept": mean(None if right is None else right[half:][kept]),
        "foreign_refused": mean(foreign > threshold),
    }


def sentences(decision: Mapping[str, Any]) -> list[str]:
    """The answer in words, for mistakes and for foreign images."""
    said = []
    for target, rows in decision["catches"].items():
        subject = {"mistakes": "Mistakes", "foreign": "Foreign images"}[target]
        if isinstance(rows, str):
            said.append(f"{subject}: undecided. {rows}")
            continue
        better = [f"{part} ({row['auroc']:.3f})" for part, row in rows.items() if row["verdict"] == "better"]
        baseline = f"softmax confidence (AUROC {rows[BASELINE]['auroc']:.3f})"
        answer = f"yes, {' and '.join(better)} uncertainty" if better else "no, none of the uncertainties"
        said.append(f"{subject}: {answer} catches them {'' if better else 'clearly '}better than {baseline}.")
    return said
