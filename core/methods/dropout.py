"""Monte Carlo dropout on the inputs of the dense layers.

Gal and Ghahramani, "Dropout as a Bayesian Approximation". Dropping an input zeroes a column of weights.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..backbones.lenet.posterior import Posterior
from ..backbones.lenet.stacked import CONVOLUTIONS, Layer, Weights, dense, features
from ..training.loop import descend, mean_nll
from ..training.muon import Muon
from ..training.recipe import varied
from ..training.task import Fitting, LeNetTask
from . import point
from .method import Method

INPUTS = [400, 120, 84]


@dataclass(frozen=True, eq=False)
class Dropout(Posterior):
    kind = "dropout"
    noise_size = sum(INPUTS)
    mean: Tensor  # [P]
    rate: Tensor  # The chance of being dropped.

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [(sum(self.architecture.sizes),), ()]

    def masks(self, normals: Tensor) -> Tensor:
        """0 for a dropped input, and for a kept one the factor that preserves the mean."""
        return (normals > 2**0.5 * (2 * self.rate - 1).erfinv()) / (1 - self.rate)

    def draw(self, count: int, generator: torch.Generator) -> Weights:
        masks = self.masks(torch.randn(count, 1, self.noise_size, generator=generator).to(self.mean.device))
        layers = self.architecture.unflatten(self.mean[None])
        pairs = zip(layers[CONVOLUTIONS:], masks.split(INPUTS, dim=2), strict=True)
        return *layers[:CONVOLUTIONS], *(Layer(weight * mask, bias.expand(count, -1)) for (weight, bias), mask in pairs)

    def independent_logits(self, images: Tensor, noise: Tensor) -> Tensor:
        layers = self.architecture.unflatten(self.mean[None])
        hidden = features(images, layers[:CONVOLUTIONS])[0, :, None]
        for layer, mask in zip(layers[CONVOLUTIONS:], self.masks(noise).split(INPUTS, dim=2), strict=True):
            outputs = dense((hidden * mask).flatten(0, 1)[None], layer).view(*noise.shape[:2], -1)
            hidden = outputs.relu()
        return outputs.transpose(0, 1)


def fit(task: LeNetTask) -> Fitting:
    network, rate = task.initial_weights().requires_grad_(), torch.tensor(task.recipe.dropout, device=task.device)

    def objective(images: Tensor, labels: Tensor, network: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        logits = Dropout(task.architecture, network[0], rate).independent_logits(task.standardise(images), noise)
        return mean_nll(logits, labels), logits

    update = Muon(network, task.architecture, task.recipe, task.steps).step
    for figures in descend(task, [network], objective, update, lambda: [task.normals(task.batch_size, 1, sum(INPUTS))]):
        yield Dropout(task.architecture, network[0].detach().clone(), rate), figures


RECIPES = varied(point.RECIPES, dropout={"mnist": 0.1, "cifar10": 0.04})
METHOD = Method("dropout, left on for prediction", RECIPES, (Dropout,), fit)
