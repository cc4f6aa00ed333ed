"""Kinds of damage that Doubtscope does not have, for testing only. Each takes images and a severity from 0 to 1."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor


def _smooth_noise(images: Tensor, cells: tuple[int, int], channels: int, generator: torch.Generator) -> Tensor:
    coarse = torch.rand(len(images), channels, *cells, generator=generator)
    return F.interpolate(coarse, images.shape[2:], mode="bicubic")


def _warped(images: Tensor, matrix: list[list[float]]) -> Tensor:
    grid = F.affine_grid(torch.tensor(matrix).expand(len(images), 2, 3), list(images.shape), align_corners=False)
    return F.grid_sample(images, grid, padding_mode="reflection", align_corners=False)


def fog(images: Tensor, severity: float, generator: torch.Generator) -> Tensor:
    return images.lerp(torch.tensor(0.85), (severity * (0.4 + 0.6 * _smooth_noise(images, (5, 5), 1, generator))))


def rain(images: Tensor, severity: float, generator: torch.Generator) -> Tensor:
    streaks = _smooth_noise(images, (8, images.shape[3]), 1, generator) > 1 - 0.25 * severity
    return images.lerp(torch.tensor(0.9), 0.7 * streaks)


def speckle(images: Tensor, severity: float, generator: torch.Generator) -> Tensor:
    return images * (1 + 0.6 * severity * torch.randn(images.shape, generator=generator))


def zoom_blur(images: Tensor, severity: float, generator: torch.Generator) -> Tensor:
    scales = [1 - 0.3 * severity * step / 7 for step in range(8)]
    return torch.stack([_warped(images, [[scale, 0, 0], [0, scale, 0]]) for scale in scales]).mean(0)


def darkness(images: Tensor, severity: float, generator: torch.Generator) -> Tensor:
    return (255 * (1 - 0.7 * severity) * images ** (1 + 1.5 * severity)).round() / 255


def shear(images: Tensor, severity: float, generator: torch.Generator) -> Tensor:
    return _warped(images, [[1, math.tan(0.7 * severity), 0], [0, 1, 0]])


UNSEEN: dict[str, Callable[[Tensor, float, torch.Generator], Tensor]] = {
    "fog": fog,
    "rain": rain,
    "speckle": speckle,
    "zoom blur": zoom_blur,
    "darkness": darkness,
    "shear": shear,
}
