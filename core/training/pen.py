"""Drawing made-up handwriting as MNIST shows real handwriting.

A drawing is a cloud of points [N,POINTS,2], as x and y, which lie so close along its strokes that a pen joins them.
"""

import math
from dataclasses import dataclass
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from ..data.ink import BOX, FRAME
from ..data.pixels import SIDE, resize

POINTS = 144
PIXELS = torch.cartesian_prod(*[torch.arange(BOX) - (BOX - 1) / 2] * 2).flip(1)  # [BOX²,2], about the box's middle.


@dataclass(frozen=True)
class Hand:
    """Random values for `count` drawings, each of the shape [count,1,1] unless more axes are asked for."""

    generator: torch.Generator
    count: int

    def uniform(self, low: float, high: float, points: int = 1, axes: int = 1) -> Tensor:
        return torch.empty(self.count, points, axes).uniform_(low, high, generator=self.generator)

    def normal(self, std: float, points: int = 1, axes: int = 1) -> Tensor:
        return torch.empty(self.count, points, axes).normal_(0, std, generator=self.generator)

    def chance(self, share: float) -> Tensor:
        return self.uniform(0, 1) < share

    def one_of(self, points: Tensor) -> Tensor:
        """One point [N,1,2] of each drawing."""
        return points.take_along_dim(self.uniform(0, points.shape[1] - 1e-3).long(), 1)

    def write(self, points: Tensor) -> Tensor:
        """Slant, turn and bend drawings of about unit size, and give them as images [N,1,32,32]."""
        angle, slant = self.normal(0.08), self.normal(0.17) - 0.06
        x, y = points.split(1, 2)
        points = torch.cat([x + (slant - angle) * y, y + angle * x], 2)
        waves = (points @ self.normal(3, 2, 3) + self.uniform(0, 2 * math.pi, 1, 3)).sin()
        points = points + waves @ self.normal(0.03, 3, 2) * self.uniform(0.2, 1.3)
        width = self.uniform(1.9, 2.9).where(self.chance(0.75), self.uniform(1.3, 3.8))
        return _laid_out(points, width, self.uniform(1, 1.7))


@cache
def spline(knots: int, points: int) -> Tensor:
    """The matrix [points,knots] that gives a smooth curve through so many knots, after Catmull and Rom."""
    places = torch.linspace(0, knots - 1, points)
    gaps = (places[:, None] - torch.arange(-1, knots + 1)).abs()
    near, far = (1.5 * gaps - 2.5) * gaps**2 + 1, ((2.5 - 0.5 * gaps) * gaps - 4) * gaps + 2
    return near.where(gaps < 1, far * (gaps < 2)) @ torch.eye(knots)[[0, *range(knots), knots - 1]]


def _laid_out(points: Tensor, width: Tensor, softness: Tensor) -> Tensor:
    """Fit the ink into MNIST's box, and move its centre of mass to the middle by whole pixels."""
    low, high = points.amin(1, keepdim=True), points.amax(1, keepdim=True)
    points = (points - (low + high) / 2) * (BOX - width) / (high - low).amax(2, keepdim=True).clamp_min(1e-3)
    squares = torch.baddbmm(points.square().sum(2, keepdim=True), points, -2 * PIXELS.T.expand(len(points), -1, -1))
    distance = (squares.amin(1, keepdim=True) + PIXELS.square().sum(1)).clamp_min(0).sqrt()
    ink = ((width / 2 - distance) / softness + 0.5).clamp(0, 1)
    margin = (FRAME - BOX) // 2
    moves = (0.5 - (ink @ PIXELS)[:, 0] / ink.sum(2)).round().long().clamp(-margin, margin)
    columns, rows = (torch.arange(FRAME) + margin - moves[..., None]).unbind(1)
    padded = F.pad(ink.view(-1, BOX, BOX), [2 * margin] * 4)
    return resize(padded.take_along_dim(rows[..., None], 1).take_along_dim(columns[:, None], 2)[:, None], SIDE, SIDE)
