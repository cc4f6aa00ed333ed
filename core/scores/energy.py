"""Energy: −log Σ_k exp(logit_k), which is high where no class has a large logit.

After Liu, Wang, Owens and Li, "Energy-based Out-of-distribution Detection", at a temperature of 1.
"""

from typing import Any

import torch
from torch import Tensor

from ..runtime.seeds import stream
from .outputs import last_layer_of, outputs_of, why_not_one_network
from .score import Score

NORMALISED_BELOW = 1e-4  # The energy of log-probabilities is 0, but for rounding.


def energy(logits: Tensor) -> Tensor:
    return -logits.logsumexp(1)


def _obstacle(model: Any) -> str | None:
    if (reason := why_not_one_network(model)) or last_layer_of(model.backbone()) is not None:
        return reason
    probes = torch.rand(2, *model.input_shape, generator=stream(0, "energy"))
    if energy(outputs_of(model.backbone(), probes).logits).abs().max() < NORMALISED_BELOW:
        return f"{model.name} returns log-probabilities, whose energy is always 0. Make it return its logits."
    return None


ENERGY = Score("Energy", lambda model, images, options: energy(outputs_of(model.backbone(), images).logits), _obstacle)
