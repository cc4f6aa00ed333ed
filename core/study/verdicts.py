"""The seven hypotheses as rules. They are fixed: never tune them to a model. See docs/methods.md.

A mean is carried as a vector: entry 0 is the mean itself and the rest are its bootstrap resamples.
Any function of means then gives its own interval.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..data.shifts import NOISES, PIXEL_NOISES
from ..runtime.seeds import stream
from .plan import CLEAN, POOLED, Condition, Plan, shift_title

MIN_IMAGES = 100
RESAMPLES = 1000
MAX_SETBACK = 0.1
MAX_CORRELATION = -0.9
MAX_LEAK = 0.25

EARLIER_RULE = (
    "This study follows an earlier rule, under which an easy foreign set can hide a hard one: H6 is judged against the "
    "mean over the foreign sets, and the decision pools their images. A new study takes the weakest set."
)

Case = dict[str, Any]


@dataclass(frozen=True)
class Evidence:
    """Resampled means of one part. Only foreign sets that enter verdicts are here."""

    curves: dict[str, Tensor]  # [levels, 1+resamples] for each noise
    foreign: dict[str, Tensor]  # The change from clean data [1+resamples] for each set
    pooled: bool  # Whether the study's rule takes the mean over those sets, and not the weakest.


def spearman(first: Tensor, second: Tensor) -> Tensor:
    """Rank correlation along axis 0, with ties sharing their ranks. NaN where either is constant."""
    ranks = []
    for values in (first.movedim(0, -1).contiguous(), second.movedim(0, -1).contiguous()):
        ordered = values.sort().values
        doubled = torch.searchsorted(ordered, values) + torch.searchsorted(ordered, values, right=True)
        ranks.append((doubled - values.shape[-1]).double())
    return (ranks[0] * ranks[1]).sum(-1) / (ranks[0].square().sum(-1) * ranks[1].square().sum(-1)).sqrt()


def _case(shift: str, statistic: str, values: Tensor, passed: bool, note: str = "") -> Case:
    low, high = interval(values)
    finite = [value if math.isfinite(value) else None for value in (float(values[0]), low, high)]
    return {
        "shift": shift,
        "passed": passed,
        "statistic": statistic,
        "effect": finite[0],
        "interval": finite[1:],
        "note": note,
        "resampled": values,  # `judge` leaves it out, as a study does not store it.
    }


def interval(values: Tensor) -> list[float]:
    """The 95% interval of a resampled value [1+resamples]."""
    return values[1:].nanquantile(values.new_tensor([0.025, 0.975]), interpolation="nearest").tolist()


def _trend(shift: str, statistic: str, curve: Tensor, direction: int) -> Case:
    """Test whether a curve rises steadily, for `direction` 1, or falls steadily, for −1."""
    means, change = direction * curve[:, 0], curve[-1] - curve[0]
    setback, span = float((means.cummax(0).values - means).max()), float(means.max() - means.min())
    steady = setback <= MAX_SETBACK * span * (1 + 1e-9)
    passed = bool(direction * change[0] > 0) and interval(direction * change)[0] > 0 and steady
    return _case(shift, statistic, change, passed, "" if steady else f"turns back by {setback / span:.0%} of its range")


def _leak(shift: str, wrong: Tensor, right: Tensor, missing: str) -> Case:
    """A part's answer to the shift that it should ignore, over its answer to the one that it should feel."""
    leak = torch.where(right > 0, wrong / right, torch.inf)
    return _case(shift, "leak", leak, bool(leak[0] <= MAX_LEAK), "" if right[0] > 0 else missing)


def _largest_change(curve: Tensor) -> Tensor:
    return (curve - curve[0]).abs().amax(0)


def _h1(shift: str, parts: Mapping[str, Evidence]) -> Case:
    return _trend(shift, "Δ accuracy", parts["accuracy"].curves[shift], -1)


def _h2(shift: str, parts: Mapping[str, Evidence]) -> Case:
    rho = spearman(parts["accuracy"].curves[shift], parts["total"].curves[shift])
    note = "a curve is flat" if rho[0].isnan() else ""
    return _case(shift, "rank correlation", rho, bool(rho[0] <= MAX_CORRELATION + 1e-12), note)


def _aleatoric_rises(shift: str, parts: Mapping[str, Evidence]) -> Case:
    return _trend(shift, "Δ aleatoric", parts["aleatoric"].curves[shift], 1)


def _h5(name: str, parts: Mapping[str, Evidence]) -> Case:
    under_noise = torch.stack([_largest_change(curve) for curve in parts["aleatoric"].curves.values()]).amax(0)
    return _leak(name, parts["aleatoric"].foreign[name].abs(), under_noise, "noise does not move the aleatoric part")


