"""LRP for a user's network: each draw is traced, explained, and checked against what the network itself answers."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from ....model import Relevance, draws_given
from ....runtime.devices import full_precision
from ....runtime.errors import DoubtscopeError, is_out_of_memory
from ..draws import Draw, Sampling, running
from ..outputs import logits_in
from ..probing import probe_images
from .propagation import NoRule, propagate
from .tracing import trace

if TYPE_CHECKING:
    from ..network import Network

MAX_CLASSES = 10  # Only so many of the likeliest classes get a map.
TOLERANCE = 1e-3  # As a share of the largest logit. Folding batch norm into a layer changes the rounding.


def why_no_lrp(network: "Network") -> str | None:
    """Why LRP cannot explain the network, if it cannot. It tries a probe image, with every member of an ensemble."""
    if network.behaviour.draws.method == Sampling.method:
        return _refusal(network, "there are no rules for layers that sample by themselves")
    image = probe_images(network.input_shape)[0].to(network.device)
    try:
        with full_precision(network.device):
            _explain(network, image, network.members or 1, 0, torch.arange(1, device=image.device), "composite")
    except DoubtscopeError as error:
        return str(error)
    return None


def relevance_of(network: "Network", image: Tensor, draws: int, seed: int, rule: str, also: int | None) -> Relevance:
    probs = network.predict(image, draws, seed=seed).mean(0)[0]
    likeliest = probs.topk(min(MAX_CLASSES, len(probs))).indices
    classes = likeliest.new_tensor(sorted({*likeliest.tolist(), *([] if also is None else [also])}))
    weights = probs[classes].where(torch.isin(classes, likeliest), 0)
    maps = _explain(network, image, draws_given(network, draws), seed, classes, rule)
    return Relevance(maps, weights / weights.sum(), classes)


def _explain(network: "Network", image: Tensor, count: int, seed: int, classes: Tensor, rule: str) -> Tensor:
    """Relevance [T,J,H,W] under `count` fixed draws."""
    try:
        return torch.stack([_one_draw(network, image, Draw(t, count, seed, None), classes, rule) for t in range(count)])
    except NoRule as error:
        raise DoubtscopeError(_refusal(network, str(error))) from error
    except Exception as error:  # The user's code runs here, under a tracer that it may not expect.
        if is_out_of_memory(error):
            raise
        reason = "its code cannot be traced, as happens when it writes to a buffer or computes outside torch"
        raise DoubtscopeError(_refusal(network, reason)) from error


def _one_draw(network: "Network", image: Tensor, draw: Draw, classes: Tensor, rule: str) -> Tensor:
    forward = network.behaviour.draws.forward(draw)

    def run(images: Tensor) -> Tensor:
        with running(draw):
            return logits_in(forward(network.prepared(images)), 1, network.name)

    # In this order, so that a module that keeps its last features is left with real ones and not the tracer's.
    output, logits = trace(run, image[None]), run(image[None])
    maps, explained = propagate(output, classes, rule)
    # A final log-softmax is left out, which moves all logits by the same amount.
    error = (explained.log_softmax(1) - logits.log_softmax(1)).abs().max()
    if not (error <= TOLERANCE * logits.abs().max() and maps.isfinite().all()):
        raise NoRule("the operations that it seems to run give other logits than it does")
    return maps


def _refusal(network: "Network", reason: str) -> str:
    return (
        f"LRP cannot explain {network.name}: {reason}. "
        "Choose a gradient map: blur-gradient, integrated-gradients or gradient."
    )
