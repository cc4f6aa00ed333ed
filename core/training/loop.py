"""The training loop that every method shares."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .augmentation import augment
from .task import Figures, Task

MAX_WEIGHT = 1000


def descend(
    task: Task,
    parameters: Sequence[Tensor],
    objective: Callable[..., tuple[Tensor, Tensor]],
    update: Callable[[], object],
    randomness: Callable[[], Sequence[Tensor]] = tuple,
) -> Iterator[Figures]:
    """Give the mean loss and accuracy after each epoch. `update` uses the parameters' gradients.

    `objective(images, labels, *parameters, *randomness())` gives the loss and the logits [·,N,K] of augmented images.
    It must draw nothing itself, as on CUDA it is recorded once and replayed.
    """

    def loss_and_accuracy(batch: Tensor, jitter: Tensor, *tensors: Tensor) -> Tensor:
        labels = task.labels[batch]
        loss, logits = objective(augment(task.images.index_select(0, batch), task.recipe, jitter), labels, *tensors)
        return torch.stack([loss, (logits.argmax(-1) == labels).float().mean()])

    step: Any = loss_and_accuracy
    size = task.batch_size
    if task.device.type == "cuda":  # So small a network waits on kernel launches unless they are replayed as a graph.
        copies = [parameter.detach().requires_grad_() for parameter in parameters]
        with torch.cuda.device(task.device), warnings.catch_warnings():
            # The capture warms up on another stream, and then warns about that.
            warnings.filterwarnings("ignore", "The AccumulateGrad node's stream")
            example = (torch.arange(size).to(task.device), task.jitter(size), *copies, *randomness())
            step = torch.cuda.make_graphed_callables(step, example)

    for _ in range(task.recipe.epochs):
        sums = torch.zeros(2, device=task.device)
        order = torch.randperm(len(task.images), generator=task.generator, device=task.device)
        for batch in order.split(size)[: task.steps]:
            tensors = (task.jitter(size), *parameters, *randomness())
            with torch.autocast("cpu", enabled=task.in_bfloat16):
                figures = step(batch, *tensors)
                for parameter, gradient in zip(parameters, torch.autograd.grad(figures[0], parameters), strict=True):
                    parameter.grad = gradient.contiguous()  # Fused Adam reads it in the order of the memory.
                update()
            sums += figures.detach()
        loss, accuracy = (sums / task.steps).tolist()
        if not math.isfinite(loss):
            raise FloatingPointError("the loss is no longer a finite number")
        if not all(parameter.abs().max() < MAX_WEIGHT for parameter in parameters):
            raise FloatingPointError(f"a weight grew past {MAX_WEIGHT:,}")
        yield {"loss": loss, "accuracy": accuracy}


def mean_nll(logits: Tensor, labels: Tensor) -> Tensor:
    """The negative log-likelihood of logits [M,N,K], as a mean over networks and images."""
    return F.cross_entropy(logits.float().flatten(0, 1), labels.repeat(len(logits)))


def adam(parameters: list[Tensor], task: Task) -> Callable[[], object]:
    """A function that makes one step of Adam, at a rate that rises and falls once over the task."""
    optimiser, steps = torch.optim.Adam(parameters, fused=True), task.recipe.epochs * task.steps
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, task.recipe.learning_rate, total_steps=steps)

    def update() -> None:
        optimiser.step()
        schedule.step()

    return update
