"""Made-up graphics: one plain figure on a plain ground, as letters, icons and cut-out objects are.

To a network that was trained on photos these look much like a ruined photo. Examples of both tell them apart.
"""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from ..data.pixels import SIDE, Shape
from .outliers import FIGURES, Dice

SHADING = 0.2


def graphics(shape: Shape, generator: torch.Generator) -> Iterator[Tensor]:
    """Batches of pictures in 0..1, one for each entry of FIGURES. None has noise or grain, which stand for damage."""
    dice, (channels, *sides) = Dice(generator), shape

    def sized(images: Tensor) -> Tensor:
        return F.interpolate(images, sides, mode="bilinear", antialias=True)

    for family in FIGURES:
        crispness = 1 + dice.chance(0.6) * max(min(sides) / SIDE - 1, 0)
        mask = (0.5 + (sized(family(dice)) - 0.5) * crispness).clamp(0, 1)
        on_white, coloured = dice.chance(0.35), dice.chance(0.3)
        figure = torch.lerp((1 - on_white) * dice.uniform(0.6, 1.2), dice.uniform(0, 1, channels), coloured)
        ground = torch.lerp(on_white, dice.uniform(0, 1, channels), coloured)
        figure = figure + SHADING * dice.chance(0.4) * sized(dice.field(2, 3))
        yield ground.lerp(figure.clamp(0, 1), mask)
