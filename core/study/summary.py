"""From every image's numbers to the results that a study keeps: small, and enough for every figure."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import torch

from ..data.shifts import NOISES
from ..measures import MEASURES, metrics
from ..measures.thresholds import Reader
from ..measures.uncertainty import PARTS
from ..runtime.seeds import stream
from .decision import conditions_needed, decide_study
from .one_pass import Scored
from .plan import CLEAN, Condition, Plan, Record
from .under_noise import readings, under_noise
from .verdicts import judge, spearman

Records = Callable[[Condition], Record]

TABLES = ("verdicts", "verdicts_apart", "detection", "under_noise", "readings", "diagnoses", "decisions")
EXAMPLES = 8
COVERAGES = [step / 20 for step in range(1, 21)]

ALIKE_BELOW = 1e-12  # An epistemic variance below this may come from float32 rounding alone.
NEGLIGIBLE_SHARE = 0.01
COPIES_FROM = 0.9


def conclude(plan: Plan, read: Records, classes: int, scored: Scored, reader: Reader | None = None) -> dict[str, Any]:
    """A study's results. Without the model's `reader`, they have no readings."""
    results: dict[str, Any] = {"conditions": {}} | {table: [] for table in TABLES}
    for sampling in plan.samplings:
        judged, noisy = {}, {}
        for condition in (each for each in plan.conditions if each.sampling == sampling):
            record = read(condition)
            results["conditions"][condition.key] = summarise(record, classes)
            if condition.shift in (CLEAN, *NOISES, *plan.all_foreign):
                judged[condition] = record
            elif condition.shift in plan.noisy_foreign:
                noisy[condition] = record
        about = {"model": plan.model, "sampling": sampling}
        if reader:
            results["readings"] += [about | row for row in readings(plan, judged, sampling, reader)]
        # A study that was begun before a measure was added goes without it.
        for measure in (name for name in MEASURES if all(f"{name}_total" in each for each in judged.values())):
            about = about | {"measure": measure}
            results["verdicts"] += [about | verdict for verdict in judge(plan, judged, sampling, measure)]
            for kind in plan.kinds if plan.near else ():
                apart = judge(plan, judged, sampling, measure, kind)
                results["verdicts_apart"] += [about | {"kind": kind} | verdict for verdict in apart]
            compared = under_noise(plan, judged | noisy, sampling, measure, reader)
            results["under_noise"] += [about | row for row in compared]
            results["detection"] += [about | row for row in _detection(plan, judged, sampling, measure)]
            results["diagnoses"].append(about | diagnose(list(judged.values()), measure))
            needed = (judged[each] | scored.columns.get(each.shift, {}) for each in conditions_needed(plan, sampling))
            results["decisions"].append(about | decide_study(plan, needed, measure) | {"note": scored.note})
    return results


def summarise(record: Record, classes: int) -> dict[str, Any]:
    """Sum up one condition. Its examples are positions in the study, from which their noise and draws follow."""
    count = len(record["label"])
    columns = (f"{measure}_{part}" for measure in MEASURES for part in PARTS)
    scores = {name: record[name] for name in columns if name in record and not record[name].isnan().any()}
    averaged = scores | {name: record[name] for name in ("accuracy", "nll", "brier") if name in record}
    orders = {name: values.argsort(stable=True) for name, values in scores.items()}
    summary: dict[str, Any] = {
        "n": count,
        "means": {
            name: [float(values.mean()), float(values.std()) / math.sqrt(count)] for name, values in averaged.items()
        },
        "predicted": record["prediction"].bincount(minlength=classes).tolist(),
        "least": {name: order[:EXAMPLES].tolist() for name, order in orders.items()},
        "most": {name: order[-EXAMPLES:].flip(0).tolist() for name, order in orders.items()},
    }
    # On foreign data every answer is wrong.
    right = record.get("accuracy", torch.zeros(count))
    surest = record["confidence"].argsort(descending=True, stable=True)
    summary["wrong"] = surest[right[surest] == 0][:EXAMPLES].tolist()
    if "accuracy" in record:
        risks = {name: metrics.risks(values, right) for name, values in scores.items() if name.endswith("total")}
        hits, seen = (record["label"].bincount(weights, classes).tolist() for weights in (right, None))
        summary["means"]["ece"] = [metrics.ece(record["confidence"], right), None]
        summary["means"] |= {name.replace("total", "aurc"): [float(risk.mean()), None] for name, risk in risks.items()}
        summary["risks"] = {name: at_coverages(risk) for name, risk in risks.items()}
        summary["reliability"] = metrics.reliability(record["confidence"], right).round(decimals=5).tolist()
        summary["class_accuracy"] = [hit / total if total else None for hit, total in zip(hits, seen, strict=True)]
    return summary


def at_coverages(risks: torch.Tensor) -> list[float]:
    """The points of a risk-coverage curve that are kept."""
    return risks[[max(round(coverage * len(risks)), 1) - 1 for coverage in COVERAGES]].round(decimals=5).tolist()


def noisy_levels(plan: Plan, shift: str) -> torch.Tensor:
    """For each image, a random place among a shift's levels other than 0. At that level it counts as a noisy image."""
    levels = sum(map(bool, plan.levels[shift]))
    return torch.randint(levels, (plan.images,), generator=stream(plan.seed, f"{shift} levels"))


def _detection(plan: Plan, records: dict[Condition, Record], sampling: str, measure: str) -> Iterator[dict[str, Any]]:
    """How well each part tells foreign images from clean ones, and from noisy ones."""
    for part in PARTS:
        column = f"{measure}_{part}"
        familiar = {CLEAN: records[Condition(sampling, CLEAN)][column]}
        if familiar[CLEAN].isnan().any():
            continue
        noisy = []
        for noise in (name for name in NOISES if name in plan.levels):
            curve = torch.stack([records[condition][column] for condition in plan.curve(sampling, noise)[1:]])
            noisy.append(curve.gather(0, noisy_levels(plan, noise)[None])[0])
        if noisy:
            familiar["noisy"] = torch.cat(noisy)
        for name in plan.all_foreign:
            foreign = records[Condition(sampling, name)][column]
            for against, values in familiar.items():
                scores = {"auroc": metrics.auroc(values, foreign), "fpr95": metrics.fpr_at_95_tpr(values, foreign)}
                yield {"foreign": name, "part": part, "against": against, **scores}


def diagnose(records: list[Record], measure: str) -> dict[str, Any]:
    """Signs that the split into two parts says nothing, over clean, noisy and foreign images together."""
    aleatoric, epistemic, total = ([record[f"{measure}_{part}"] for record in records] for part in PARTS)
    if epistemic[0].isnan().any():
        return {"correlation": None, "warnings": ["With one draw, epistemic uncertainty is not estimable."]}
    correlation = float(spearman(torch.cat(aleatoric), torch.cat(epistemic)))
    warnings = []
    if max(float(record["variance_epistemic"].max()) for record in records) < ALIKE_BELOW:
        warnings.append("All draws are alike: this is one network, not a posterior.")
    elif all(part.mean() < NEGLIGIBLE_SHARE * whole.mean() for part, whole in zip(epistemic, total, strict=True)):
        warnings.append(f"The epistemic part is near zero everywhere: under {NEGLIGIBLE_SHARE:.0%} of the total.")
    if abs(correlation) >= COPIES_FROM:
        warnings.append(f"The two parts are near copies or mirror images: their rank correlation is {correlation:.2f}.")
    return {"correlation": None if math.isnan(correlation) else correlation, "warnings": warnings}
