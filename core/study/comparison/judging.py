"""From each method's runs to the figures of a comparison.

All methods meet the same resamples of the images, so the interval of a difference between two of them is paired.
As in a study's verdicts, a figure is a vector: entry 0 is the figure itself, and the rest are its resamples.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial

import torch
from torch import Tensor

from ...measures import metrics
from ...runtime.errors import DoubtscopeError
from ...runtime.seeds import stream
from ..decision import large_enough
from ..plan import CLEAN, Record, joined
from ..summary import at_coverages
from ..verdicts import RESAMPLES, interval
from . import resampling
from .columns import COLUMNS, foreign_column
from .result import Comparison, Figure, Settings
from .runs import Run, ranking

ROUNDING = 1e-6  # A smaller gap comes from float32, even if every resample agrees on its sign.

Times = Callable[[str, int], Tensor]  # A block of resamples of a set, from its name and its length.


def judge_runs(
    runs: Mapping[str, Sequence[Run]],
    settings: Settings,
    failures: Mapping[str, str] | None = None,
    notes: Sequence[str] = (),
) -> Comparison:
    """Compare the methods, each of which has a run for each seed. If all have failed, their lines are the error."""
    if not runs:
        raise DoubtscopeError(" ".join((failures or {}).values()) or "There is no method to compare.")
    every = [run for each in runs.values() for run in each]
    blocks: dict[Run, list[Record]] = {run: [] for run in every}
    for block in resampling.BLOCKS:
        times = cache(partial(resampling.times_drawn, settings.seeds[0], block=block))
        for run, found in blocks.items():
            found.append(dict(_figures(run, settings.measure, times)))
    measured = {run: joined(found) | dict(run.leaks) | _plain(run) for run, found in blocks.items()}
    figures: list[Figure] = []
    for column in COLUMNS:
        having = {name: each for name, each in runs.items() if all(column in measured[run] for run in each)}
        stacks = {name: torch.stack([measured[run][column] for run in each]) for name, each in having.items()}
        figures += _column(column, stacks, settings.seeds[0])
    return Comparison(
        figures,
        {name: each[0].ranked_by(settings.measure) for name, each in runs.items()},
        {name: [dict(run.verdicts) for run in each] for name, each in runs.items()},
        settings,
        dict(failures or {}),
        [*notes, *_too_small(settings)],
        {name: [run.study for run in each if run.study] for name, each in runs.items()},
        {name: _curves(each, settings.measure) for name, each in runs.items() if "accuracy" in each[0].clean},
    )


def _too_small(settings: Settings) -> Iterator[str]:
    """A note for each foreign set that the settings list, but that no figure counts."""
    for sets in (settings.near, settings.far):
        counted = large_enough([torch.empty(count) for count in sets.values()])
        for place, (title, count) in enumerate(sets.items()):
            if place not in counted:
                yield f"{title} is in no figure, as its {count:,} images could be the weakest set by chance alone."


def _curves(runs: Sequence[Run], measure: str) -> dict[str, list]:
    """The risk at each of a study's coverages as a mean over the seeds, and the reliability of all seeds together."""
    ranked = [(ranking(run.clean, run.ranked_by(measure)["mistakes"], measure), run.clean["accuracy"]) for run in runs]
    risks = torch.stack([metrics.expected_risks(*each) for each in ranked])
    confidence, right = (torch.cat([run.clean[name] for run in runs]) for name in ("confidence", "accuracy"))
    return {"risks": at_coverages(risks.mean(0)), "reliability": metrics.reliability(confidence, right).tolist()}


def _figures(run: Run, measure: str, times: Times) -> Iterator[tuple[str, Tensor]]:
    """The figures that come from the images' own numbers, for one block of resamples."""

    def own(records: Sequence[Record]) -> Tensor:
        return torch.cat([times(CLEAN, len(each["confidence"])) for each in records], dim=1)

    clean, drawn, by = run.clean, own([run.clean]), run.ranked_by(measure)
    if "accuracy" in clean:
        right, doubt = clean["accuracy"], ranking(clean, by["mistakes"], measure)
        yield "accuracy", resampling.mean(right, drawn)
        yield "nll", resampling.mean(clean["nll"], drawn)
        yield "ece", resampling.ece(clean["confidence"], right, drawn)
        yield "aurc", resampling.aurc(doubt, right, drawn)
        if 0 < right.mean() < 1:
            yield "auroc_mistakes", resampling.auroc(doubt, drawn * right, doubt, drawn * (1 - right))
    if run.noisy and all("accuracy" in each for each in run.noisy):
        yield "accuracy_noisy", resampling.mean(torch.cat([each["accuracy"] for each in run.noisy]), own(run.noisy))
    for against, records in (("clean", [clean]), ("noisy", run.noisy)):
        for kind, sets in (("near", run.near), ("far", run.far)):
            if records and sets:
                familiar = torch.cat([ranking(each, by["foreign"], measure) for each in records]), own(records)
                names, odd = list(sets), [ranking(each, by["foreign"], measure) for each in sets.values()]
                aurocs = [
                    resampling.auroc(*familiar, values, times(f"{kind} {names[place]}", len(values)))
                    for place, values in large_enough(odd).items()
                ]
                # Each resample has its own weakest set, so the interval allows for the doubt over which set that is.
                yield foreign_column(kind, against), torch.stack(aurocs).amin(0)


def _plain(run: Run) -> Record:
    """The figures that have no resamples."""
    verdicts = list(run.verdicts.values())
    values = {"holds": verdicts.count("holds") if {*verdicts} - {"undecided"} else None}
    every = values | {"milliseconds": run.milliseconds}
    return {name: torch.tensor([value], dtype=torch.float64) for name, value in every.items() if value is not None}


def _column(column: str, stacks: Mapping[str, Tensor], seed: int) -> Iterator[Figure]:
    """Set each method's figures [seeds,1+resamples] against the best method's."""
    means = {name: _over_seeds(stack, seed) for name, stack in stacks.items()}
    best = max(means.values(), key=lambda values: COLUMNS[column].direction * float(values[0]), default=torch.empty(0))
    for name, values in means.items():
        spread = float(stacks[name][:, 0].std()) if len(stacks[name]) > 1 else math.nan
        if len(values) == 1:
            yield Figure(name, column, float(values[0]), spread)
            continue
        gaps = torch.where(values.isclose(best, 0, ROUNDING), 0, values - best)  # Two infinite leaks are equal too.
        (low, high), (gap_low, gap_high) = interval(values), interval(gaps)
        is_tied = math.isfinite(best[0]) and (not gaps[0] or gap_low <= 0 <= gap_high)
        yield Figure(name, column, float(values[0]), spread, low, high, float(gaps[0]), gap_low, gap_high, is_tied)


def _over_seeds(stack: Tensor, seed: int) -> Tensor:
    """The mean over the seeds. A resample draws the seeds again too, so that one lucky seed wins nothing."""
    picks = torch.randint(len(stack), (len(stack), 1 + RESAMPLES), generator=stream(seed, "comparison seeds"))
    picks[:, 0] = torch.arange(len(stack))
    return stack.gather(0, picks[:, : stack.shape[1]]).mean(0)
