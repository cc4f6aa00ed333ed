"""A factorised Gaussian without weight draws: every unit's mean and variance are carried through the layers.

Elshamouty's proposed next step. Maxima follow Clark, "The Greatest of a Finite Set of Random Variables".
Correlations between units are ignored, and only the logits are drawn.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from ..backbones.lenet.posterior import Posterior
from ..backbones.lenet.stacked import CONVOLUTIONS, Layer, Weights, convolve, dense
from ..runtime.errors import DoubtscopeError
from ..runtime.seeds import stream
from ..training.task import Fitting, LeNetTask
from . import variational
from .method import Method

Moments = tuple[Tensor, Tensor]  # A mean and a variance.


@dataclass(frozen=True, eq=False)
class ClosedForm(Posterior):
    kind = "closed-form"
    why_no_maps = "The closed form draws no weights, so it has no heatmaps."
    mean: Tensor  # [P]
    variance: Tensor  # [P]

    @property
    def noise_size(self) -> int:
        return self.architecture.classes

    def passes(self, draws: int, seed: int) -> int:
        return 8

    def fixed_logits(self, images: Tensor, draws: int, seed: int, which: slice) -> Tensor:
        noise = torch.randn(1, draws, self.noise_size, generator=stream(seed, "fixed draws"))
        return self.independent_logits(images, noise.to(images.device))

    def draw(self, count: int, generator: torch.Generator) -> Weights:
        raise DoubtscopeError("The closed form draws no weights.")

    def independent_logits(self, images: Tensor, noise: Tensor) -> Tensor:
        mean, variance = self.moments(images)
        return torch.addcmul(mean, variance.sqrt(), noise.transpose(0, 1))

    def moments(self, images: Tensor) -> Moments:
        """The mean and the variance of the logits, each [1,N,K]."""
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
        """For each layer, the one that carries the means m and the one that carries the variances v.

        The second computes σ²m² + (σ² + μ²)v + σ_b² from m² and v side by side.
        """
        means, variances = (self.architecture.unflatten(flat[None]) for flat in (self.mean, self.variance))
        return [
            (mean, Layer(torch.cat([variance.weight, variance.weight + mean.weight.square()], dim=2), variance.bias))
            for mean, variance in zip(means, variances, strict=True)
        ]


def maximum(first: Moments, second: Moments) -> Moments:
    """The moments of the larger of two independent Gaussians. Working about the second mean keeps float32's digits."""
    gap, spread = first[0] - second[0], (first[1] + second[1]).clamp_min_(1e-12).sqrt_()
    scaled = (gap / spread).clamp_(-8, 8).mul_(2**-0.5)  # Further out the density is subnormal, which is slow.
    chance = scaled.erf().add_(1).div_(2)
    lift = scaled.square_().neg_().exp_().mul_(spread).div_(math.sqrt(2 * math.pi)).addcmul_(gap, chance)
    variance = torch.lerp(second[1], first[1], chance).addcmul_(lift, gap - lift)
    return lift + second[0], variance.clamp_min_(0)


def fit(task: LeNetTask, start: Posterior) -> Fitting:
    gaussian = variational.as_gaussian(start, "The closed form")
    yield ClosedForm(task.architecture, gaussian.mean, gaussian.std.square()), {}


ABOUT = "the variational posterior, with means and variances in place of draws"
METHOD = Method(ABOUT, variational.RECIPES, (ClosedForm,), fit, builds_on="variational", has_prior=True)
