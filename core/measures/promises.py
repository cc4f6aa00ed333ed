"""The statistics behind a guard's two promises. They hold for any model, on images drawn like those that set them.

Risk follows Angelopoulos et al., "Learn then Test", and coverage is that of split conformal prediction.
"""

import math
from fractions import Fraction
from typing import NamedTuple

import torch
from scipy.special import betaincinv
from torch import Tensor

CONFIDENCE = 0.95
STEPS = 50  # So many limits are candidates. Each is a further chance for the test to end early.
MARGIN = 1e-3  # Limits stay this share away from the values that set them, so that rounding decides nothing.


class Tally(NamedTuple):
    """How many images each of some limits accepts, and how many of those are wrong."""

    accepted: Tensor
    wrong: Tensor


def tally(scores: Tensor, wrong: Tensor, limits: Tensor) -> Tally:
    """Count the scores [N] that are at most each limit. Equal scores are accepted or refused together."""
    accepted = (scores <= limits[:, None]).double()
    return Tally(accepted.sum(1), accepted @ wrong.double())


def upper_bound(accepted: Tensor, wrong: Tensor) -> Tensor:
    """Clopper and Pearson's exact upper bound of an error rate, at 95% confidence. Without a right answer it is 1."""
    bounds = betaincinv((wrong + 1).double().numpy(), (accepted - wrong).double().numpy(), CONFIDENCE)
    return torch.where(accepted > wrong, torch.as_tensor(bounds), 1.0)


def fewest_accepted(risk: float) -> int:
    """How many images must be accepted, none of them wrongly, before the bound comes down to `risk`."""
    return math.ceil(math.log(1 - CONFIDENCE) / math.log(1 - risk))


def expected_mistakes(wrong: Tensor, doubt: Tensor) -> Tensor:
    """A smoothed `wrong` [N], for choices that a few images with one or two mistakes must make.

    Half of it is `doubt`, the model's own chance of each mistake, scaled to the number of mistakes that it made.
    """
    return ((wrong + doubt * (wrong.sum() + 1) / (doubt.sum() + 1)) / 2).clamp_max(1)


def limits_to_test(scores: Tensor, mistakes: Tensor, others: int) -> Tensor:
    """Rising limits for a test on `others` further images. These scores [N] choose them, and take no part in it.

    The test ends at its first failure, and a limit that accepts few images fails for want of them. So the limits start
    where the lowest bound is expected.
    """
    finite = scores[scores.isfinite()]
    if not len(finite):
        return finite
    levels = torch.arange(1, STEPS + 1, dtype=scores.dtype) / STEPS
    limits = (finite.quantile(levels) * (1 + MARGIN)).unique()
    accepted, wrong = tally(scores, mistakes, limits)
    scale = others / len(scores)
    bounds = upper_bound(scale * accepted, scale * (wrong + 0.25))  # No mistake among a few does not mean none.
    return limits[int(bounds.argmin()) :]


def passed(bounds: Tensor, risk: float) -> int:
    """How many of the bounds, in their order, are at most `risk` before the first that is not.

    A limit with a higher risk is only reached by passing the first such limit, and the chance of that is 5% at most.
    """
    return int((bounds <= risk).cumprod(0).sum())


def fewest_for_sets(coverage: float) -> int:
    share = Fraction(str(coverage))
    return math.ceil(share / (1 - share))


def conformal_floor(conformity: Tensor, coverage: float) -> float:
    """The ⌈(n + 1)·coverage⌉-th highest of n values. A further value is at least that, with a chance of `coverage`."""
    rank = math.ceil((len(conformity) + 1) * Fraction(str(coverage)))  # In floats, 100 × 0.55 is above 55.
    return float(conformity.sort(descending=True).values[rank - 1]) if rank <= len(conformity) else 0.0
