"""Synthetic outliers: pictures made from random numbers alone, with no font and no data set behind them.

A family gives masks [N,1,32,32] in 0..1. A picture is a texture inside the mask and another, or black, outside it.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ..data.pixels import SIDE

Y, X = torch.meshgrid(*[torch.arange(SIDE) - (SIDE - 1) / 2] * 2, indexing="ij")  # Pixels from the centre.
RADIUS = torch.hypot(X, Y)
CHUNK = 100
MIN_CONTRAST = 0.05  # A flatter picture is what a large box leaves.


@dataclass(frozen=True)
class Dice:
    """Random values [N,layers,1,1], one set for each picture."""

    generator: torch.Generator

    def uniform(self, low: float, high: float, layers: int = 1) -> Tensor:
        return torch.empty(CHUNK, layers, 1, 1).uniform_(low, high, generator=self.generator)

    def scale(self, low: float, high: float, layers: int = 1) -> Tensor:
        return self.uniform(math.log(low), math.log(high), layers).exp()

    def chance(self, share: float, layers: int = 1) -> Tensor:
        return (self.uniform(0, 1, layers) < share).float()

    def field(self, low: float, high: float, layers: int = 1) -> Tensor:
        """Unit-variance noise [N,layers,32,32] whose amplitude falls as frequency to a power in that range."""
        stretch = self.scale(0.65, 1.5)
        frequency = torch.hypot(torch.fft.fftfreq(SIDE)[:, None] * stretch, torch.fft.rfftfreq(SIDE) / stretch)
        spectrum = torch.fft.rfft2(torch.randn(CHUNK, layers, SIDE, SIDE, generator=self.generator))
        noise = torch.fft.irfft2(spectrum * (frequency + self.scale(0.01, 0.1)) ** -self.uniform(low, high))
        std, mean = torch.std_mean(noise, dim=(2, 3), keepdim=True)
        return (noise - mean) / std

    def axes(self, reach: float, layers: int = 1) -> tuple[Tensor, Tensor]:
        """Coordinates about a random centre, turned for half of the pictures."""
        angle = self.uniform(0, math.pi, layers) * self.chance(0.5)
        x, y = X - self.uniform(-reach, reach, layers), Y - self.uniform(-reach, reach, layers)
        return x * angle.cos() + y * angle.sin(), y * angle.cos() - x * angle.sin()


def inside(depth: Tensor) -> Tensor:
    """From the depth inside a shape, in pixels, to a mask with a smooth edge."""
    return (depth + 0.5).clamp(0, 1)


def _everything(dice: Dice) -> Tensor:
    return torch.ones(CHUNK, 1, SIDE, SIDE)


def _fill_frame(mask: Tensor, chosen: Tensor) -> Tensor:
    """Enlarge the chosen shapes until they touch two opposite edges, as icons and cropped objects do."""
    places, ink = torch.stack([X, Y]), mask > 0.5
    low, high = places.where(ink, SIDE).amin((2, 3)), places.where(ink, -SIDE).amax((2, 3))
    zoom = ((high - low).amax(1) + 1).clamp_min(SIDE / 3)[:, None, None] / SIDE * torch.eye(2)
    matrices = torch.cat([zoom, (high + low)[..., None] / SIDE], dim=2)
    larger = F.grid_sample(mask, F.affine_grid(matrices, list(mask.shape), False), align_corners=False)
    return mask.lerp(
        inside((larger - 0.5) / zoom[:, None, :1, :1].clamp_max(1)), chosen
    )  # With edges as sharp as before.


def _blobs(dice: Dice) -> Tensor:
    field = dice.field(2, 4)
    field = field.lerp(field.flip(3), dice.chance(0.3) / 2)
    depth = field + dice.uniform(-0.5, 1.5) - dice.chance(0.7) * (RADIUS / dice.uniform(9, 18)) ** 2
    return _fill_frame(inside(5 * depth), dice.chance(0.4))


def _shapes(dice: Dice, layers: int, reach: float) -> Tensor:
    """Rectangles, ellipses and what lies between."""
    x, y = (axis.abs() / dice.scale(1.5, 17, layers) for axis in dice.axes(reach, layers))
    distance = torch.maximum(x, y).lerp(torch.hypot(x, y), dice.chance(0.5, layers) * dice.uniform(0.3, 1, layers))
    slope = torch.hypot(*torch.gradient(distance, dim=(2, 3))) + 1e-3
    return inside((1 - distance) / slope)


def _blocks(dice: Dice) -> Tensor:
    """A few shapes joined, with some cut out."""
    shapes = _shapes(dice, 7, 9)
    solid = torch.cat([shapes[:, :2], shapes[:, 2:5] * dice.chance(0.6, 3)], dim=1).amax(1, keepdim=True)
    solid = solid * (1 - (shapes[:, 5:] * dice.chance(0.35, 2)).amax(1, keepdim=True))
    return _fill_frame(torch.maximum(solid, solid.flip(3) * dice.chance(0.35)), dice.chance(0.4))


def _strokes(dice: Dice) -> Tensor:
    """One to six curves, from hairlines to bold. One or two fill the frame, lest they pass for digits."""
    curves, along = 6, torch.linspace(0, 1, 24)[:, None]
    reach = dice.uniform(11, 19)
    first, middle, last = (reach * dice.uniform(-1, 1, 2 * curves).view(CHUNK, curves, 1, 2) for _ in range(3))
    first = first.lerp(last.roll(1, 1), dice.chance(0.5))
    middle = (1.5 * middle).lerp((first + last) / 2, dice.chance(0.4, curves))
    points = first.lerp(middle, along).lerp(middle.lerp(last, along), along)
    distance = torch.cdist(points.flatten(0, 2), torch.stack([X, Y], dim=2).flatten(0, 1))
    distance = distance.view(CHUNK, curves, -1, SIDE, SIDE).amin(2)
    count = dice.uniform(0.3, curves)
    strokes = inside(dice.scale(0.6, 5) * dice.scale(0.7, 1.3, curves) - distance)
    mask = (strokes * (torch.arange(curves)[:, None, None] < count)).amax(1, keepdim=True)
    return _fill_frame(mask, dice.chance(0.4).masked_fill(count < 2, 1))


def _stripes(dice: Dice) -> Tensor:
    period, bend = dice.scale(3, 20), dice.uniform(0, 3) * dice.field(3, 4)
    across, along = (torch.sin((axis + bend) * 2 * math.pi / period) for axis in dice.axes(SIDE))
    return inside(dice.scale(0.5, 3) * (across + dice.chance(0.4) * along))


def _texture(dice: Dice, channels: int) -> Tensor:
    """A random field, or overlapping shapes, around a random colour."""
    leaves = dice.field(1, 2.2)
    for shape, shade in zip(_shapes(dice, 6, 14).split(1, 1), dice.uniform(-2, 2, 6).split(1, 1), strict=True):
        leaves = leaves.lerp(shade, shape * dice.chance(0.5))
    pattern = dice.field(0.9, 2).lerp(leaves, dice.chance(0.5)) * dice.scale(0.06, 0.35)
    tint = dice.uniform(-0.3, 0.3, channels) + dice.scale(0.01, 0.2) * dice.field(1.2, 2.5, channels)
    return pattern + dice.uniform(0.2, 0.8) + tint * dice.chance(0.5 * (channels > 1))


def _paint(mask: Tensor, dice: Dice, channels: int) -> Tensor:
    # Thin shapes are always bright: a faint one would pass for a smeared or dimmed digit.
    area = mask.mean((2, 3), keepdim=True)
    plain = torch.maximum(dice.chance(0.35), (area < dice.uniform(0.1, 0.3)).float()) * (area < 1)
    textures = _texture(dice, channels)
    figure = textures.lerp(dice.uniform(0.75, 1.6).clamp_max(1), plain)
    ground = textures.roll(1, 0).lerp(dice.uniform(0, 1.5), dice.chance(0.4)) * dice.chance(0.3)
    return ground.clamp(0, 1).lerp(figure.clamp(0, 1), mask)


Family = Callable[[Dice], Tensor]

# A family that is named more often gets a larger share of the pictures.
TRAINING = (_everything, _everything, _blobs, _blobs, _blocks, _blocks, _blocks, _strokes, _strokes, _strokes, _stripes)
FIGURES = (_blobs, _blocks, _blocks, _strokes, _strokes)


def outliers(count: int, channels: int, families: Sequence[Family], generator: torch.Generator) -> Tensor:
    """Pictures [count,C,32,32] in 0..1. The families take turns, a hundred pictures at a time."""
    dice, parts = Dice(generator), list[Tensor]()
    while sum(map(len, parts)) < count:
        pictures = _paint(families[len(parts) % len(families)](dice), dice, channels)
        parts.append(pictures[pictures.mean(1).std((1, 2)) > MIN_CONTRAST])
    return torch.cat(parts)[:count]
