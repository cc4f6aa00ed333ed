"""Uncertainty mitigation, after Wang et al. in Ma's report: a first pass finds the doubt, and a second attends to it.

M is the UA-Backprop map of the total entropy, scaled to 0..1, and A = (1 − M)⊙M. The first pooled feature maps are
multiplied by 1 + αA. M comes from a few stored draws of the starting model, so training and prediction see the same.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import torch
from torch import Tensor

from ..backbones.lenet import ua_backprop
from ..backbones.lenet.posterior import Posterior
from ..backbones.lenet.stacked import Architecture, Weights, packed
from ..runtime.errors import DoubtscopeError
from ..runtime.seeds import stream
from ..training.loop import Fitting, Task
from . import variational
from .variational import Gaussian

GUIDES = 2
CHUNK = 16


@dataclass(frozen=True, eq=False)
class Attention:
    kind: ClassVar[str] = "attention"
    architecture: Architecture
    mean: Tensor  # [P]
    std: Tensor  # [P]
    guides: Tensor  # [GUIDES,P]
    alpha: Tensor

    @cached_property
    def gaussian(self) -> Gaussian:
        return Gaussian(self.architecture, self.mean, self.std)

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [*self.gaussian.shapes, (GUIDES, sum(self.architecture.sizes)), ()]

    @property
    def noise_size(self) -> int:
        return self.gaussian.noise_size

    def draw(self, count: int, generator: torch.Generator) -> Weights:
        return self.gaussian.draw(count, generator)

    def independent_logits(self, images: Tensor, noise: Tensor) -> Tensor:
        return self.gaussian.independent_logits(images, noise, self.gains(images))

    def gains(self, images: Tensor) -> Tensor:
        """1 + αA for standardised images: [N,1,32,32]."""
        if not self.alpha:
            return torch.ones_like(images[:, :1])
        guides = packed(self.architecture.unflatten(self.guides))
        totals = [
            ua_backprop.attribute(*ua_backprop.spread(part, guides), "entropy")[2] for part in images.split(CHUNK)
        ]
        scaled = ua_backprop.to_unit_range(torch.cat(totals).flatten(1)).view_as(images[:, :1])
        return 1 + self.alpha * (1 - scaled) * scaled


def fit(task: Task, start: Posterior) -> Fitting:
    if not isinstance(start, Gaussian):
        raise DoubtscopeError("Attention starts from a Gaussian for every weight, such as a variational model.")
    noise = torch.randn(GUIDES, len(start.mean), generator=stream(task.recipe.seed, "guides")).to(task.device)
    alpha = torch.tensor(task.recipe.alpha, device=task.device)
    first = Attention(task.architecture, start.mean, start.std, start.mean + start.std * noise, alpha)
    # As a further channel, the gains are warped along with their image.
    images = torch.cat([task.images, first.gains(task.standardise(task.images))], dim=1)
    for gaussian, figures in variational.fit(replace(task, recipe=task.recipe.second_stage(), images=images), start):
        yield replace(first, mean=gaussian.mean, std=gaussian.std), figures
