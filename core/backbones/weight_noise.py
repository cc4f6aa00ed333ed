"""Gaussian noise on a trained network's weights: one formula, for LeNet and for a user's modules alike."""

from collections import Counter
from collections.abc import Iterable

import torch
from torch import Tensor

from ..runtime.seeds import stream

PERTURBATION = 0.01  # The noise's size, as a share of each unit's or filter's root mean square weight.


def perturbed(
    weights: Iterable[Tensor], seed: int, number: int, start: int | None = None, share: float = PERTURBATION
) -> list[Tensor]:
    """Draw `number` of a network's filters and matrices [out,...]. `start` is an image's position, for its own draws.

    The noise is scaled unit by unit: one size for a whole layer would swamp its small filters, which batch norm then
    amplifies. It follows from a layer's shape, so that neither names nor other layers change it.
    """
    seen, drawn = Counter[torch.Size](), []
    for weight in weights:
        seen[weight.shape] += 1
        generator = stream(seed, f"weights {list(weight.shape)} {seen[weight.shape]} of draw {number} at {start}")
        sizes = (
            torch.linalg.vector_norm(weight, dim=list(range(1, weight.ndim)), keepdim=True) / weight[0].numel() ** 0.5
        )
        drawn.append(weight.addcmul(sizes, torch.randn(weight.shape, generator=generator).to(weight), value=share))
    return drawn
