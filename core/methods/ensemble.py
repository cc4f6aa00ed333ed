"""Networks trained from different initial weights, or on a trained network, several last layers.

Lakshminarayanan et al., "Simple and Scalable Predictive Uncertainty Estimation using Deep Ensembles". The members see
the same batches, so that one pass trains them all. Last layers alone would all reach the same optimum, so each also
weights the images in its own way, as in Rubin's Bayesian bootstrap.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from ..backbones.backbone import Backbone, Head
from ..backbones.lenet.posterior import Members
from ..backbones.predicting import own_members, some_members
from ..runtime.seeds import stream
from ..training.features import FeatureFitting, FeatureTask
from ..training.loop import adam, descend
from ..training.recipe import FEATURES, Recipe, varied
from ..training.task import Fitting, HeadFitting, LeNetTask, Task
from . import point
from .linear import fit_linear, linear_for
from .method import Method

SCATTER = 0.5  # Last layers start this far from the trained one, as a share of its weights' spread.


@dataclass(frozen=True, eq=False)
class Heads(Head):
    kind = "heads"
    others: Tensor  # [M−1,K,D+1]. The first member is `matrix`.

    @property
    def members(self) -> int:
        return len(self.others) + 1

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [(len(self.others), *self.matrix.shape)]

    @cached_property
    def matrices(self) -> Tensor:
        return torch.cat([self.matrix[None], self.others])

    def draw(self, count: int, generator: torch.Generator) -> Tensor:
        return self.matrices[some_members(self.members, count, generator)]

    def independent_logits(self, features: Tensor, normals: Tensor) -> Tensor:
        return own_members(features @ self.matrices.mT, normals)


def fit(task: LeNetTask) -> Fitting:
    return point.fit(task, task.recipe.members)


def fit_head(task: Task, backbone: Backbone) -> HeadFitting:
    recipe, layer = task.recipe.second_stage().without_augmentation(), backbone.last_layer
    # As further columns, the members' weights for an image travel with its features.
    weights = torch.empty(len(task.images), recipe.members, device=task.device).exponential_(generator=task.generator)
    task = replace(task, recipe=recipe, images=torch.cat([task.features(backbone), weights], dim=1))
    matrices = (layer + SCATTER * layer.std() * task.normals(recipe.members, *layer.shape)).requires_grad_()
    inputs = layer.shape[1]

    def objective(batch: Tensor, labels: Tensor, matrices: Tensor) -> tuple[Tensor, Tensor]:
        logits = (batch[:, :inputs] @ matrices.mT).float()
        losses = F.cross_entropy(logits.mT, labels.expand(len(logits), -1), reduction="none")
        return (losses * batch[:, inputs:].T).mean(), logits

    for figures in descend(task, [matrices], objective, adam([matrices], task)):
        yield Heads(matrices[0].detach().clone(), matrices[1:].detach().clone()), figures


def fit_features(task: FeatureTask) -> FeatureFitting:
    """Each member is the exact optimum under its own weights for the images."""
    (layer, strength), members = linear_for(task), task.recipe.members
    data = task.training_features.values, task.training.labels, task.classes
    matrices = []
    for number, weights in enumerate(bootstrap_weights(members, len(task.training), task.recipe.seed)):
        task.progress("Fitting the members", number, members)
        matrices.append(fit_linear(*data, strength, weights, centre=task.last_layer, guess=layer))
    task.progress("Fitting the members", members, members)
    yield Heads(matrices[0], torch.stack(matrices[1:])), {"strength": strength}


def bootstrap_weights(members: int, images: int, seed: int) -> Tensor:
    return torch.empty(members, images).exponential_(generator=stream(seed, "bootstrap"))


ABOUT = "networks trained from different initial weights, or last layers on one network"
RECIPES = varied(point.RECIPES, members=10, epochs=30) | {FEATURES: Recipe(members=10)}
ON_START = {"second_share": 0.5, "second_rate": 0.02}
METHOD = Method(ABOUT, RECIPES, (Members, Heads), fit, fit_head, on_start=ON_START, fit_features=fit_features)
