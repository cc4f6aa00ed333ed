"""Two families of synthetic outliers that training never uses. They stand in for foreign images during tuning."""

import torch
from torch import Tensor

from core.training.outliers import Dice, Family, inside


def cells(dice: Dice) -> Tensor:
    """A Voronoi mosaic."""
    nearest = torch.hypot(*dice.axes(16, 14)).argmin(1, keepdim=True)
    return dice.uniform(-0.5, 1.5, 14).clamp(0, 1).take_along_dim(nearest, dim=1)


def rosettes(dice: Dice) -> Tensor:
    """Stars, flowers and wavy rings."""
    x, y = dice.axes(3)
    wave = dice.uniform(0.1, 0.5) * torch.cos(dice.uniform(3, 8).floor() * torch.atan2(y, x))
    depth = dice.uniform(8, 15) * (1 + wave) - torch.hypot(x, y)
    return inside(torch.minimum(depth, dice.scale(2.5, 30) - depth))


HELD_OUT: dict[str, Family] = {"cells": cells, "rosettes": rosettes}
