"""Damaged copies of a user's images, which teach a method what a bad picture of a known class looks like."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..data.shifts import NOISES, SHIFTS
from ..data.shifts.applying import BOX_COLOURS, levels_for, shift
from ..runtime.seeds import MAX_SEED, stream

COLOURS = ("black", *BOX_COLOURS)  # Half of the boxes are black.


class Copy(NamedTuple):
    image: Tensor  # [C,H,W]
    shift: int  # The shift's place among those that were offered.
    severity: float  # From 0 for a clean image to 1 for the last level of a study.


def damaged_copies(image: Tensor, count: int, shifts: Sequence[str], seed: int) -> list[Copy]:
    """Copies of one image [C,H,W], each under one of the `shifts`. The thesis's noises are twice as likely as others.

    The copies follow from the image's own pixels. So they stay the same, and their stored features still serve, when
    other images are added or another shift is taken away.
    """
    digest = hashlib.sha256(image.contiguous().numpy().data).hexdigest()
    return [_copy(image, shifts, seed, f"copy {number} of {digest}") for number in range(count)]


def _copy(image: Tensor, shifts: Sequence[str], seed: int, purpose: str) -> Copy:
    def uniforms(count: int, name: str = "") -> list[float]:
        return torch.rand(count, generator=stream(seed, purpose + name), dtype=torch.float64).tolist()

    lots = [uniforms(1, name)[0] ** (0.5 if name in NOISES else 1) for name in shifts]
    name = shifts[place := lots.index(max(lots))]
    severity, *others = uniforms(5)
    return Copy(_damaged(image, name, severity, *others), place, severity)


def damaged_batch(images: Tensor, name: str, severity: float, generator: torch.Generator) -> Tensor:
    """Images [N,C,H,W] under one shift at one severity, in a random direction and colour."""
    return _damaged(images, name, severity, *torch.rand(4, generator=generator, dtype=torch.float64).tolist())


def _damaged(
    images: Tensor, name: str, severity: float, colour: float, pattern: float, mirror: float, turn: float
) -> Tensor:
    """One image or a batch. All that follows the name is a number in 0..1."""
    levels = levels_for(name, min(images.shape[-2:]))
    level = float(np.interp(severity, np.linspace(0, 1, len(levels)), levels))
    level = int(np.ceil(level)) if SHIFTS[name].whole else level

    # Rotation and translation have one direction each. Shifting a mirrored or a transposed image gives the others.
    axes, pair = [-1] if mirror < 0.5 else [], (-2, -1) if turn < 0.5 else (-1, -1)
    turned = images.transpose(*pair).flip(axes)
    copy = shift(turned, name, level, int(pattern * MAX_SEED), colour=COLOURS[int(colour * len(COLOURS))])
    return copy.flip(axes).transpose(*pair)
