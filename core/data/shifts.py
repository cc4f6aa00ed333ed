"""Shifts change images at a level. Level 0 is clean, and all levels share one random pattern."""

import io
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import count

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from ..runtime.errors import DoubtscopeError, check_choice, check_range
from ..runtime.seeds import per_image
from .pixels import check_pixels

PIXEL_NOISES = ("gaussian", "poisson")
NOISES = (*PIXEL_NOISES, "box")  # The shifts that the thesis used, and that verdicts judge.
BOX_COLOURS = {"black": 0.0, "grey": 0.5, "white": 1.0}


@dataclass(frozen=True)
class _Options:
    positions: range
    seed: int
    clip: bool
    colour: str
    corner: tuple[int, int] | None
    partners: Tensor | None

    def pattern(self, fill: Callable[..., Tensor], shape: tuple[int, ...], purpose: str) -> Tensor:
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
    """A shifted copy of images [N,C,H,W], or of one image [C,H,W]. `SHIFTS` gives each level's unit.

    An image's noise follows from its position; `start` is the first one's. A box lies at a random
    place in each image unless `corner` gives its (left, top). A blend mixes in `partners`, or else
    the next image of the batch.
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
    options = _Options(range(start, start + len(batch)), seed, clip, colour, corner, partners)
    return SHIFTS[name].apply(batch, level, options).to(images).reshape(images.shape)


def _add(images: Tensor, noise: Tensor, clip: bool) -> Tensor:
    noisy = noise.to(images).add_(images)
    return noisy.clamp_(0, 1) if clip else noisy


def _gaussian(images: Tensor, sigma: float, options: _Options) -> Tensor:
    return _add(images, options.pattern(Tensor.normal_, images.shape[1:], "gaussian").mul_(sigma), options.clip)


def _poisson(images: Tensor, sigma: float, options: _Options) -> Tensor:
    rates = options.pattern(Tensor.normal_, images.shape[1:], "poisson rates").abs_().mul_(sigma)
    uniforms = options.pattern(Tensor.uniform_, images.shape[1:], "poisson counts")
    # One count already takes a pixel to 1, so clipping needs no more.
    return _add(images, poisson_quantile(rates, uniforms, most=1 if options.clip else None), options.clip)


def poisson_quantile(rates: Tensor, uniforms: Tensor, most: int | None = None) -> Tensor:
    """The inverse CDF, so that a count can only grow with its rate."""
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


def _whole_pixels(level: float) -> int:
    if level != int(level):
        raise DoubtscopeError(f"This shift's level is a whole number of pixels, not {level}.")
    return int(level)


def _box(images: Tensor, level: float, options: _Options) -> Tensor:
    side, (height, width) = _whole_pixels(level), images.shape[2:]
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


def _rotation(images: Tensor, degrees: float, options: _Options) -> Tensor:
    """Anticlockwise about the centre, on black."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    aspect = images.shape[3] / images.shape[2]
    matrix = images.new_tensor([[[cos, -sin / aspect, 0], [sin * aspect, cos, 0]]])
    grid = F.affine_grid(matrix, [1, *images.shape[1:]], align_corners=False)
    return F.grid_sample(images, grid.expand(len(images), -1, -1, -1), align_corners=False)


def _translation(images: Tensor, pixels: float, options: _Options) -> Tensor:
    """To the right, on black."""
    return F.pad(images, (_whole_pixels(pixels), 0))[..., : images.shape[3]].contiguous()


def _blur(images: Tensor, sigma: float, options: _Options) -> Tensor:
    rows, columns = (_blur_matrix(length, sigma).to(images) for length in images.shape[2:])
    return (rows @ images @ columns.T).clamp_(images.min(), images.max())


@lru_cache(maxsize=16)
def _blur_matrix(length: int, sigma: float) -> Tensor:
    """A Gaussian cut off at 4σ, with the edges mirrored."""
    offsets = torch.arange(-int(4 * sigma + 0.5), int(4 * sigma + 0.5) + 1)
    kernel = (-0.5 * (offsets.double() / sigma).square()).softmax(0).expand(length, -1)
    places = (torch.arange(length)[:, None] + offsets) % (2 * length)
    return kernel.new_zeros(length, length).scatter_add_(1, torch.minimum(places, 2 * length - 1 - places), kernel)


def _contrast(images: Tensor, share: float, options: _Options) -> Tensor:
    return images.lerp(images.mean((1, 2, 3), keepdim=True), share)


def _salt_and_pepper(images: Tensor, share: float, options: _Options) -> Tensor:
    uniforms = options.pattern(Tensor.uniform_, (1, *images.shape[2:]), "salt and pepper").to(images.device)
    return images.masked_fill(uniforms < share / 2, 0).masked_fill_(uniforms >= 1 - share / 2, 1)


def _jpeg(images: Tensor, loss: float, options: _Options) -> Tensor:
    def compress(pixels: np.ndarray) -> np.ndarray:
        Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=round(100 - loss))
        return np.atleast_3d(np.asarray(Image.open(file)))

    # Channels that are not red, green and blue are compressed one by one.
    planes = images if images.shape[1] == 3 else images.flatten(0, 1)[:, None]
    pixels = (planes.clamp(0, 1) * 255).round().byte().permute(0, 2, 3, 1).squeeze(3).numpy(force=True)
    return torch.from_numpy(np.stack([compress(image) for image in pixels])).permute(0, 3, 1, 2).contiguous() / 255


def _blend(images: Tensor, share: float, options: _Options) -> Tensor:
    if options.partners is None and len(images) == 1:
        raise DoubtscopeError("A blend needs a second image: pass partners=.")
    return images.lerp(images.roll(-1, 0) if options.partners is None else options.partners.to(images), share)


@dataclass(frozen=True)
class Shift:
    title: str
    unit: str
    levels: tuple[float, ...]  # What a study tries, from clean to severe.
    limit: float | None  # The highest level allowed. None is the image's side.
    apply: Callable[[Tensor, float, _Options], Tensor]


def levels_for(name: str, side: int) -> tuple[float, ...]:
    """A study's levels for images whose shorter side is `side`. Those in pixels are listed for 32, and scale."""
    if SHIFTS[name].limit:
        return SHIFTS[name].levels
    scaled = (type(level)(round(level * side / 32, 2 if name == "blur" else None)) for level in SHIFTS[name].levels)
    return tuple(dict.fromkeys(scaled))


def _steps(last: float, steps: int) -> tuple[float, ...]:
    return tuple(round(last * step / steps, 6) for step in range(steps + 1))


SHIFTS = {
    "gaussian": Shift("Gaussian noise", "σ", _steps(1, 20), 5, _gaussian),
    "poisson": Shift("Poisson noise", "σ", _steps(1, 20), 5, _poisson),
    "box": Shift("Box", "side in pixels", (0, *range(10, 32, 3)), None, _box),
    "rotation": Shift("Rotation", "degrees", _steps(90, 6), 360, _rotation),
    "translation": Shift("Translation", "pixels", _steps(12, 6), None, _translation),
    "blur": Shift("Blur", "σ in pixels", _steps(6, 6), None, _blur),
    "contrast": Shift("Low contrast", "share lost", _steps(0.9, 6), 1, _contrast),
    "salt-and-pepper": Shift("Salt and pepper", "share of pixels", _steps(0.6, 6), 1, _salt_and_pepper),
    "jpeg": Shift("JPEG", "100 − quality", (0, 50, 70, 80, 90, 95, 99), 99, _jpeg),
    "blend": Shift("Blend", "share of the other image", _steps(0.5, 5), 1, _blend),
}
