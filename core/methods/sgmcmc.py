"""Cyclical stochastic-gradient Hamiltonian Monte Carlo, started at a trained network.

Zhang et al., "Cyclical Stochastic Gradient MCMC for Bayesian Deep Learning". Its target is prior × likelihood^(1/β),
which is also what the tempered ELBO approximates. The end of each cycle is stored.
"""

import math
from dataclasses import replace

import torch
from torch import Tensor

from ..backbones.lenet.posterior import Members, Posterior
from ..backbones.lenet.stacked import logits
from ..data.catalogue import OWN
from ..training.loop import descend, mean_nll
from ..training.recipe import varied
from ..training.task import Fitting, LeNetTask
from . import point
from .method import Method

FRICTION = 0.1


class Chain:
    """Samples exp(−U / temperature), where `position.grad` is the gradient of U."""

    def __init__(
        self, position: Tensor, rate: float, temperature: float, steps: int, cycles: int, generator: torch.Generator
    ) -> None:
        self.position, self.rate, self.temperature, self.generator = position, rate, temperature, generator
        self.length, self.cycles, self.done = max(steps // cycles, 1), cycles, 0
        self.momentum = torch.zeros_like(position)  # In units of √rate, so that it keeps its law as the rate changes.
        self.samples: list[Tensor] = []

    @torch.no_grad()
    def step(self) -> None:
        assert self.position.grad is not None
        size = math.sqrt(self.rate * (1 + math.cos(math.pi * (self.done % self.length) / self.length)) / 2)
        kick = torch.empty_like(self.position).normal_(generator=self.generator)
        self.momentum.mul_(1 - FRICTION).sub_(self.position.grad, alpha=size)
        self.momentum.add_(kick, alpha=math.sqrt(FRICTION * (2 - FRICTION) * self.temperature))
        self.position.add_(self.momentum, alpha=size)
        self.done += 1
        if self.done % self.length == 0 and len(self.samples) < self.cycles:
            self.samples.append(self.position.detach().clone())


def fit(task: LeNetTask, start: Posterior) -> Fitting:
    network = start.mean
    task = replace(task, recipe=task.recipe.second_stage())
    recipe, position = task.recipe, network[None].clone().requires_grad_()
    temperature = recipe.beta / len(task.images)

    def objective(images: Tensor, labels: Tensor, position: Tensor) -> tuple[Tensor, Tensor]:
        outputs = logits(task.standardise(images), task.architecture.unflatten(position))
        return mean_nll(outputs, labels) + temperature * position.square().sum() / (2 * recipe.prior_std**2), outputs

    # A smaller batch has a noisier gradient, and takes a shorter step.
    rate = recipe.learning_rate * task.batch_size / recipe.batch_size
    chain = Chain(position, rate, temperature, recipe.epochs * task.steps, recipe.members, task.generator)
    for figures in descend(task, [position], objective, chain.step):
        yield Members.rounded(task.architecture, torch.cat(chain.samples or [position])), figures


RECIPES = varied(point.RECIPES, beta=0.1, members=15, second_share=1.0, second_rate={"mnist": 0.02, "cifar10": 0.004})
RECIPES[OWN] = replace(RECIPES["mnist"], second_rate=0.004)  # Unknown data gets the shorter, safer steps.
METHOD = Method("stored samples of cyclical SGHMC", RECIPES, (Members,), fit, builds_on="point", has_prior=True)
