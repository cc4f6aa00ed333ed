"""A Gaussian last layer on a trained network's features, fitted on the tempered ELBO."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from ..backbones.backbone import Backbone, Head
from ..training.features import FeatureFitting, FeatureTask
from ..training.loop import adam, descend
from ..training.recipe import FEATURES, Recipe, varied
from ..training.task import Figures, HeadFitting, Task
from . import point
from .linear import layer_to_build_on
from .method import Method
from .variational import elbo_loss

SPREAD = 0.1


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
    recipe = task.recipe.second_stage()
    task = replace(task, recipe=recipe, images=task.images if recipe.augments else task.features(backbone))
    return _fit(task, backbone.last_layer, 0, backbone.features if recipe.augments else torch.clone)


def fit_features(task: FeatureTask) -> FeatureFitting:
    """The prior lies around the start's layer, if there is one, and otherwise around zero.

    The features are scaled so that the plain layer's weights have the spread SPREAD. A prior's width then means the
    same for every backbone.
    """
    layer, centre = layer_to_build_on(task), 0 if task.last_layer is None else task.last_layer
    scale, recipe = SPREAD / layer[:, :-1].std().clamp_min(1e-6), task.recipe.without_augmentation()
    scaled = Task(recipe, task.training_features.values / scale, task.training.labels.to(task.device))
    fitting = _fit(scaled, scale * layer, scale * centre, torch.clone)
    for epoch, (head, figures) in enumerate(fitting, start=1):
        task.progress("Fitting the last layer", epoch, recipe.epochs)
        yield replace(head, matrix=head.matrix / scale, std=head.std / scale), figures


def _fit(
    task: Task, first: Tensor, centre: Tensor | float, features_of: Callable[[Tensor], Tensor]
) -> Iterator[tuple[GaussianHead, Figures]]:
    """Descend from the layer `first`, under a prior whose mean is `centre`."""
    recipe, matrix = task.recipe, first.clone().requires_grad_()
    rho = torch.full_like(matrix, recipe.initial_rho, requires_grad=True)
    bases = [torch.eye(size, device=task.device) for size in matrix.shape]

    def objective(batch: Tensor, labels: Tensor, matrix: Tensor, rho: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        head = GaussianHead(matrix, F.softplus(rho), *bases)
        logits = head.independent_logits(features_of(batch), noise)
        return elbo_loss(logits, labels, matrix - centre, head.std, recipe, len(task.images)), logits

    update, shape = adam([matrix, rho], task), (task.batch_size, 1, len(matrix))
    for figures in descend(task, [matrix, rho], objective, update, lambda: [task.normals(*shape)]):
        head = GaussianHead(matrix.detach().clone(), F.softplus(rho.detach()), *bases)
        yield head, figures | {"sigma": float(head.std.mean())}


ABOUT = "a variational last layer on one network"
RECIPES = varied(point.RECIPES, beta=0.3, initial_rho=-3.0, second_share=0.1, second_rate=0.005) | {
    FEATURES: Recipe(epochs=30, beta=0.03, initial_rho=-3.0, learning_rate=0.005, batch_size=256)
}
METHOD = Method(
    ABOUT, RECIPES, (GaussianHead,), fit_head=fit_head, builds_on="point", has_prior=True, fit_features=fit_features
)
