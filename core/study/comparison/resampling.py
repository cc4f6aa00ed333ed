"""The metrics of `measures.metrics`, for many bootstrap resamples at once.

`times` [R,N] says how often each of N images is in each of R resamples. Each function gives [R].
"""

import torch
from torch import Tensor

from ...measures import metrics
from ...runtime.seeds import stream
from ..verdicts import RESAMPLES

BLOCK = 100  # So many resamples are in memory at a time.
BLOCKS = range(1 + RESAMPLES // BLOCK)


def times_drawn(seed: int, name: str, count: int, block: int) -> Tensor:
    """A block of resamples of the set with this name. Block 0 is the set itself."""
    if not block:
        return torch.ones(1, count, dtype=torch.float64)
    picks = torch.randint(count, (BLOCK, count), generator=stream(seed, f"comparison {name} {block}"))
    return torch.zeros(BLOCK, count, dtype=torch.float64).scatter_add_(1, picks, torch.ones(picks.shape).double())


def mean(values: Tensor, times: Tensor) -> Tensor:
    return times @ values.double() / times.sum(1)


def ece(confidence: Tensor, right: Tensor, times: Tensor) -> Tensor:
    gaps = torch.nn.functional.one_hot(metrics.bins_of(confidence), metrics.BINS) * (right - confidence)[:, None]
    return (times @ gaps.double()).abs().sum(1) / times.sum(1)


def aurc(uncertainty: Tensor, right: Tensor, times: Tensor) -> Tensor:
    """The mean over every order of tied images, so that a coarse score gains nothing from the order of the data.

    A group of w tied draws adds w points to the curve, and harmonic numbers give their sum.
    """
    values, group = uncertainty.unique(return_inverse=True)
    zeros = times.new_zeros(len(times), len(values))
    sizes, wrong = (zeros.index_add(1, group, each) for each in (times, times * (1 - right.double())))
    kept, errors, rate = sizes.cumsum(1), wrong.cumsum(1), wrong / sizes.clamp_min(1)
    harmonic = torch.cat([times.new_zeros(1), (1 / torch.arange(1, len(right) + 1).double()).cumsum(0)])
    steps = harmonic[kept.long()] - harmonic[(kept - sizes).long()]
    return (wrong + (errors - rate * kept) * steps).sum(1) / len(right)


def auroc(negatives: Tensor, negative_times: Tensor, positives: Tensor, positive_times: Tensor) -> Tensor:
    """It is NaN for a resample that lacks one of the two kinds."""
    ordered, order = negatives.sort()
    below = torch.nn.functional.pad(negative_times[:, order].cumsum(1), (1, 0))
    first, last = (torch.searchsorted(ordered, positives.contiguous(), right=side) for side in (False, True))
    wins = ((below[:, first] + below[:, last]) * positive_times).sum(1) / 2
    return wins / (negative_times.sum(1) * positive_times.sum(1))
