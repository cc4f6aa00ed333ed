"""One network, trained with weight decay: the baseline, and the start of four other methods."""

from torch import Tensor

from ..backbones.lenet.members import Members
from ..backbones.lenet.stacked import logits
from ..training.loop import Fitting, Task, descend, mean_nll
from ..training.muon import Muon


def fit(task: Task, count: int = 1) -> Fitting:
    """`count` networks side by side. None feels another's gradient."""
    networks = task.initial_weights(count).requires_grad_()

    def objective(images: Tensor, labels: Tensor, networks: Tensor) -> tuple[Tensor, Tensor]:
        outputs = logits(task.standardise(images), task.architecture.unflatten(networks))
        return mean_nll(outputs, labels), outputs

    for figures in descend(
        task, [networks], objective, Muon(networks, task.architecture, task.recipe, task.steps).step
    ):
        yield Members.rounded(task.architecture, networks), figures
