"""Evidence and uncertainty maps for one image."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from ..backbones.lenet import ua_backprop
from ..backbones.lenet.lrp import RULES, relevance
from ..backbones.lenet.stacked import Weights, some_draws
from ..backbones.module.lrp import relevance as network_lrp
from ..backbones.module.network import Network, check_model
from ..data.pixels import as_batch, match_channels
from ..measures.uncertainty import BY_CLASS, MEASURES
from ..model import AnyModel, BayesianLeNet, draws_given
from ..runtime.devices import full_precision, within_memory
from ..runtime.errors import DoubtscopeError, check_choice, check_range
from . import gradients

METHODS = {
    "blur-gradient": "Blur gradient",
    "ua-backprop": "UA-Backprop",
    "lrp": "LRP spread",
    "integrated-gradients": "Integrated gradients",
    "occlusion": "Occlusion",
    "gradient": "Plain gradient",
}
BYTES_PER_MAP = 4 * 16_000  # Working memory for one class under one draw.

Pair = tuple[Tensor, Tensor]

_FROM_LOGITS: dict[str, Callable[[gradients.Logits, Tensor, str], Tensor]] = {
    "blur-gradient": gradients.blur_gradient,
    "integrated-gradients": gradients.integrated_gradients,
    "occlusion": gradients.occlusion,
    "gradient": gradients.gradient,
}


class Maps(NamedTuple):
    """The uncertainty maps are NaN where their part is not estimable, as in `decompose`."""

    evidence: Tensor  # [J,H,W], always from LRP
    aleatoric: Tensor  # [H,W]
    epistemic: Tensor
    total: Tensor
    classes: Tensor  # [J], of the evidence. LeNet has all. Another network has the likeliest ten, with LRP alone.


def obstacle(model: AnyModel, method: str, measure: str) -> str | None:
    """Why this map cannot be made, if it cannot."""
    check_choice("method", method, METHODS)
    check_choice("measure", measure, MEASURES)
    if method == "ua-backprop" and measure not in BY_CLASS:
        return f"UA-Backprop needs a measure that is a sum over classes: {' or '.join(BY_CLASS)}."
    if isinstance(model, Network) and not model.why_no_maps:
        if method == "ua-backprop":
            return "UA-Backprop is written for LeNet's layers. Choose another gradient map."
        return network_lrp.why_no_lrp(model) if method == "lrp" else None
    return model.why_no_maps


def explain(
    model: AnyModel,
    image: Tensor,
    draws: int = 15,
    seed: int = 0,
    *,
    method: str = "lrp",
    measure: str = "variance",
    rule: str = "composite",
    only: int | None = None,
) -> Maps:
    """Heatmaps of an image [C,H,W] under the draws that `predict` uses for fixed sampling.

    `only` is the index of the one class whose evidence is wanted, which saves time unless the method is LRP itself.
    """
    check_model(model)
    check_choice("LRP rule", rule, RULES)
    model = model.sized_for(as_batch(image).shape[1:]) if isinstance(model, Network) else model
    image = _checked(model, image, method, measure)
    if only is not None:
        only = only.item() if isinstance(only, Tensor) and only.numel() == 1 else only
        check_range("The class index `only`", only, 0, len(model.classes) - 1, whole=True)
    evidence, classes = image.new_empty(0, *image.shape[1:]), torch.arange(0)
    if method == "lrp" or isinstance(model, BayesianLeNet):
        all_classes = method == "lrp" and isinstance(model, BayesianLeNet)
        evidence, parts, classes = _lrp(model, image, draws, seed, measure, rule, None if all_classes else only)
    aleatoric, epistemic, total = (
        parts if method == "lrp" else uncertainty_maps(model, image, draws, seed, method, measure)
    )
    return Maps(evidence, aleatoric, epistemic, total, classes.to(image.device))


@torch.no_grad()
def uncertainty_maps(
    model: AnyModel, image: Tensor, draws: int, seed: int, method: str, measure: str, rule: str = "composite"
) -> Tensor:
    """[3,H,W]: aleatoric, epistemic and total."""
    image = _checked(model, image, method, measure)
    if method == "lrp":
        return _lrp(model, image, draws, seed, measure, rule)[1]
    with full_precision(model.device):
        if method == "ua-backprop" and isinstance(model, BayesianLeNet):
            standardised = model.standardise(image[None])
            spreads, probs = zip(
                *_by_chunks(partial(ua_backprop.spread, standardised), model, draws, seed), strict=True
            )
            maps = ua_backprop.attribute(torch.stack(spreads).sum(0), torch.cat(probs), measure)[:, 0]
        else:
            maps = _FROM_LOGITS[method](partial(model.logits, draws=draws, seed=seed), image, measure)
    return _estimable(maps, draws_given(model, draws), measure)


def _checked(model: AnyModel, image: Tensor, method: str, measure: str) -> Tensor:
    if reason := obstacle(model, method, measure):
        raise DoubtscopeError(reason)
    batch = as_batch(image, model.input_shape)
    if len(batch) != 1:
        raise DoubtscopeError(f"explain takes one image, not {len(batch)}.")
    return match_channels(batch[0].detach().to(model.device, torch.float32), model.input_shape[0])


def _by_chunks(work: Callable[[Weights], Pair], model: BayesianLeNet, draws: int, seed: int) -> list[Pair]:
    weights = model.weights(draws, seed)

    def within(budget: int) -> list[Pair]:
        step = max(1, budget // (len(model.classes) * BYTES_PER_MAP))
        return [work(some_draws(weights, slice(first, first + step))) for first in range(0, len(weights[0].bias), step)]

    return within_memory(within, model.budget)


@torch.no_grad()
def _lrp(
    model: AnyModel, image: Tensor, draws: int, seed: int, measure: str, rule: str, only: int | None = None
) -> tuple[Tensor, ...]:
    """The evidence, the three uncertainty maps, and the evidence's classes."""
    check_choice("LRP rule", rule, RULES)
    with full_precision(model.device):
        if isinstance(model, Network):
            maps, probs, classes = network_lrp.relevance(model, image, draws, seed, rule, only)
            return *summarise(maps, probs, measure), classes
        assert isinstance(model, BayesianLeNet)
        standardised = model.standardise(image[None])
        bounds = -model.pixel_mean / model.pixel_std, (1 - model.pixel_mean) / model.pixel_std
        wanted = slice(None) if only is None else slice(only, only + 1)
        chunks = _by_chunks(lambda chunk: relevance(standardised, chunk, rule, bounds, wanted), model, draws, seed)
    maps, logits = map(torch.cat, zip(*chunks, strict=True))
    return *summarise(maps, logits.softmax(1).mean(0)[wanted], measure), torch.arange(len(model.classes))[wanted]


def summarise(maps: Tensor, mean_probs: Tensor, measure: str) -> tuple[Tensor, Tensor]:
    """The evidence, and the law of total variance at each pixel of relevance [T,K,H,W] with classes weighted by p̄."""
    shares = (torch.full_like(mean_probs, 1 / len(mean_probs)) if measure == "thesis" else mean_probs)[:, None, None]
    evidence = maps.mean(0)
    over_draws = (shares * (maps - evidence).square_().mean(0)).sum(0)
    over_classes = (shares * (evidence - (shares * evidence).sum(0)).square()).sum(0)
    parts = [over_draws, over_classes] if measure == "thesis" else [over_classes, over_draws]
    return evidence, _estimable(torch.stack([*parts, over_draws + over_classes]), len(maps), measure)


def _estimable(maps: Tensor, draws: int, measure: str) -> Tensor:
    if draws == 1:
        maps[slice(None) if measure == "thesis" else 1] = torch.nan
    return maps
