"""Is a map true? Two tests, and the baselines that a map must beat."""

import json
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from ..data.shifts import box_corners
from ..measures.uncertainty import decompose
from ..model import Model
from ..runtime.folders import ASSETS
from ..runtime.seeds import stream
from .blur import SHARE, blur_blamed

BASELINES = ("random", "brightness", "gradient")
SHARES = torch.linspace(0, SHARE, 11)
PATCH = 10
RESULTS = ASSETS / "faithfulness.json"


@cache
def measured(data: str, part: str) -> dict[str, dict[str, list[float]]]:
    """Each map's scores with `<data>-variational` under the entropy measure: [value, low, high] for each test."""
    return json.loads(RESULTS.read_bytes())[data][part]


def simple_baselines(image: Tensor, seed: int) -> dict[str, Tensor]:
    """The two that never look at the model: [H,W] each."""
    return {
        "random": torch.rand(image.shape[1:], generator=stream(seed, "random map")),
        "brightness": image.mean(0).cpu(),
    }


def blur_test(model: Model, image: Tensor, maps: Tensor, part: str, draws: int, seed: int, measure: str) -> Tensor:
    """For maps [M,H,W]: the largest relative drop in `part` when up to each of `SHARES` is blurred, [M,S]."""
    probs = model.predict(blur_blamed(image, maps, SHARES).flatten(0, 1), draws, seed=seed)
    values = getattr(decompose(probs, measure), part).cpu().view(len(maps), -1)
    return (values[:, :1] - values.cummin(1).values) / values[:, :1].clamp_min(1e-300)


def paste_patches(images: Tensor, seed: int) -> tuple[Tensor, Tensor]:
    """Each image with a square of the next one pasted in at a random place, and the squares' (left, top) [N,2]."""
    corners = box_corners(PATCH, (images.shape[3], images.shape[2]), range(len(images)), seed)
    patched = images.clone()
    for image, other, (left, top) in zip(patched, images.roll(-1, 0), corners.tolist(), strict=True):
        image[:, top : top + PATCH, left : left + PATCH] = other[:, top : top + PATCH, left : left + PATCH]
    return patched, corners


def patch_test(maps: Tensor, corner: Tensor) -> Tensor:
    """For maps [M,H,W]: the IoU of the patch with the window that holds the most attribution, [M]."""
    sums = F.avg_pool2d(maps, PATCH, stride=1)
    top, left = torch.unravel_index(sums.flatten(1).argmax(1), sums.shape[1:])
    overlap = (PATCH - (torch.stack([left, top], dim=1) - corner).abs()).clamp_min(0).prod(1)
    return overlap / (2 * PATCH**2 - overlap)
