"""Uncertainty passed from the softmax to the logits to the pixels, with none lost on the way.

After Wang et al.'s gradient-based uncertainty attribution, as Ma's report outlines it. The details and both
temperatures are our own.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from ...data.pixels import SIDE
from ...measures import MEASURES
from ...measures.uncertainty import in_float64
from .jacobian import Jacobian
from .stacked import CONVOLUTIONS, Weights

LOGIT_TEMPERATURE, PIXEL_TEMPERATURE = 0.08, 0.3


def spread(images: Tensor, weights: Weights) -> tuple[Tensor, Tensor]:
    """For standardised images [N,C,32,32]: where each class's uncertainty goes [N,K,H,W], and probabilities [T,N,K].

    Each map sums to the number of draws, so that chunks of draws can be added.
    """
    jacobian = Jacobian(images, weights)
    probs = jacobian.logits.softmax(2)
    classes = torch.eye(probs.shape[2], device=probs.device)
    to_logits = ((classes - probs[:, :, None]) / LOGIT_TEMPERATURE).softmax(3)  # [T,N,j,i]
    return torch.einsum("tnji,nitp->njp", to_logits, _to_pixels(jacobian)).unflatten(2, (SIDE, SIDE)), probs


def _to_pixels(jacobian: Jacobian) -> Tensor:
    """Srinivas and Fleuret's FullGrad, scaled to 0..1 and passed through a softmax: [N,K,T,H·W]."""
    draws, count, classes = jacobian.logits.shape
    gradients = jacobian.backward(torch.eye(classes, device=jacobian.logits.device).expand(draws, count, -1, -1))
    inputs = jacobian.to_inputs(gradients[0], 0).unflatten(2, (draws, -1))
    full = inputs.mul_(jacobian.inputs[0][:, None, None]).abs_().sum(3).flatten(0, 1)
    for depth, layer in enumerate(jacobian.weights[:CONVOLUTIONS]):
        products = jacobian.unpooled((gradients[depth] * layer.bias.reshape(-1, 1, 1)).abs_(), depth)
        full += F.interpolate(products.unflatten(2, (draws, -1)).sum(3).flatten(0, 1), (SIDE, SIDE), mode="bilinear")
    return (to_unit_range(full.flatten(2)) / PIXEL_TEMPERATURE).softmax(2).unflatten(0, (count, classes))


def to_unit_range(values: Tensor) -> Tensor:
    """Scale the values to 0..1 along the last axis. A flat map becomes 0."""
    low, high = values.amin(-1, keepdim=True), values.amax(-1, keepdim=True)
    return (values - low) / (high - low).clamp_min(torch.finfo(values.dtype).tiny)


def attribute(spreads: Tensor, probs: Tensor, measure: str) -> Tensor:
    """Make the aleatoric, epistemic and total maps [3,N,H,W] from what `spread` gave for all draws."""
    aleatoric, epistemic = (terms.clamp_min(0).to(spreads) for terms in MEASURES[measure].terms(in_float64(probs)))
    terms = torch.stack([aleatoric, epistemic, aleatoric + epistemic])
    return torch.einsum("pnk,nkhw->pnhw", terms, spreads) / len(probs)
