"""Is a map true? The blur test, and the baselines that a map must beat."""

import json
from functools import cache

import torch
from torch import Tensor

from ..measures.uncertainty import decompose
from ..model import Model
from ..runtime.folders import ASSETS
from ..runtime.seeds import stream
from .blur import SHARE, blur_blamed

BASELINES = ("random", "brightness", "gradient")
SHARES = torch.linspace(0, SHARE, 11)
RESULTS = ASSETS / "faithfulness.json"


@cache
def measured(data: str, part: str) -> dict[str, dict[str, list[float]]]:
    """Each map's scores with `<data>-variational` under the entropy measure: [value, low, high] for each test."""
    return json.loads(RESULTS.read_bytes())[data][part]


def simple_baselines(image: Tensor, seed: int) -> dict[str, Tensor]:
    """The two baseline maps [H,W] that never look at the model."""
    return {
        "random": torch.rand(image.shape[1:], generator=stream(seed, "random map")),
        "brightness": image.mean(0).cpu(),
    }


def blur_test(model: Model, image: Tensor, maps: Tensor, part: str, draws: int, seed: int, measure: str) -> Tensor:
    """For maps [M,H,W]: the largest relative drop in `part` when up to each of `SHARES` is blurred, [M,S]."""
    probs = model.predict(blur_blamed(image, maps, SHARES).flatten(0, 1), draws, seed=seed)
    values = getattr(decompose(probs, measure), part).cpu().view(len(maps), -1)
    return (values[:, :1] - values.cummin(1).values) / values[:, :1].clamp_min(1e-300)