def _h6(shift: str, parts: Mapping[str, Evidence]) -> Case:
    epistemic = parts["epistemic"]
    wrong, rises = _largest_change(epistemic.curves[shift]), torch.stack(list(epistemic.foreign.values()))
    if epistemic.pooled:
        return _leak(shift, wrong, rises.mean(0), "foreign data does not raise the epistemic part")
    # Each resample has its own weakest set, so the interval allows for the doubt over which set that is.
    case = _leak(shift, wrong, rises.amin(0), "that set does not raise the epistemic part")
    return case | {"against": list(epistemic.foreign)[int(rises[:, 0].argmin())]}


def _h7(name: str, parts: Mapping[str, Evidence]) -> Case:
    change = parts["epistemic"].foreign[name]
    return _case(name, "Δ epistemic", change, interval(change)[0] > 0)


class Hypothesis(NamedTuple):
    claim: str
    thesis: str  # What the thesis found.
    parts: tuple[str, ...]
    noises: tuple[str, ...]  # The study must have run all of these.
    cases: str  # "noise" or "foreign": there is one case for each.
    needs_foreign: bool
    test: Callable[[str, Mapping[str, Evidence]], Case]
    passing: str
    failing: str


_RISES = "the aleatoric part rises steadily", "the aleatoric part does not rise steadily"
HYPOTHESES = {
    "H1": Hypothesis(
        "Accuracy falls with noise", "holds", ("accuracy",), NOISES, "noise", False, _h1,
        "accuracy falls steadily", "accuracy does not fall steadily",
    ),
    "H2": Hypothesis(
        "Lower accuracy, higher uncertainty", "partial", ("accuracy", "total"), NOISES, "noise", False, _h2,
        "total uncertainty rises as accuracy falls", "total uncertainty does not keep rising as accuracy falls",
    ),
    "H3": Hypothesis(
        "Aleatoric rises with pixel noise", "partial", ("aleatoric",), PIXEL_NOISES, "noise", False,
        _aleatoric_rises, *_RISES,
    ),
    "H4": Hypothesis(
        "Aleatoric rises with box size", "fails", ("aleatoric",), ("box",), "noise", False, _aleatoric_rises, *_RISES,
    ),
    "H5": Hypothesis(
        "Aleatoric ignores foreign data", "fails", ("aleatoric",), NOISES, "foreign", True, _h5,
        "the aleatoric part moves little, next to its answer to noise",
        "the aleatoric part moves too much, next to its answer to noise",
    ),
    "H6": Hypothesis(
        "Epistemic ignores noise", "partial", ("epistemic",), NOISES, "noise", True, _h6,
        "the epistemic part moves little, next to its rise on foreign data",
        "the epistemic part moves too much, next to any rise on foreign data",
    ),
    "H7": Hypothesis(
        "Epistemic rises on foreign data", "partial", ("epistemic",), (), "foreign", True, _h7,
        "the epistemic part is clearly above that of clean images",
        "the epistemic part is not clearly above that of clean images",
    ),
}  # fmt: skip
ON_FOREIGN = tuple(name for name, hypothesis in HYPOTHESES.items() if hypothesis.needs_foreign)
LEAKING = ("H5", "H6")


def judge(
    plan: Plan, records: Mapping[Condition, Mapping[str, Tensor]], sampling: str, measure: str, kind: str | None = None
) -> list[dict[str, Any]]:
    """The seven verdicts, from the records of the clean, noisy and foreign conditions.

    With a `kind`, only H5 to H7 are judged, and only on the "far" or the "near" sets.
    """
    verdicts = _judge(plan, records, sampling, measure, kind)
    for case in (case for verdict in verdicts for case in verdict["cases"]):
        del case["resampled"]
    return verdicts


def worst_leaks(
    plan: Plan, records: Mapping[Condition, Mapping[str, Tensor]], sampling: str, measure: str
) -> dict[str, Tensor]:
    """The largest leak [1+resamples] among the cases of H5, and that of H6. An undecided hypothesis has none."""
    return {
        verdict["hypothesis"]: torch.stack([case["resampled"] for case in verdict["cases"]]).amax(0)
        for verdict in _judge(plan, records, sampling, measure, None)
        if verdict["hypothesis"] in LEAKING and verdict["cases"]
    }


