"""What a score is, and the one call that computes any of them."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..backbones.backbone import HasBackbone
from ..data.pixels import as_batch, match_channels
from ..model import Model, sized_for
from ..runtime.devices import full_precision
from ..runtime.errors import DoubtscopeError, check_choice, check_range
from ..runtime.seeds import MAX_SEED
from . import SCORES

REGRAD_PARTS = {
    "classes": "√p weights the classes, in place of p",
    "layers": "deeper layers weigh more",
    "copies": "gradients are averaged over noisy copies",
}


class ScoreOptions(NamedTuple):
    seed: int
    start: int  # The first image's position, from which its noise follows.
    parts: Collection[str]  # The parts of REGrad that are switched on.


class Score(NamedTuple):
    """A way to score images. `compute(model, images, options)` gets a checked batch [N,C,H,W] and gives [N]."""

    title: str
    compute: Callable[[Any, Tensor, ScoreOptions], Tensor]
    obstacle: Callable[[Any], str | None] = lambda model: None  # Why it cannot score a model, if it cannot.


def why_not_one_network(model: Model) -> str | None:
    return model.backbone().why_not_alone if isinstance(model, HasBackbone) else f"{model.name} is not one network."


def supported_scores(model: Model) -> list[str]:
    return [name for name, score in SCORES.items() if not score.obstacle(model)]


@torch.no_grad()
def epistemic_score(
    model: Model,
    images: Tensor,
    method: str | None = None,
    seed: int = 0,
    *,
    parts: Collection[str] = tuple(REGRAD_PARTS),
    start: int = 0,
) -> Tensor:
    """Score how unfamiliar each of the `images` is to one network, as float64 [N] on the CPU. Higher is less familiar.

    The network is the mean of `model`, or its first member, so no posterior is needed.

    - `method` is "input-perturbation", "weight-perturbation", "exgrad" or "regrad", which docs/attribution.md defines.
      By default it is "regrad", or "weight-perturbation" for your own network, which has no REGrad.
    - `parts` are the parts of REGrad that are switched on.
    - An image's noise follows from the `seed` and its position, and `start` is the first image's position.
    """
    model = sized_for(model, as_batch(images).shape[1:])
    if method is None:
        method = "weight-perturbation" if SCORES["regrad"].obstacle(model) else "regrad"
    check_choice("score", method, SCORES)
    check_range("The seed", seed, 0, MAX_SEED, whole=True)
    check_range("The first image's position", start, 0, MAX_SEED, whole=True)
    parts = [parts] if isinstance(parts, str) else parts
    for part in parts:
        check_choice("part of REGrad", part, REGRAD_PARTS)
    if reason := SCORES[method].obstacle(model):
        raise DoubtscopeError(reason)
    images = match_channels(as_batch(images, model.input_shape), model.input_shape[0])
    if not len(images):
        return torch.empty(0, dtype=torch.float64)
    with full_precision(model.device):
        return SCORES[method].compute(model, images, ScoreOptions(seed, start, parts)).cpu().double()
