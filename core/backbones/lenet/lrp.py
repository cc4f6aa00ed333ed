"""Layer-wise relevance propagation for every draw and class in one pass.

Montavon et al., "Layer-Wise Relevance Propagation: An Overview". Each rule is a choice of inputs a
and a layer (w, b) in  R_i = a_i Σ_j w_ij R_j / z_j,  z_j = Σ_i a_i w_ij + b_j.  A rule with two
terms lays them side by side as twice the input channels.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from .jacobian import through_pool
from .stacked import CONVOLUTIONS, Layer, Weights, convolve, dense

EPSILON = 1e-6
GAMMA = 0.25

Bounds = tuple[Tensor, Tensor]  # The values of black and of white after standardising.
Rule = Callable[[Tensor, Layer, Bounds], tuple[Tensor, Layer]]


def _epsilon(inputs: Tensor, layer: Layer, bounds: Bounds) -> tuple[Tensor, Layer]:
    return inputs, layer


def _gamma(inputs: Tensor, layer: Layer, bounds: Bounds) -> tuple[Tensor, Layer]:
    return inputs, Layer(*(values.add(values.relu(), alpha=GAMMA) for values in layer))


def _positive(inputs: Tensor, layer: Layer, bounds: Bounds) -> tuple[Tensor, Layer]:
    """The αβ rule with α = 1 and β = 0, for inputs that are never negative."""
    return inputs, Layer(layer.weight.relu(), layer.bias.relu())


def _signed_positive(image: Tensor, layer: Layer, bounds: Bounds) -> tuple[Tensor, Layer]:
    """The αβ rule with α = 1 and β = 0 for the image, which standardising makes partly negative."""
    return torch.cat([image.relu(), image.clamp_max(0)], dim=1), Layer(_by_sign(layer), layer.bias.relu())


def _box(image: Tensor, layer: Layer, bounds: Bounds) -> tuple[Tensor, Layer]:
    """The box rule: xw − lw⁺ − hw⁻ = (x − l)w⁺ + (x − h)w⁻, so a black pixel can carry relevance."""
    return torch.cat([image - bound for bound in bounds], dim=1), Layer(_by_sign(layer), torch.zeros_like(layer.bias))


def _by_sign(layer: Layer) -> Tensor:
    return torch.cat([layer.weight.relu(), layer.weight.clamp_max(0)], dim=2)


# Each entry has a rule for the first convolution, one for the second, and one for the dense layers.
RULES: dict[str, tuple[Rule, Rule, Rule]] = {
    "composite": (_box, _gamma, _epsilon),
    "epsilon": (_epsilon, _epsilon, _epsilon),
    "alpha-beta": (_signed_positive, _positive, _positive),
}


def relevance(
    image: Tensor, weights: Weights, rule: str, bounds: Bounds, classes: slice = slice(None)
) -> tuple[Tensor, Tensor]:
    """For a standardised image [1,C,H,W]: the relevance of the `classes` [T,J,H,W], and all logits [T,K]."""
    *convolution_rules, dense_rule = RULES[rule]
    draws = len(weights[0].weight)

    convolutions, hidden = [], image
    for layer, modify in zip(weights[:CONVOLUTIONS], convolution_rules, strict=True):
        inputs, modified = modify(hidden, layer, bounds)
        outputs = convolve(hidden, layer)
        totals = outputs if modified is layer else convolve(inputs, modified)
        pooled, winners = F.max_pool2d_with_indices(outputs, (2, 2))
        routes = F.max_unpool2d(torch.ones_like(pooled), winners, (2, 2)) / stabilise(totals)
        convolutions.append((inputs, modified.weight, routes))
        hidden = pooled.relu_()

    denses, hidden = [], hidden.reshape(draws, 1, -1)
    for layer in weights[CONVOLUTIONS:]:
        inputs, modified = dense_rule(hidden, layer, bounds)
        outputs = dense(hidden, layer)
        denses.append((inputs, modified.weight, outputs if modified is layer else dense(inputs, modified)))
        hidden = outputs.relu()

    logits = outputs[:, 0]
    flow = torch.diag_embed(logits)[:, classes]  # [T,J,K]: class k starts with its own logit alone.
    for inputs, weight, totals in reversed(denses):
        flow = torch.bmm(flow / stabilise(totals), weight).mul_(inputs)

    flow = flow.transpose(0, 1).reshape(flow.shape[1], -1, 5, 5)  # Classes become the batch.
    flow = F.pixel_shuffle(_through_pool_and_convolution(flow, *convolutions[1]).flatten(1, 3), 2)
    flow = F.pixel_shuffle(_through_pool_and_convolution(flow, *convolutions[0]).sum(2).flatten(1, 2), 2)
    return flow.transpose(0, 1), logits


def stabilise(totals: Tensor) -> Tensor:
    return totals + torch.where(totals < 0, -EPSILON, EPSILON)


def _through_pool_and_convolution(flow: Tensor, inputs: Tensor, weight: Tensor, routes: Tensor) -> Tensor:
    """The pooled maps' relevance [K,T·out,h,w] → the inputs' [K,T,in,4,h+2,w+2].

    `routes` [1,T·out,2h,2w] is 1/z where a position won its pool and 0 elsewhere.
    """
    channels = weight.shape[2]
    sums = through_pool(flow[None], routes, weight)[0].unflatten(1, (-1, channels, 4))
    return sums.mul_(F.pixel_unshuffle(inputs, 2).unflatten(1, (-1, channels, 4)))
