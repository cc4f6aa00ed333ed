"""One network, trained with weight decay: the baseline, and the start of four other methods."""

from torch import Tensor

from ..backbones.lenet.posterior import Members
from ..backbones.lenet.stacked import logits
from ..training.loop import descend, mean_nll
from ..training.muon import Muon
from ..training.recipe import Recipe
from ..training.task import Fitting, LeNetTask
from .method import Method


def fit(task: LeNetTask, count: int = 1) -> Fitting:
    """Train `count` networks side by side. None feels another's gradient."""
    networks = task.initial_weights(count).requires_grad_()

    def objective(images: Tensor, labels: Tensor, networks: Tensor) -> tuple[Tensor, Tensor]:
        outputs = logits(task.standardise(images), task.architecture.unflatten(networks))
        return mean_nll(outputs, labels), outputs

    update = Muon(networks, task.architecture, task.recipe, task.steps).step
    for figures in descend(task, [networks], objective, update):
        yield Members.rounded(task.architecture, networks), figures


RECIPES = {
    "mnist": Recipe(epochs=30, learning_rate=0.02, decay=0.06, batch_size=256, translate=2, warp=0.15),
    "cifar10": Recipe(epochs=40, learning_rate=0.02, decay=0.05, batch_size=256, translate=2, mirror=True),
}
METHOD = Method("one network, which has no epistemic part", RECIPES, (Members,), fit)
