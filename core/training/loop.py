"""The training loop that every method shares."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..backbones.lenet.posterior import Posterior
from ..backbones.lenet.stacked import SIDE, Architecture
from ..runtime.seeds import stream
from .recipe import Recipe

MAX_WEIGHT = 1000
MIN_STEPS = 16  # In an epoch: a small training set gets smaller batches.

Figures = dict[str, float]
Fitting = Iterator[tuple[Posterior, Figures]]  # The posterior so far. Figures with a "loss" are an epoch's.


@dataclass(frozen=True, eq=False)
class Task:
    """What a method learns from. Images are in 0..1, and all is on one device."""

    recipe: Recipe
    architecture: Architecture
    images: Tensor
    labels: Tensor
    pixel_mean: Tensor
    pixel_std: Tensor
    validate: Callable[[Posterior], Figures]

    @property
    def device(self) -> torch.device:
        return self.images.device

    @property
    def batch_size(self) -> int:
        return batch_size(self.recipe, len(self.images))

    @property
    def steps(self) -> int:
        """In an epoch. Whole batches only, so that every step has the same shapes."""
        return len(self.images) // self.batch_size

    @cached_property
    def generator(self) -> torch.Generator:
        return stream(self.recipe.seed, "training", device=self.device)

    @cached_property
    def in_bfloat16(self) -> bool:
        """On a CPU with instructions for it, this shortens a step. The weights stay float32."""
        return self.images.is_cpu and any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))

    def standardise(self, images: Tensor) -> Tensor:
        """In bfloat16 within a training step that uses it."""
        images = (images - self.pixel_mean) / self.pixel_std
        return images.bfloat16() if self.in_bfloat16 and torch.is_autocast_enabled("cpu") else images

    def normals(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator, device=self.device)

    def jitter(self, count: int) -> Tensor:
        return torch.rand(count, 2, 4, generator=self.generator, device=self.device)

    def initial_weights(self, count: int = 1, architecture: Architecture | None = None) -> Tensor:
        """Networks [count,P] with weights of variance 1/fan-in, and no biases."""
        architecture, generator = architecture or self.architecture, stream(self.recipe.seed, "initial weights")
        flat = torch.zeros(count, sum(architecture.sizes))
        for layer in architecture.unflatten(flat):
            layer.weight.normal_(0, layer.weight[0, 0].numel() ** -0.5, generator=generator)
        return flat.to(self.device)


def batch_size(recipe: Recipe, images: int) -> int:
    return min(recipe.batch_size, max(images // MIN_STEPS, 10))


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
                    parameter.grad = gradient
                update()
            sums += figures.detach()
        loss, accuracy = (sums / task.steps).tolist()
        if not math.isfinite(loss):
            raise FloatingPointError("the loss is no longer a finite number")
        if not all(parameter.abs().max() < MAX_WEIGHT for parameter in parameters):
            raise FloatingPointError(f"a weight grew past {MAX_WEIGHT:,}")
        yield {"loss": loss, "accuracy": accuracy}


def mean_nll(logits: Tensor, labels: Tensor) -> Tensor:
    """Over networks and images, for logits [M,N,K]."""
    return F.cross_entropy(logits.float().flatten(0, 1), labels.repeat(len(logits)))


def augment(images: Tensor, recipe: Recipe, uniforms: Tensor) -> Tensor:
    """An affine map for each image, from uniforms [N,2,4]. Translations are whole pixels, which blur nothing."""
    if not (recipe.translate or recipe.warp or recipe.mirror):
        return images
    jitter = uniforms * 2 - 1
    linear = torch.eye(2, device=images.device) + recipe.warp * jitter[..., :2]
    if recipe.mirror:
        linear[:, 0] *= 1 - 2 * (jitter[:, :1, 3] < 0)
    offset = (jitter[..., 2:3] * (recipe.translate + 0.5)).round() * (2 / SIDE)
    centres = (torch.arange(SIDE, device=images.device) * 2 + 1) / SIDE - 1
    grid = (linear[..., :1] * centres + offset)[:, :, None] + (linear[..., 1:] * centres)[..., None]
    mode = "bilinear" if recipe.warp else "nearest"
    return F.grid_sample(images, grid.permute(0, 2, 3, 1), mode, "border", align_corners=False)
