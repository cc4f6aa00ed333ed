"""A few statistics of an image's pixels, which damage changes far more than content does.

Natural pictures keep close relations between their fine and coarse detail. Mittal et al., "Making a Completely Blind
Image Quality Analyzer", judge quality by the distance from those relations.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

SCALES = 3
MIN_SIDE = 2**SCALES
TEXTURES = 5 + 6 * SCALES


def texture(images: Tensor) -> Tensor:
    """Statistics [N,TEXTURES] of images in 0..1. Most are logarithms, each with a floor below which it is noise."""
    if min(images.shape[2:]) < MIN_SIDE:
        images = F.interpolate(images, [max(side, MIN_SIDE) for side in images.shape[2:]])
    grey = images.mean(1, keepdim=True)
    planes, brightness = torch.cat([grey, images - grey], dim=1), grey.mean((2, 3), keepdim=True)
    black, white = ((-50 * gap.clamp_min(0)).exp() for gap in (images.amax(1), 1 - images.amin(1)))
    columns = [
        brightness.flatten(),
        _log_mean((grey - brightness).square(), 1e-4) / 2,
        _log_mean(planes[:, 1:].abs(), 1e-2),
        _log_mean(black, 3e-3),
        _log_mean(white, 3e-3),
    ]
    for scale in range(SCALES):
        planes = F.avg_pool2d(planes, 2) if scale else planes
        steps = planes[..., 1:] - planes[..., :-1]
        across, down = steps[:, 0, 1:].abs(), (planes[:, 0, 1:, 1:] - planes[:, 0, :-1, 1:]).abs()
        grain, edges = (steps[:, :, 1:] - steps[:, :, :-1]).abs(), across + down
        columns += [_log_mean(each, 1e-3) for each in (across, down, grain[:, 0], grain[:, 1:])]
        columns += [_log_mean(edges.square(), 1e-6) / 2, (edges + 2e-3).log().mean((1, 2))]
    return torch.stack(columns, dim=1)


def _log_mean(values: Tensor, floor: float) -> Tensor:
    return (values.flatten(1).mean(1) + floor).log()
