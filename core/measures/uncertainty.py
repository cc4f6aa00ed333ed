"""Splitting probabilities [T,N,K] into aleatoric and epistemic uncertainty."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from ..runtime.errors import DoubtscopeError, check_choice


class Uncertainty(NamedTuple):
    """Each part is float64 [N]. NaN means "not estimable": one draw shows no spread."""

    aleatoric: Tensor
    epistemic: Tensor
    total: Tensor


PARTS = Uncertainty._fields

Measure = Callable[[Tensor], tuple[Tensor, Tensor]]


def _spread(p: Tensor, axis: int) -> Tensor:
    """The variance that divides by the count; several times faster than `var` on a short axis."""
    return (p - p.mean(axis, keepdim=True)).square().mean(axis)


def _variance(p: Tensor) -> tuple[Tensor, Tensor]:
    """The law of total variance for the one-hot label."""
    return (p * (1 - p)).mean(0), _spread(p, 0)


def _entropy(p: Tensor) -> tuple[Tensor, Tensor]:
    """Expected entropy and mutual information, in nats."""
    expected = torch.special.entr(p).mean(0)
    return expected, torch.special.entr(p.mean(0)) - expected


def _summed(terms: Measure, p: Tensor) -> tuple[Tensor, Tensor]:
    aleatoric, epistemic = terms(p)
    return aleatoric.sum(1), epistemic.sum(1)


def _thesis(p: Tensor) -> tuple[Tensor, Tensor]:
    """Elshamouty's Figure 2.7 read literally. For reproduction only: see docs/methods.md."""
    return _spread(p, 0).mean(1), _spread(p.mean(0), 1)


BY_CLASS: dict[str, Measure] = {"variance": _variance, "entropy": _entropy}  # These give each class's term, [N,K].
MEASURES: dict[str, Measure] = {name: partial(_summed, terms) for name, terms in BY_CLASS.items()} | {"thesis": _thesis}


def in_float64(probs: Tensor) -> Tensor:
    """Renormalising restores the digits of a top probability that float32 rounded to 1."""
    p = (probs.cpu() if probs.is_mps else probs).double()  # MPS has no float64.
    return p / p.sum(-1, keepdim=True)


def decompose(probs: Tensor, measure: str = "variance") -> Uncertainty:
    """Split the uncertainty of probabilities [T,N,K], on their device."""
    check_choice("measure", measure, MEASURES)
    probs = torch.as_tensor(probs)
    if probs.ndim != 3 or not len(probs):
        raise DoubtscopeError(f"Expected probabilities [draws, images, classes], not {list(probs.shape)}.")
    if not ((probs >= 0).all() & ((probs.sum(2) - 1).abs() < 0.02).all()):
        raise DoubtscopeError("Probabilities must be non-negative and sum to 1 over classes. Are these logits?")
    aleatoric, epistemic = (part.clamp_min(0) for part in MEASURES[measure](in_float64(probs)))
    if len(probs) > 1:
        return Uncertainty(aleatoric, epistemic, aleatoric + epistemic)
    unknown = torch.full_like(epistemic, torch.nan)
    if measure == "thesis":  # There the spread over draws is the part called aleatoric.
        return Uncertainty(unknown, unknown, unknown)
    return Uncertainty(aleatoric, unknown, aleatoric)


def percentiles(probs: Tensor) -> dict[str, dict[str, list[float]]]:
    """For each measure and part, percentiles 0 to 100 over the images; none for a part that is not estimable."""
    levels = torch.linspace(0, 1, 101, dtype=torch.float64)
    return {
        measure: {
            part: [] if values.isnan().any() else values.quantile(levels).tolist()
            for part, values in decompose(probs.cpu(), measure)._asdict().items()
        }
        for measure in MEASURES
    }
