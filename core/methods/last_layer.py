"""A Gaussian last layer on a trained network's features, fitted on the tempered ELBO."""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from ..backbones.backbone import Backbone, Head
from ..training.loop import adam, descend
from ..training.recipe import varied
from ..training.task import HeadFitting, Task
from . import point
from .method import Method
from .variational import elbo_loss


@dataclass(frozen=True, eq=False)
class GaussianHead(Head):
    """A draw is matrix + outputs · (std ⊙ normals) · inputsᵀ, where both bases are orthogonal."""

    kind = "last-layer"
    std: Tensor  # [K,D+1]
    outputs: Tensor  # [K,K]
    inputs: Tensor  # [D+1,D+1]

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        classes, inputs = self.matrix.shape
        return [(classes, inputs), (classes, classes), (inputs, inputs)]

    def draw(self, count: int, generator: torch.Generator) -> Tensor:
        normals = torch.randn(count, *self.std.shape, generator=generator).to(self.std.device)
        return self.matrix + self.outputs @ (self.std * normals) @ self.inputs.T

    def independent_logits(self, features: Tensor, normals: Tensor) -> Tensor:
        """In the basis `outputs` an image's logits are independent Gaussians, so K normals draw them exactly."""
        spread = ((features @ self.inputs).square() @ self.std.square().T).sqrt()
        return features @ self.matrix.T + (spread * normals.transpose(0, 1)) @ self.outputs.T


def fit_head(task: Task, backbone: Backbone) -> HeadFitting:
    """Fit the last layer. Features are computed once, unless the recipe warps the images anew at every step."""
    recipe, matrix = task.recipe.second_stage(), backbone.last_layer.clone().requires_grad_()
    task = replace(task, recipe=recipe, images=task.images if recipe.augments else task.features(backbone))
    rho = torch.full_like(matrix, recipe.initial_rho, requires_grad=True)
    bases = [torch.eye(size, device=task.device) for size in matrix.shape]

    def objective(batch: Tensor, labels: Tensor, matrix: Tensor, rho: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        head = GaussianHead(matrix, F.softplus(rho), *bases)
        logits = head.independent_logits(backbone.features(batch) if recipe.augments else batch, noise)
        return elbo_loss(logits, labels, matrix, head.std, recipe, len(task.images)), logits

    update, shape = adam([matrix, rho], task), (task.batch_size, 1, len(matrix))
    for figures in descend(task, [matrix, rho], objective, update, lambda: [task.normals(*shape)]):
        head = GaussianHead(matrix.detach().clone(), F.softplus(rho.detach()), *bases)
        yield head, figures | {"sigma": float(head.std.mean())}


ABOUT = "a variational last layer on one network"
RECIPES = varied(point.RECIPES, beta=0.3, initial_rho=-3.0, second_share=0.1, second_rate=0.005)
METHOD = Method(ABOUT, RECIPES, (GaussianHead,), fit_head=fit_head, builds_on="point", has_prior=True)
