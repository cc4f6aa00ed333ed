"""Small random warps of LeNet's training images."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..data.pixels import SIDE
from .recipe import Recipe


def augment(images: Tensor, recipe: Recipe, uniforms: Tensor) -> Tensor:
    """An affine map for each image, from uniforms [N,2,4]. Translations are whole pixels, which blur nothing."""
    if not recipe.augments:
        return images
    jitter = uniforms * 2 - 1
    linear = torch.eye(2, device=images.device) + recipe.warp * jitter[..., :2]
    if recipe.mirror:
        linear[:, 0] *= torch.where(jitter[:, :1, 3] < 0, -1, 1)
    offset = (jitter[..., 2:3] * (recipe.translate + 0.5)).round() * (2 / SIDE)
    centres = (torch.arange(SIDE, device=images.device) * 2 + 1) / SIDE - 1
    grid = (linear[..., :1] * centres + offset)[:, :, None] + (linear[..., 1:] * centres)[..., None]
    mode = "bilinear" if recipe.warp else "nearest"
    return F.grid_sample(images, grid.permute(0, 2, 3, 1), mode, "border", align_corners=False)
