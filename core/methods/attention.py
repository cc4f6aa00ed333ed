"""Uncertainty mitigation, after Wang et al. in Ma's report: a first pass finds the doubt, and a second attends to it.

M is the UA-Backprop map of the total entropy, scaled to 0..1, and A = (1 − M)⊙M. The first pooled feature maps are
multiplied by 1 + αA. M comes from a few stored draws of the starting model, so training and prediction see the same.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from ..backbones.lenet import ua_backprop
from ..backbones.lenet.posterior import Posterior
from ..backbones.lenet.stacked import Convolutions, Layer, features, first_maps, logits, packed, second_maps
from ..runtime.seeds import stream
from ..training.recipe import varied
from ..training.task import Fitting, LeNetTask
from . import variational
from .method import Method
from .variational import Gaussian

GUIDES = 2
CHUNK = 16


@dataclass(frozen=True, eq=False)
class Attention(Gaussian):
    kind = "attention"
    why_no_maps = "An attention model predicts in two passes, which no heatmap follows."
    why_not_alone = "An attention model predicts in two passes, so it is not one network."
    guides: Tensor  # [GUIDES,P]
    alpha: Tensor

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [*super().shapes[:2], (GUIDES, sum(self.architecture.sizes)), ()]

    def fixed_logits(self, images: Tensor, draws: int, seed: int, which: slice) -> Tensor:
        return logits(images, self.fixed_draws(draws, seed, which), partial(_attending, self.gains(images)))

    def independent_logits(self, images: Tensor, noise: Tensor, convolved: Convolutions = features) -> Tensor:
        """`Gaussian` turns the images into groups of channels here, so their gains are laid out in the same way."""
        return super().independent_logits(images, noise, partial(_attending, self.gains(images).transpose(0, 1)))

    def gains(self, images: Tensor) -> Tensor:
        """The factors 1 + αA [N,1,32,32] by which attention scales the maps of standardised images."""
        if not self.alpha:
            return torch.ones_like(images[:, :1])
        guides = packed(self.architecture.unflatten(self.guides))
        totals = [
            ua_backprop.attribute(*ua_backprop.spread(part, guides), "entropy")[2] for part in images.split(CHUNK)
        ]
        scaled = ua_backprop.to_unit_range(torch.cat(totals).flatten(1)).view_as(images[:, :1])
        return 1 + self.alpha * (1 - scaled) * scaled


def _attending(gains: Tensor, images: Tensor, convolutions: Sequence[Layer]) -> Tensor:
    """LeNet's `features`, with the first pooled maps multiplied by gains [N,G,32,32]."""
    maps, gains = first_maps(images, convolutions[0]), F.avg_pool2d(gains[..., 2:-2, 2:-2], 2).to(images)
    if maps.ndim == 5:
        return second_maps(maps * gains.movedim(0, -1)[:, None], convolutions[1])
    return second_maps((maps.unflatten(1, (gains.shape[1], -1)) * gains[:, :, None]).flatten(1, 2), convolutions[1])


def fit(task: LeNetTask, start: Posterior) -> Fitting:
    start = variational.as_gaussian(start, "Attention")
    noise = torch.randn(GUIDES, len(start.mean), generator=stream(task.recipe.seed, "guides")).to(task.device)
    alpha = torch.tensor(task.recipe.alpha, device=task.device)
    first = Attention(task.architecture, start.mean, start.std, start.mean + start.std * noise, alpha)
    # As a further channel, the gains are warped along with their image.
    images = torch.cat([task.images, first.gains(task.standardise(task.images))], dim=1)
    task = replace(task, recipe=task.recipe.second_stage(), images=images)
    for now, figures in variational.fit(task, start, lambda batch: (batch[:, :-1], partial(_attending, batch[:, -1:]))):
        yield replace(first, mean=now.mean, std=now.std), figures


ABOUT = "variational, trained further with attention from its own uncertainty map"
RECIPES = varied(variational.RECIPES, alpha=0.2, second_share=0.1, second_rate=0.001)
METHOD = Method(ABOUT, RECIPES, (Attention,), fit, builds_on="variational", has_prior=True)