def _judge(
    plan: Plan, records: Mapping[Condition, Mapping[str, Tensor]], sampling: str, measure: str, kind: str | None
) -> list[dict[str, Any]]:
    sets = plan.kinds[kind] if kind else plan.foreign
    foreign = [name for name in sets if plan.counts[name] >= MIN_IMAGES]
    columns = {"accuracy": "accuracy"} | {part: f"{measure}_{part}" for part in ("aleatoric", "epistemic", "total")}
    clean = records[Condition(sampling, CLEAN)]
    parts = {
        part: _evidence(plan, records, sampling, column, [] if part == "accuracy" else foreign)
        for part, column in columns.items()
        if column in clean and not clean[column].isnan().any()
    }
    verdicts = []
    for name in ON_FOREIGN if kind else HYPOTHESES:
        hypothesis = HYPOTHESES[name]
        reason = _obstacle(plan, hypothesis, parts, foreign, kind)
        subjects = () if reason else hypothesis.noises if hypothesis.cases == "noise" else foreign
        cases = [hypothesis.test(subject, parts) for subject in subjects]
        passed = {case["passed"] for case in cases}
        verdict = "undecided" if reason else "partial" if len(passed) == 2 else "holds" if True in passed else "fails"
        left_out = [each for each in sets if hypothesis.needs_foreign and each not in foreign]
        sentence = reason or _sentence(plan, hypothesis, cases)
        if left_out and plan.images >= MIN_IMAGES:
            sentence += f" Left out, with under {MIN_IMAGES} images: {_listed(plan, left_out)}."
        verdicts.append(
            {"hypothesis": name, "verdict": verdict, "sentence": sentence, "cases": cases, "left_out": left_out}
        )
    return verdicts


def _obstacle(
    plan: Plan, hypothesis: Hypothesis, parts: Mapping[str, Evidence], foreign: list[str], kind: str | None
) -> str | None:
    if plan.images < MIN_IMAGES:
        return f"A verdict needs {MIN_IMAGES} images, and this study has {plan.images}."
    if "accuracy" in hypothesis.parts and "accuracy" not in parts:
        return "The data has no labels."
    if missing := [part for part in hypothesis.parts if part not in parts]:
        return f"The {missing[0]} uncertainty is not estimable from one draw."
    if missing := [noise for noise in hypothesis.noises if noise not in plan.levels]:
        return f"The study did not run {_listed(plan, missing)}."
    if hypothesis.needs_foreign and not foreign:
        return f"The study has no {kind or 'foreign'} set of {MIN_IMAGES} images."
    return None


def how_judged(plan: Plan) -> str:
    """Sentences on a study's rule, and on which of its foreign sets are far and which are near."""
    if plan.rule == POOLED:
        return EARLIER_RULE
    said = [f"{kind.title()}: {_listed(plan, names)}." for kind, names in plan.kinds.items()]
    if not plan.near:
        said.append("No set is near, which means of the same look as the data, so this is the easier test.")
    return " ".join([*said, "H6 is judged against the weakest foreign set."])


def case_title(plan: Plan, shift: str) -> str:
    return shift_title(shift) if shift in NOISES else plan.describe(shift)


def _listed(plan: Plan, shifts: list[str]) -> str:
    titles = ["the black box" if shift == "box" else case_title(plan, shift) for shift in shifts]
    return " and ".join(filter(None, [", ".join(titles[:-1]), titles[-1]]))


def _sentence(plan: Plan, hypothesis: Hypothesis, cases: list[Case]) -> str:
    passed, failed = ([case["shift"] for case in cases if case["passed"] is wanted] for wanted in (True, False))
    if not passed:
        return f"With {_listed(plan, failed)}, {hypothesis.failing}."
    return f"With {_listed(plan, passed)}, {hypothesis.passing}" + (
        f", but not with {_listed(plan, failed)}." if failed else "."
    )


def _evidence(
    plan: Plan, records: Mapping[Condition, Mapping[str, Tensor]], sampling: str, column: str, foreign: list[str]
) -> Evidence:
    def means(conditions: list[Condition]) -> Tensor:
        data = plan.data_of(conditions[0])
        values = torch.stack([records[condition][column] for condition in conditions]).double()
        return values @ multiplicities(plan.seed, data, plan.counts[data]) / plan.counts[data]

    clean = means([Condition(sampling, CLEAN)])[0]
    return Evidence(
        {noise: means(plan.curve(sampling, noise)) for noise in NOISES if noise in plan.levels},
        {name: means([Condition(sampling, name)])[0] - clean for name in foreign},
        plan.rule == POOLED,
    )


@lru_cache(maxsize=3)
def multiplicities(seed: int, data: str, count: int) -> Tensor:
    """How often each image is in each resample [N,1+resamples]. One data set's conditions share it: they are paired."""
    picks = torch.randint(count, (RESAMPLES, count), generator=stream(seed, f"bootstrap {data}"), dtype=torch.int32)
    times = torch.ones(1 + RESAMPLES, count, dtype=torch.float64)
    for row, resample in zip(times[1:], picks, strict=True):
        row.copy_(resample.bincount(minlength=count))
    return times.T
