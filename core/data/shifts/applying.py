"""What a shift is, and the one call that applies any of them. Level 0 is clean."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from ...runtime.errors import DoubtscopeError, check_choice, check_range
from ...runtime.seeds import per_image
from ..pixels import check_pixels
from . import SHIFTS

BOX_COLOURS = {"black": 0.0, "grey": 0.5, "white": 1.0}


@dataclass(frozen=True)
class ShiftOptions:
    """What `shift` was told, with the positions of the images."""

    positions: range
    seed: int
    clip: bool
    colour: str
    corner: tuple[int, int] | None
    partners: Tensor | None

    def pattern(self, fill: Callable[..., Tensor], shape: tuple[int, ...], purpose: str) -> Tensor:
        """Random values [N,*shape] that are the same at every level."""
        return per_image(fill, shape, self.positions, self.seed, purpose)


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
    partners: Tensor | None = None,
) -> Tensor:
    """Give a noisy or otherwise changed copy of `images` [N,C,H,W] in 0..1, or of one image [C,H,W].

    `name` is "gaussian", "poisson", "box", "rotation", "translation", "blur", "contrast", "salt-and-pepper", "jpeg" or
    "blend". A `level` of 0 changes nothing, and docs/methods.md gives the unit of each shift's level.

    - An image's noise follows from the `seed` and its position, and `start` is the first image's position.
    - `clip` keeps noisy pixels within 0..1.
    - A box's `colour` is "black", "grey" or "white". It lies at a random place in each image, unless `corner` gives its
      (left, top).
    - A blend mixes in the images `partners`, or else the next image of the batch.
    """
    check_choice("shift", name, SHIFTS)
    images = torch.as_tensor(images)
    if images.ndim not in (3, 4):
        raise DoubtscopeError(f"Expected images [N,C,H,W], not {list(images.shape)}.")
    check_pixels(images)
    level = level.item() if isinstance(level, Tensor) and level.numel() == 1 else level
    check_choice("box colour", colour, BOX_COLOURS)
    check_range(f"The {name} level", level, 0, SHIFTS[name].limit or min(images.shape[-2:]))
    batch = images if images.ndim == 4 else images[None]
    if level == 0 or not len(batch):
        return images.clone()
    options = ShiftOptions(range(start, start + len(batch)), seed, clip, colour, corner, partners)
    return SHIFTS[name].apply(batch, level, options).to(images).reshape(images.shape)


def whole_pixels(level: float) -> int:
    if level != int(level):
        raise DoubtscopeError(f"This shift's level is a whole number of pixels, not {level}.")
    return int(level)


@dataclass(frozen=True)
class Shift:
    """A way to change images. `apply(images, level, options)` gets a batch [N,C,H,W] and a level above 0."""

    title: str
    unit: str
    levels: tuple[float, ...]  # What a study tries, from clean to severe.
    limit: float | None  # The highest level allowed. None is the image's side.
    apply: Callable[[Tensor, float, ShiftOptions], Tensor]
    whole: bool = False  # Whether its levels must be whole numbers of pixels.


def levels_for(name: str, side: int) -> tuple[float, ...]:
    """A study's levels for images whose shorter side is `side`. Those in pixels are listed for 32, and scale."""
    if SHIFTS[name].limit:
        return SHIFTS[name].levels
    decimals = 0 if SHIFTS[name].whole else 2
    scaled = (type(level)(round(level * side / 32, decimals)) for level in SHIFTS[name].levels)
    return tuple(dict.fromkeys(scaled))


def even_steps(last: float, steps: int) -> tuple[float, ...]:
    return tuple(round(last * step / steps, 6) for step in range(steps + 1))
