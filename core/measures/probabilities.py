"""The one check of probabilities that come from outside: from a user's function, or from a file."""

from typing import Any

import torch
from torch import Tensor

from ..runtime.errors import DoubtscopeError
from ..runtime.functions import as_numbers

ROUNDING = 0.005  # How far a row's sum may lie from 1. Rounding to bfloat16 moves it by at most 0.004.


def checked_probabilities(
    given: Any, name: str, images: int | None = None, like: tuple[int, int] | None = None, first: int = 0
) -> Tensor:
    """Probabilities [T,N,K] on the CPU, from any array [T,N,K] or [N,K]. They are float32, unless they were float64.

    `name` opens every message. `images` is the N that is expected, and `like` is the (T, K) of its earlier answers.
    For a chunk of a larger array, `first` is the position of the chunk's first image.
    """
    probs = as_numbers(given, name)
    shape = list(probs.shape)
    if like and images == 1 and shape == [side for side in like if side > 1]:  # The one image's axis was squeezed.
        probs = probs.reshape(like[0], 1, like[1])
    probs = probs[None] if probs.ndim == 2 else probs
    if probs.ndim != 3 or not len(probs) or probs.shape[2] < 2:
        raise DoubtscopeError(
            f"{name} gives shape {shape}, not probabilities [draws, images, classes] or [images, classes] "
            "of two or more classes."
        )
    if images is not None and probs.shape[1] != images:
        advice = " The draws must come first: [draws, images, classes]." if len(probs) == images else ""
        raise DoubtscopeError(f"{name} gives {probs.shape[1]:,} rows, in shape {shape}, for {images:,} images.{advice}")
    for what, before, now in zip(("draws", "classes"), like or (), probs.shape[::2], strict=False):
        if before != now:
            raise DoubtscopeError(f"{name} changes its number of {what} from {before:,} to {now:,}.")
    _check_rows(probs, name, first)
    return probs


def _check_rows(probs: Tensor, name: str, first: int) -> None:
    sums, lowest = probs.sum(2), probs.amin(2)
    is_bad = ~(((sums - 1).abs() <= ROUNDING) & (lowest >= 0))
    if not is_bad.any():
        return
    image, draw = is_bad.T.nonzero()[0].tolist()
    row, where = probs[draw, image], f"for image {first + image:,}"
    if (row <= 0).all() and (row.exp().sum() - 1).abs() <= 10 * ROUNDING:
        raise DoubtscopeError(f"{name} gives what look like log-probabilities {where}. Apply exp to them.")
    if not torch.isfinite(row).all():
        raise DoubtscopeError(f"{name} gives {'NaN' if row.isnan().any() else 'an infinite value'} {where}.")
    total, hint = float(row.sum()), "If they are logits, apply a softmax over the classes."
    if abs(total - 1) <= ROUNDING:
        raise DoubtscopeError(f"{name} gives a negative probability, {float(row.min()):.3g}, {where}. {hint}")
    if row.min() < 0:
        hint = "Some are negative, so they look like logits: apply a softmax over the classes."
    raise DoubtscopeError(f"{name} gives probabilities that sum to {total:.4g}, not to 1, {where}. {hint}")
