"""A factorised Gaussian, fitted by Bayes by Backprop.

Blundell et al., "Weight Uncertainty in Neural Networks": every weight is N(μ, σ²).
Kingma et al., "Variational Dropout and the Local Reparameterization Trick": a dense layer's
outputs are then independent Gaussians, N(xμ, x²σ²), and can be drawn in place of its weights.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from ..backbones.lenet.posterior import Posterior
from ..backbones.lenet.stacked import CONVOLUTIONS, Convolutions, Weights, dense, features, packed
from ..runtime.errors import DoubtscopeError
from ..training.loop import adam, descend, mean_nll
from ..training.recipe import Recipe
from ..training.task import Figures, LeNetTask
from .method import Method


@dataclass(frozen=True, eq=False)
class Gaussian(Posterior):
    kind = "gaussian"
    mean: Tensor  # [P]
    std: Tensor  # [P]

    @property
    def noise_size(self) -> int:
        return sum(self.noise_sizes)

    def draw(self, count: int, generator: torch.Generator) -> Weights:
        noise = torch.randn(count, len(self.mean), generator=generator, dtype=torch.float32)
        return packed(self.architecture.unflatten(torch.addcmul(self.mean, self.std, noise.to(self.mean.device))))

    @cached_property
    def noise_sizes(self) -> tuple[int, int]:
        """How many normals one draw needs for the convolutions' weights, and for the dense outputs."""
        sizes = self.architecture.sizes
        return sum(sizes[: 2 * CONVOLUTIONS]), sum(sizes[2 * CONVOLUTIONS + 1 :: 2])

    def independent_logits(self, images: Tensor, noise: Tensor, convolved: Convolutions = features) -> Tensor:
        count, draws, _ = noise.shape
        weight_noise, output_noise = noise.flatten(0, 1).split(list(self.noise_sizes), dim=1)
        # The images become groups of one image's channels, so that each meets only its own filters.
        logits = self.logits(images.flatten(0, 1)[None], weight_noise, output_noise, convolved)
        return logits.view(count, draws, -1).transpose(0, 1)

    def logits(self, images: Tensor, weight_noise: Tensor, output_noise: Tensor, convolved: Convolutions) -> Tensor:
        """Logits [T·N,K] from normals for the filters [T,·] and for the dense outputs [T·N,·].

        Filters are drawn whole: drawing a convolution's outputs would make its positions independent.
        """
        size = weight_noise.shape[1]
        filters = torch.addcmul(self.mean[:size], self.std[:size], weight_noise)
        hidden = convolved(images, self.architecture.unflatten(filters, CONVOLUTIONS)).reshape(1, -1, 400)
        means, variances = self._dense_moments
        noises = output_noise.split([layer.bias.shape[1] for layer in means], dim=1)
        for mean, variance, noise in zip(means, variances, noises, strict=True):
            outputs = torch.addcmul(dense(hidden, mean), dense(hidden.square(), variance).sqrt(), noise)
            hidden = outputs.relu()
        return outputs[0]

    @cached_property
    def _dense_moments(self) -> tuple[Weights, Weights]:
        unflatten = self.architecture.unflatten
        return unflatten(self.mean[None])[CONVOLUTIONS:], unflatten(self.std.square()[None])[CONVOLUTIONS:]


def softplus(rho: Tensor) -> Tensor:
    """In a sixth of the time of torch's own. The floor keeps a logarithm and a root finite."""
    return (rho.exp() + 1).log() + 1e-9


def kl(mean: Tensor, std: Tensor, prior_std: float) -> Tensor:
    """KL(q‖N(0, prior_std²)), summed over weights."""
    squares = (mean * mean).sum() + (std * std).sum()
    return squares / (2 * prior_std**2) - std.log().sum() + std.numel() * (math.log(prior_std) - 0.5)


def elbo_loss(logits: Tensor, labels: Tensor, mean: Tensor, std: Tensor, recipe: Recipe, count: int) -> Tensor:
    """The tempered ELBO's loss per example, for a training set of `count` images."""
    return mean_nll(logits, labels) + recipe.beta / count * kl(mean, std, recipe.prior_std)


def as_gaussian(start: Posterior, who: str) -> Gaussian:
    if type(start) is not Gaussian:
        raise DoubtscopeError(f"{who} starts from a Gaussian for every weight, such as a variational model.")
    return start


def fit(
    task: LeNetTask,
    start: Gaussian | None = None,
    unpack: Callable[[Tensor], tuple[Tensor, Convolutions]] | None = None,
) -> Iterator[tuple[Gaussian, Figures]]:
    """Fit the Gaussian. If the images carry more than pixels, `unpack` turns a batch into pixels and convolutions."""
    mean = (start.mean.clone() if start else task.initial_weights()[0]).requires_grad_()
    rho = (start.std.expm1().log() if start else torch.full_like(mean, task.recipe.initial_rho)).requires_grad_()
    filters, outputs = Gaussian(task.architecture, mean, rho).noise_sizes

    def objective(images: Tensor, labels: Tensor, mean: Tensor, rho: Tensor, *noise: Tensor) -> tuple[Tensor, Tensor]:
        std = softplus(rho)
        images, convolved = unpack(images) if unpack else (images, features)
        posterior, images = Gaussian(task.architecture, mean, std), task.standardise(images)
        logits = posterior.logits(images, noise[0], noise[1], convolved)[None]
        return elbo_loss(logits, labels, mean, std, task.recipe, len(task.images)), logits

    def randomness() -> list[Tensor]:
        return [task.normals(1, filters), task.normals(task.batch_size, outputs)]

    for figures in descend(task, [mean, rho], objective, adam([mean, rho], task), randomness):
        posterior = Gaussian(task.architecture, mean.detach().clone(), F.softplus(rho.detach()))
        yield posterior, figures | {"sigma": float(posterior.std.mean())}


RECIPES = {
    "mnist": Recipe(epochs=40, beta=0.03, translate=2, warp=0.15),
    "cifar10": Recipe(epochs=600, beta=0.04, learning_rate=0.01, batch_size=256, translate=2, mirror=True),
}
METHOD = Method("a Gaussian for every weight, fitted on the ELBO", RECIPES, (Gaussian,), fit, has_prior=True)
THESIS = replace(
    METHOD,
    about="variational, by the thesis's recipe on 10,000 images",
    recipes=dict.fromkeys(RECIPES, Recipe(epochs=40, beta=0.3, images=10_000, validation=5000, learning_rate=8e-3)),
)
