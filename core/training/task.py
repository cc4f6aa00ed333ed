"""What a method learns from. Images are in 0..1, and everything is on one device."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from ..backbones.backbone import Backbone, Head
from ..backbones.lenet.posterior import Posterior
from ..backbones.lenet.stacked import Architecture, standardised
from ..model import Quality
from ..runtime.devices import full_precision
from ..runtime.seeds import stream
from .recipe import Recipe

MIN_STEPS = 16  # A small training set gets smaller batches, so that an epoch has this many steps.
CHUNK = 500  # So many images have their features computed at once.

Figures = dict[str, float]  # Figures with a "loss" are an epoch's. Others are what the method has found.
Fitting = Iterator[tuple[Posterior, Figures]]  # A fit gives the posterior so far after each step.
HeadFitting = Iterator[tuple[Head, Figures]]
OnProgress = Callable[[str, int, int], object]  # It gets a stage's label, the amount done and the total.


def unreported(label: str, done: int, total: int) -> None:
    """An `OnProgress` for when nobody is watching."""


@dataclass(frozen=True, eq=False)
class Task:
    recipe: Recipe
    images: Tensor  # Or whatever stands for them, such as their features.
    labels: Tensor

    @property
    def device(self) -> torch.device:
        return self.images.device

    @property
    def batch_size(self) -> int:
        return batch_size(self.recipe, len(self.images))

    @property
    def steps(self) -> int:
        """The steps in an epoch. Batches are whole, so that every step has the same shapes."""
        return len(self.images) // self.batch_size

    @cached_property
    def generator(self) -> torch.Generator:
        return stream(self.recipe.seed, "training", device=self.device)

    @cached_property
    def in_bfloat16(self) -> bool:
        """Whether steps run in bfloat16, which is faster on a CPU with instructions for it. Weights stay float32."""
        return has_bfloat16(self.device)

    def normals(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator, device=self.device)

    def jitter(self, count: int) -> Tensor:
        """The uniforms that `augment` takes for so many images."""
        return torch.rand(count, 2, 4, generator=self.generator, device=self.device)

    @torch.no_grad()
    def features(self, backbone: Backbone) -> Tensor:
        """The backbone's features [N,D+1] of all the images."""
        with full_precision(self.device):
            return torch.cat([backbone.features(part) for part in self.images.split(CHUNK)])


@dataclass(frozen=True, eq=False)
class LeNetTask(Task):
    """The task of a method that fits all of LeNet's weights."""

    classes: tuple[str, ...]
    architecture: Architecture
    pixel_mean: Tensor
    pixel_std: Tensor
    validate: Callable[[Posterior], Quality]

    def standardise(self, images: Tensor) -> Tensor:
        return standardised(images, self.pixel_mean, self.pixel_std)

    def initial_weights(self, count: int = 1, architecture: Architecture | None = None) -> Tensor:
        """Networks [count,P] with weights of variance 1/fan-in, and no biases."""
        architecture, generator = architecture or self.architecture, stream(self.recipe.seed, "initial weights")
        flat = torch.zeros(count, sum(architecture.sizes))
        for layer in architecture.unflatten(flat):
            layer.weight.normal_(0, layer.weight[0, 0].numel() ** -0.5, generator=generator)
        return flat.to(self.device)


def has_bfloat16(device: torch.device) -> bool:
    return device.type == "cpu" and any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))


def batch_size(recipe: Recipe, images: int) -> int:
    return min(recipe.batch_size, max(images // MIN_STEPS, 10))
