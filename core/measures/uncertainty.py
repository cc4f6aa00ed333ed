"""Splitting probabilities [T,N,K] into aleatoric and epistemic uncertainty."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ..runtime.errors import DoubtscopeError, check_choice
from ..runtime.showing import brief
from . import MEASURES


class Uncertainty(NamedTuple):
    """Each part is float64 [N]. NaN means "not estimable": one draw shows no spread."""

    aleatoric: Tensor
    epistemic: Tensor
    total: Tensor

    def __repr__(self) -> str:
        means = (f"mean {part} {values.mean().item():.3g}" for part, values in self._asdict().items())
        return brief("Uncertainty", f"{self.total.numel():,} images", *means)


PARTS = Uncertainty._fields


@dataclass(frozen=True)
class Measure:
    """A way to split uncertainty. `terms` turns probabilities [T,N,K] into the aleatoric and the epistemic part.

    Each part is [N], or [N,K] for a measure that is a sum `by_class`.
    """

    terms: Callable[[Tensor], tuple[Tensor, Tensor]]
    highest: Callable[[int], float]  # The most that a part can be for so many classes.
    by_class: bool = False
    swapped: bool = False  # Whether it calls the spread over draws aleatoric, as the thesis does.

    def __call__(self, probs: Tensor) -> tuple[Tensor, Tensor]:
        aleatoric, epistemic = self.terms(probs)
        return (aleatoric.sum(1), epistemic.sum(1)) if self.by_class else (aleatoric, epistemic)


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


def _thesis(p: Tensor) -> tuple[Tensor, Tensor]:
    """Elshamouty's Figure 2.7 read literally. For reproduction only: see docs/methods.md."""
    return _spread(p, 0).mean(1), _spread(p.mean(0), 1)


VARIANCE = Measure(_variance, lambda classes: 1 - 1 / classes, by_class=True)
ENTROPY = Measure(_entropy, math.log, by_class=True)
THESIS = Measure(_thesis, lambda classes: (1 - 1 / classes) / classes, swapped=True)


def in_float64(probs: Tensor) -> Tensor:
    """Renormalising restores the digits of a top probability that float32 rounded to 1."""
    p = (probs.cpu() if probs.is_mps else probs).double()  # MPS has no float64.
    return p / p.sum(-1, keepdim=True)


def decompose(probs: Tensor, measure: str = "variance") -> Uncertainty:
    """Split the uncertainty of the probabilities `probs` [T,N,K] into `.aleatoric`, `.epistemic` and `.total`.

    Each is float64 [N], on the probabilities' device, or on the CPU if that is Apple's GPU. `measure` is "variance",
    "entropy" or "thesis", and docs/methods.md gives their formulas. One draw shows no spread, so a part that needs the
    spread is then NaN.
    """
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
    if MEASURES[measure].swapped:
        return Uncertainty(unknown, unknown, unknown)
    return Uncertainty(aleatoric, unknown, aleatoric)
