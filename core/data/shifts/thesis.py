"""The three noises of Elshamouty's thesis, which the verdicts judge."""

from itertools import count

import torch
from torch import Tensor

from ...runtime.errors import check_range
from ...runtime.seeds import per_image
from .applying import BOX_COLOURS, Shift, ShiftOptions, even_steps, whole_pixels


def _add(images: Tensor, noise: Tensor, clip: bool) -> Tensor:
    noisy = noise.to(images).add_(images)
    return noisy.clamp_(0, 1) if clip else noisy


def _gaussian(images: Tensor, sigma: float, options: ShiftOptions) -> Tensor:
    return _add(images, options.pattern(Tensor.normal_, images.shape[1:], "gaussian").mul_(sigma), options.clip)


def _poisson(images: Tensor, sigma: float, options: ShiftOptions) -> Tensor:
    rates = options.pattern(Tensor.normal_, images.shape[1:], "poisson rates").abs_().mul_(sigma)
    uniforms = options.pattern(Tensor.uniform_, images.shape[1:], "poisson counts")
    # One count already takes a pixel to 1, so clipping needs no more.
    return _add(images, poisson_quantile(rates, uniforms, most=1 if options.clip else None), options.clip)


def poisson_quantile(rates: Tensor, uniforms: Tensor, most: int | None = None) -> Tensor:
    """Draw Poisson counts by the inverse CDF, so that a count can only grow with its rate."""
    mass = (-rates.double()).exp_()
    left = uniforms - mass
    counts = torch.zeros_like(rates)
    for k in count(1):
        beyond = left > 0
        counts += beyond
        if k == most or not beyond.any():
            break
        mass.mul_(rates).div_(k)
        left -= mass
    return counts


def box_corners(side: int, size: tuple[int, int], positions: range, seed: int) -> Tensor:
    """Random (left, top) [N,2] of boxes that lie wholly inside images of size (width, height)."""
    return (per_image(Tensor.uniform_, (2,), positions, seed, "box") * (torch.tensor(size) - side + 1)).long()


def _box(images: Tensor, level: float, options: ShiftOptions) -> Tensor:
    side, (height, width) = whole_pixels(level), images.shape[2:]
    if options.corner is None:
        corners = box_corners(side, (width, height), options.positions, options.seed)
    else:
        check_range("The box's left edge", options.corner[0], 0, width - side, whole=True)
        check_range("The box's top edge", options.corner[1], 0, height - side, whole=True)
        corners = torch.tensor([options.corner])
    left, top = corners.to(images.device).T[..., None, None, None]
    x = torch.arange(width, device=images.device) - left
    y = torch.arange(height, device=images.device)[:, None] - top
    return images.masked_fill(((x >= 0) & (x < side)) & ((y >= 0) & (y < side)), BOX_COLOURS[options.colour])


GAUSSIAN = Shift("Gaussian noise", "σ", even_steps(1, 20), 5, _gaussian)
POISSON = Shift("Poisson noise", "σ", even_steps(1, 20), 5, _poisson)
BOX = Shift("Box", "side in pixels", (0, *range(10, 32, 3)), None, _box, whole=True)
