"""A Gaussian last layer on a trained network's features. Here it is fitted on the tempered ELBO."""

from dataclasses import dataclass, replace
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from ..backbones.lenet.posterior import Posterior
from ..backbones.lenet.stacked import Architecture, Layer, Weights, last_inputs
from ..training.loop import Fitting, Task, descend
from .variational import adam, elbo_loss

INPUTS = 85  # The last is the constant 1 that the bias multiplies.


@dataclass(frozen=True, eq=False)
class LastLayer:
    """[weight | bias] = its mean + outputs · (std ⊙ normals) · inputsᵀ, where both bases are orthogonal."""

    kind: ClassVar[str] = "last-layer"
    architecture: Architecture
    mean: Tensor  # [P]
    std: Tensor  # [K,85]
    outputs: Tensor  # [K,K]
    inputs: Tensor  # [85,85]

    @property
    def noise_size(self) -> int:
        return self.architecture.classes

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        classes = self.architecture.classes
        return [(sum(self.architecture.sizes),), (classes, INPUTS), (classes, classes), (INPUTS, INPUTS)]

    def draw(self, count: int, generator: torch.Generator) -> Weights:
        normals = torch.randn(count, *self.std.shape, generator=generator).to(self.mean.device)
        matrices = last_matrix(self.architecture, self.mean) + self.outputs @ (self.std * normals) @ self.inputs.T
        return *self.architecture.unflatten(self.mean[None])[:-1], Layer(matrices[..., :-1], matrices[..., -1])

    def independent_logits(self, images: Tensor, noise: Tensor) -> Tensor:
        return self.logits(extended_features(images, self.architecture, self.mean), noise.transpose(0, 1))

    def logits(self, features: Tensor, noise: Tensor) -> Tensor:
        """In the basis `outputs` an image's logits are independent Gaussians, which normals [T,N,K] draw exactly."""
        spread = ((features @ self.inputs).square() @ self.std.square().T).sqrt()
        return features @ last_matrix(self.architecture, self.mean).T + (spread * noise) @ self.outputs.T


def last_matrix(architecture: Architecture, network: Tensor) -> Tensor:
    weight, bias = architecture.unflatten(network[None])[-1]
    return torch.cat([weight[0], bias.T], dim=1)


def extended_features(images: Tensor, architecture: Architecture, network: Tensor) -> Tensor:
    """[N,85]."""
    return F.pad(last_inputs(images, architecture.unflatten(network[None]))[0], (0, 1), value=1)


def fit(task: Task, start: Posterior) -> Fitting:
    network = start.mean
    task = replace(task, recipe=task.recipe.second_stage())
    recipe, architecture, classes = task.recipe, task.architecture, task.architecture.classes
    trunk, head = network[: -classes * INPUTS], network[-classes * INPUTS :].clone().requires_grad_()
    rho = torch.full((classes, INPUTS), recipe.initial_rho, device=task.device, requires_grad=True)
    bases = [torch.eye(size, device=task.device) for size in (classes, INPUTS)]

    def posterior(head: Tensor, rho: Tensor) -> LastLayer:
        return LastLayer(architecture, torch.cat([trunk, head]), F.softplus(rho), *bases)

    def objective(images: Tensor, labels: Tensor, head: Tensor, rho: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        now = posterior(head, rho)
        logits = now.logits(extended_features(task.standardise(images), architecture, network), noise)
        return elbo_loss(logits, labels, last_matrix(architecture, now.mean), now.std, recipe, len(task.images)), logits

    update = adam([head, rho], task)
    for figures in descend(task, [head, rho], objective, update, lambda: [task.normals(1, task.batch_size, classes)]):
        fitted = posterior(head.detach(), rho.detach())
        yield fitted, figures | {"sigma": float(fitted.std.mean())}
