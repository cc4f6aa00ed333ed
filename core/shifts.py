"""Shifts change images at a level. All levels of a shift share one random pattern."""

from itertools import count

import torch
from torch import Tensor

from .errors import DoubtscopeError, check_choice, check_range
from .seeds import per_image

SHIFTS = ("gaussian", "poisson", "box")
BOX_COLOURS = {"black": 0.0, "grey": 0.5, "white": 1.0}
MAX_SIGMA = 5


def shift(
    images: Tensor,
    name: str,
    level: float,
    seed: int = 0,
    *,
    start: int = 0,
    clip: bool = True,
    colour: str = "black",
    corner: tuple[int, int] | None = None,
) -> Tensor:
    """A shifted copy of images [N,C,H,W], or of one image [C,H,W].

    The level is σ for `gaussian` and `poisson`, and the side in pixels for `box`. An image's noise
    follows from its position; `start` is the first one's. A box lies at a random place in each
    image unless `corner` gives its (left, top).
    """
    check_choice("shift", name, SHIFTS)
    images = torch.as_tensor(images)
    if images.ndim not in (3, 4) or not images.is_floating_point():
        raise DoubtscopeError(f"Expected float images [N,C,H,W], not {images.dtype} {list(images.shape)}.")
    batch = images if images.ndim == 4 else images[None]
    positions = range(start, start + len(batch))
    if name == "box":
        return _box(batch, level, positions, seed, colour, corner).view_as(images)
    check_range("The noise level", level, 0, MAX_SIGMA)
    if level == 0:
        return images.clone()
    noise = per_image(Tensor.normal_, batch.shape[1:], positions, seed, name).mul_(level)
    if name == "poisson":
        uniforms = per_image(Tensor.uniform_, batch.shape[1:], positions, seed, "poisson counts")
        # One count already takes a pixel to 1, so clipping needs no more.
        noise = poisson_quantile(noise.abs_(), uniforms, most=1 if clip else None)
    shifted = images + noise.to(images).view_as(images)
    return shifted.clamp_(0, 1) if clip else shifted


def poisson_quantile(rate: Tensor, uniforms: Tensor, most: int | None = None) -> Tensor:
    """The inverse CDF, so that a count can only grow with its rate."""
    mass = (-rate.double()).exp_()
    left = uniforms - mass
    counts = torch.zeros_like(rate)
    for k in count(1):
        beyond = left > 0
        counts += beyond
        if k == most or not beyond.any():
            break
        mass *= rate.double() / k
        left -= mass
    return counts


def box_corners(side: int, size: tuple[int, int], positions: range, seed: int) -> Tensor:
    """Random (left, top) [N,2] of boxes that lie wholly inside images of size (width, height)."""
    return (per_image(Tensor.uniform_, (2,), positions, seed, "box") * (torch.tensor(size) - side + 1)).long()


def _box(
    images: Tensor, level: float, positions: range, seed: int, colour: str, corner: tuple[int, int] | None
) -> Tensor:
    height, width = images.shape[2:]
    check_choice("box colour", colour, BOX_COLOURS)
    side = int(level) if isinstance(level, float) and level.is_integer() else level
    check_range("The box's side", side, 0, min(height, width), whole=True)
    side = int(side)
    if corner is None:
        corners = box_corners(side, (width, height), positions, seed)
    else:
        check_range("The box's left edge", corner[0], 0, width - side, whole=True)
        check_range("The box's top edge", corner[1], 0, height - side, whole=True)
        corners = torch.tensor([corner])
    left, top = corners.to(images.device).T[..., None, None, None]
    x = torch.arange(width, device=images.device) - left
    y = torch.arange(height, device=images.device)[:, None] - top
    return images.masked_fill(((x >= 0) & (x < side)) & ((y >= 0) & (y < side)), BOX_COLOURS[colour])
