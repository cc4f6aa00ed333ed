"""Muon for stacked networks: each layer steps along its momentum with all singular values brought near 1.

Jordan et al., "Muon: An optimizer for hidden layers in neural networks". torch.optim.Muon takes single matrices only.
"""

import torch
from torch import Tensor

from ..backbones.lenet.stacked import Architecture
from .recipe import Recipe

MOMENTUM = 0.9
WARM_UP = 0.05  # The share of steps in which the rate climbs. It then falls to 0 in a straight line.
NEWTON_SCHULZ = 3.4445, -4.775, 2.0315


class Muon:
    def __init__(self, networks: Tensor, architecture: Architecture, recipe: Recipe, steps: int) -> None:
        """`networks` [M,P] are updated in place, and `steps` is the number of steps in one epoch."""
        self.networks, self.architecture, self.recipe = networks, architecture, recipe
        self.momentum, self.done, self.steps = torch.zeros_like(networks), 0, steps * recipe.epochs

    @torch.no_grad()
    def step(self) -> None:
        assert self.networks.grad is not None
        share, self.done = (self.done + 0.5) / self.steps, self.done + 1
        rate = self.recipe.learning_rate * min(share / WARM_UP, (1 - share) / (1 - WARM_UP))
        ahead = self.networks.grad.lerp(self.momentum.lerp_(self.networks.grad, 1 - MOMENTUM), MOMENTUM)
        self.networks.mul_(1 - rate * self.recipe.decay)
        for layer, change in zip(*map(self.architecture.unflatten, (self.networks, ahead)), strict=True):
            direction = orthogonalise(torch.cat([change.weight.flatten(2), change.bias[..., None]], dim=2))
            layer.weight.sub_(direction[..., :-1].view_as(layer.weight), alpha=rate)
            layer.bias.sub_(direction[..., -1], alpha=rate)


def orthogonalise(matrices: Tensor) -> Tensor:
    """Bring the singular values of matrices [M,rows,columns] near 1, by three Newton–Schulz steps."""
    linear, cubic, quintic = NEWTON_SCHULZ
    matrices = matrices / (torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(3):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=cubic, alpha=quintic), matrices, beta=linear)
    return matrices
