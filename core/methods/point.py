"""One network, trained with weight decay: the baseline, and the start of several other methods.

On frozen features, it is one linear head.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..backbones.backbone import Head
from ..backbones.lenet.posterior import Members
from ..backbones.lenet.stacked import logits
from ..training.features import FeatureFitting, FeatureTask
from ..training.loop import descend, mean_nll
from ..training.muon import Muon
from ..training.recipe import FEATURES, Recipe
from ..training.task import Fitting, LeNetTask
from .linear import linear_for
from .method import Method


@dataclass(frozen=True, eq=False)
class OneLayer(Head):
    kind = "one-layer"

    @property
    def members(self) -> int:
        return 1

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return []

    def draw(self, count: int, generator: torch.Generator) -> Tensor:
        return self.matrix[None]

    def independent_logits(self, features: Tensor, normals: Tensor) -> Tensor:
        return (features @ self.matrix.T)[None]


def fit(task: LeNetTask, count: int = 1) -> Fitting:
    """Train `count` networks side by side. None feels another's gradient."""
    networks = task.initial_weights(count).requires_grad_()

    def objective(images: Tensor, labels: Tensor, networks: Tensor) -> tuple[Tensor, Tensor]:
        outputs = logits(task.standardise(images), task.architecture.unflatten(networks))
        return mean_nll(outputs, labels), outputs

    update = Muon(networks, task.architecture, task.recipe, task.steps).step
    for figures in descend(task, [networks], objective, update):
        yield Members.rounded(task.architecture, networks), figures


def fit_features(task: FeatureTask) -> FeatureFitting:
    layer, strength = linear_for(task)
    yield OneLayer(layer), {"strength": strength}


RECIPES = {
    "mnist": Recipe(epochs=30, learning_rate=0.02, decay=0.06, batch_size=256, translate=2, warp=0.15),
    "cifar10": Recipe(epochs=40, learning_rate=0.02, decay=0.05, batch_size=256, translate=2, mirror=True),
}
WITH_FEATURES = RECIPES | {FEATURES: Recipe()}  # On features there is nothing to set.
ABOUT = "one network, which has no epistemic part"
METHOD = Method(ABOUT, WITH_FEATURES, (Members, OneLayer), fit, fit_features=fit_features)
