"""A factorised Gaussian, fitted by Bayes by Backprop.

Blundell et al., "Weight Uncertainty in Neural Networks": every weight is N(μ, σ²).
Kingma et al., "Variational Dropout and the Local Reparameterization Trick": a dense layer's
outputs are then independent Gaussians, N(xμ, x²σ²), and can be drawn in place of its weights.
"""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from ..lenet import CONVOLUTIONS, Architecture, Layer, Weights, dense, features


@dataclass(frozen=True, eq=False)
class Gaussian:
    architecture: Architecture
    mean: Tensor  # [P]
    std: Tensor  # [P]

    def draw(self, count: int, generator: torch.Generator) -> Weights:
        """Whole sets of weights. The noise comes from the CPU, so every device gets the same ones."""
        noise = torch.randn(count, len(self.mean), generator=generator, dtype=torch.float32)
        layers = self.architecture.unflatten(torch.addcmul(self.mean, self.std, noise.to(self.mean.device)))
        return tuple(Layer(layer.weight.contiguous(), layer.bias.contiguous()) for layer in layers)

    def kl(self, prior_std: float) -> Tensor:
        """KL(q‖N(0, prior_std²)), summed over weights."""
        ratio = self.std / prior_std
        return ((ratio.square() + (self.mean / prior_std).square() - 1) / 2 - ratio.log()).sum()

    @cached_property
    def noise_sizes(self) -> tuple[int, int]:
        """Normals that one draw needs: for the convolutions' weights, and for the dense outputs."""
        sizes = self.architecture.sizes
        return sum(sizes[: 2 * CONVOLUTIONS]), sum(sizes[2 * CONVOLUTIONS + 1 :: 2])

    def independent_logits(self, images: Tensor, noise: Tensor) -> Tensor:
        """Logits [T,N,K] with T draws for each image alone, from normals [N,T,sum(noise_sizes)]."""
        count, draws, _ = noise.shape
        weight_noise, output_noise = noise.flatten(0, 1).split(list(self.noise_sizes), dim=1)
        # The images become groups of one image's channels, so that each meets only its own filters.
        logits = self.logits(images.flatten(0, 1)[None], weight_noise, output_noise)
        return logits.view(count, draws, -1).transpose(0, 1)

    def logits(self, images: Tensor, weight_noise: Tensor, output_noise: Tensor) -> Tensor:
        """Logits [T·N,K] from normals for the filters [T,·] and for the dense outputs [T·N,·].

        Filters are drawn whole: drawing a convolution's outputs would make its positions independent.
        """
        size = weight_noise.shape[1]
        filters = torch.addcmul(self.mean[:size], self.std[:size], weight_noise)
        hidden = features(images, self.architecture.unflatten(filters, CONVOLUTIONS)).reshape(1, -1, 400)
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
