"""Evidence and uncertainty maps for one image."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..devices import full_precision
from ..errors import DoubtscopeError, check_choice
from ..lenet import Layer
from ..model import BayesianLeNet, as_batch
from ..uncertainty import MEASURES
from .lrp import RULES, relevance

METHODS = ("lrp",)
BYTES_PER_MAP = 4 * 16_000  # Working memory for one class under one draw.


class Maps(NamedTuple):
    """The uncertainty maps are NaN where their part is not estimable, as in `decompose`."""

    evidence: Tensor  # [K,H,W]
    aleatoric: Tensor  # [H,W]
    epistemic: Tensor  # [H,W]


@torch.no_grad()
def explain(
    model: BayesianLeNet,
    image: Tensor,
    draws: int = 15,
    seed: int = 0,
    *,
    method: str = "lrp",
    measure: str = "variance",
    rule: str = "composite",
) -> Maps:
    """Heatmaps of an image [C,32,32] under the draws that `predict` uses for fixed sampling."""
    check_choice("method", method, METHODS)
    check_choice("measure", measure, MEASURES)
    check_choice("LRP rule", rule, RULES)
    batch = as_batch(image)
    if len(batch) != 1:
        raise DoubtscopeError(f"explain takes one image, not {len(batch)}.")
    weights, standardised = model.weights(draws, seed), model.standardise(batch)
    bounds = -model.pixel_mean / model.pixel_std, (1 - model.pixel_mean) / model.pixel_std
    step = max(1, model.budget // (len(model.classes) * BYTES_PER_MAP))
    chunks = (
        tuple(Layer(weight[first : first + step], bias[first : first + step]) for weight, bias in weights)
        for first in range(0, draws, step)
    )
    with full_precision(model.device):
        maps, logits = zip(*(relevance(standardised, chunk, rule, bounds) for chunk in chunks), strict=True)
    return summarise(torch.cat(maps), torch.cat(logits).softmax(1).mean(0), measure)


def summarise(maps: Tensor, mean_probs: Tensor, measure: str) -> Maps:
    """The law of total variance at each pixel of relevance [T,K,H,W], with classes weighted by p̄ [K]."""
    shares = (torch.full_like(mean_probs, 1 / len(mean_probs)) if measure == "thesis" else mean_probs)[:, None, None]
    evidence = maps.mean(0)
    over_draws = (shares * (maps - evidence).square_().mean(0)).sum(0)
    over_classes = (shares * (evidence - (shares * evidence).sum(0)).square()).sum(0)
    if len(maps) == 1:
        over_draws.fill_(torch.nan)
        if measure == "thesis":
            over_classes.fill_(torch.nan)
    return Maps(evidence, over_draws, over_classes) if measure == "thesis" else Maps(evidence, over_classes, over_draws)
