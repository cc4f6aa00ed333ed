"""LRP for a user's network, through Zennit."""

from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

from ..model import draws_given
from .draws import Draw, seeded
from .network import Network, as_logits

MAX_CLASSES = 10  # Only the likeliest get a map.


def why_no_lrp(network: Network) -> str | None:
    if network.behaviour.draws.method == "sampling":
        return "Zennit has no rules for layers that sample by themselves. Choose a gradient map."
    return None if find_spec("zennit") else "LRP for your own network needs Zennit: pip install 'doubtscope[lrp]'."


def composite(rule: str, black: Tensor, white: Tensor) -> Any:
    """Zennit's counterpart of each of our rules, for a first layer whose inputs lie between these."""
    from zennit import canonizers, composites, rules, types

    merged = [canonizers.SequentialMergeBatchNorm()]
    if rule == "composite":
        return composites.EpsilonGammaBox(black, white, canonizers=merged)
    hook = rules.Epsilon() if rule == "epsilon" else rules.AlphaBeta(alpha=1, beta=0)
    passed = [(types.Activation, rules.Pass()), (types.BatchNorm, rules.Pass())]
    return composites.LayerMapComposite([*passed, (types.Linear, hook)], canonizers=merged)


def relevance(network: Network, image: Tensor, draws: int, seed: int, rule: str) -> tuple[Tensor, Tensor, Tensor]:
    """Relevance [T,J,H,W] of J classes, their mean probabilities, and their indices in rising order."""
    probs = network.predict(image, draws, seed=seed).mean(0)[0]
    classes = probs.topk(min(MAX_CLASSES, len(probs))).indices.sort().values
    bounds = [network.prepared(torch.full_like(image[None], shade)) for shade in (0, 1)]
    maps, count = [], draws_given(network, draws)
    for draw in (Draw(number, count, seed, None) for number in range(count)):
        module, forward = network.behaviour.draws.concrete(draw)
        with composite(rule, *bounds).context(module), torch.enable_grad(), seeded(seed, draw.purpose):
            inputs = network.prepared(image[None]).requires_grad_()
            logits = as_logits(forward(inputs), 1, network.name)
            starts = logits.detach() * torch.nn.functional.one_hot(classes, len(probs))
            maps.append(torch.cat([torch.autograd.grad(logits, inputs, each[None], True)[0].sum(1) for each in starts]))
    # Preprocessing may have resized the image.
    stacked = torch.nn.functional.interpolate(torch.stack(maps), image.shape[1:], mode="area")
    return stacked, probs[classes] / probs[classes].sum(), classes
