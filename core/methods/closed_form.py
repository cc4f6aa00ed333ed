"""A factorised Gaussian without weight draws: every unit's mean and variance are carried through the layers.

Elshamouty's proposed next step. Maxima follow Clark, "The Greatest of a Finite Set of Random Variables".
Correlations between units are ignored, and only the logits are drawn.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import torch
from torch import Tensor

from ..backbones.lenet.posterior import Posterior
from ..backbones.lenet.stacked import CONVOLUTIONS, Architecture, Layer, Weights, convolve, dense
from ..runtime.errors import DoubtscopeError
from ..training.loop import Fitting, Task
from .variational import Gaussian

Moments = tuple[Tensor, Tensor]  # Mean and variance


@dataclass(frozen=True, eq=False)
class ClosedForm:
    kind: ClassVar[str] = "closed-form"
    architecture: Architecture
    mean: Tensor  # [P]
    variance: Tensor  # [P]

    @property
    def noise_size(self) -> int:
        return self.architecture.classes

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [(sum(self.architecture.sizes),)] * 2

    def draw(self, count: int, generator: torch.Generator) -> Weights:
        raise DoubtscopeError("The closed form draws no weights.")

    def independent_logits(self, images: Tensor, noise: Tensor) -> Tensor:
        mean, variance = self.moments(images)
        return torch.addcmul(mean, variance.sqrt(), noise.transpose(0, 1))

    def moments(self, images: Tensor) -> Moments:
        """Of the logits [1,N,K]."""
        mean, variance = images, torch.zeros_like(images)
        for depth, (means, variances) in enumerate(self._layers):
            if depth:
                mean, variance = maximum((mean, variance), (mean.new_zeros(()),) * 2)
            if depth == CONVOLUTIONS:
                mean, variance = mean.reshape(1, -1, 400), variance.reshape(1, -1, 400)
            layer, axis = (convolve, 1) if depth < CONVOLUTIONS else (dense, 2)
            mean, variance = layer(mean, means), layer(torch.cat([mean.square(), variance], axis), variances)
            if depth < CONVOLUTIONS:  # Pooled before ReLU, where the four are still Gaussians.
                mean, variance = mean.contiguous(), variance.contiguous()
                mean, variance = maximum(*((mean[:, :, row::2], variance[:, :, row::2]) for row in (0, 1)))
                mean, variance = maximum(*((mean[..., column::2], variance[..., column::2]) for column in (0, 1)))
        return mean, variance

    @cached_property
    def _layers(self) -> list[tuple[Layer, Layer]]:
        """v' = σ²m² + (σ² + μ²)v + σ_b², as one layer on m² and v side by side."""
        means, variances = (self.architecture.unflatten(flat[None]) for flat in (self.mean, self.variance))
        return [
            (mean, Layer(torch.cat([variance.weight, variance.weight + mean.weight.square()], dim=2), variance.bias))
            for mean, variance in zip(means, variances, strict=True)
        ]


def maximum(first: Moments, second: Moments) -> Moments:
    """Of two independent Gaussians. It is worked out about the second mean, which keeps float32's digits."""
    gap, spread = first[0] - second[0], (first[1] + second[1]).clamp_min_(1e-12).sqrt_()
    scaled = (gap / spread).clamp_(-8, 8).mul_(2**-0.5)  # Further out the density is subnormal, which is slow.
    chance = scaled.erf().add_(1).div_(2)
    lift = scaled.square_().neg_().exp_().mul_(spread).div_(math.sqrt(2 * math.pi)).addcmul_(gap, chance)
    variance = torch.lerp(second[1], first[1], chance).addcmul_(lift, gap - lift)
    return lift + second[0], variance.clamp_min_(0)


def fit(task: Task, start: Posterior) -> Fitting:
    if not isinstance(start, Gaussian):
        raise DoubtscopeError("The closed form starts from a Gaussian for every weight, such as a variational model.")
    yield ClosedForm(task.architecture, start.mean, start.std.square()), {}
