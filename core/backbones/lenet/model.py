"""A posterior over LeNet's weights as a model, and its mean network as a backbone."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Protocol, runtime_checkable

import torch
from torch import Tensor

from ...data.pixels import match_channels
from ...model import Card, Relevance, draws_given
from ...runtime.devices import default_budget, in_chunks
from ...runtime.seeds import BLOCK
from ..backbone import Head
from ..fingerprints import digest_of
from ..predicting import Predicting, own_normals
from ..weight_noise import perturbed
from . import lrp, stacked, ua_backprop
from .jacobian import gradient_norms
from .posterior import Posterior, WithHead
from .stacked import ACTIVATION_BYTES, Layer, Weights, some_draws

GROUP = 16  # Many draws are run in groups of this size, so that a group's weights stay in the cache.
BYTES_PER_MAP = 4 * 16_000  # Working memory for one class's gradient under one draw.

Pair = tuple[Tensor, Tensor]


@runtime_checkable
class HasPosterior(Protocol):
    """A model that is made of LeNet's weights. It can be stored, and any method can start from it."""

    posterior: Posterior
    pixel_mean: Tensor
    pixel_std: Tensor

    def backbone(self) -> "MeanLeNet": ...


@dataclass(frozen=True, eq=False, repr=False)
class BayesianLeNet(Predicting):
    name: str
    card: Card = field(repr=False)
    posterior: Posterior = field(repr=False)
    pixel_mean: Tensor = field(repr=False)  # [C,1,1]
    pixel_std: Tensor = field(repr=False)  # [C,1,1]
    memory_budget: int | None = None  # Bytes for one chunk of images. None takes the device's default.

    @cached_property
    def device(self) -> torch.device:
        return self.posterior.mean.device

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that decides a prediction, and of nothing else."""
        return digest_of([*self.posterior.tensors().values(), self.pixel_mean, self.pixel_std])

    @property
    def members(self) -> int | None:
        return self.posterior.members

    @property
    def budget(self) -> int:
        return self.memory_budget or default_budget(self.device)

    def on(self, device: torch.device) -> "BayesianLeNet":
        mean, std = self.pixel_mean.to(device), self.pixel_std.to(device)
        return replace(self, posterior=self.posterior.on(device), pixel_mean=mean, pixel_std=std)

    def backbone(self) -> "MeanLeNet":
        return MeanLeNet(self)

    def standardise(self, images: Tensor) -> Tensor:
        """Pixels in 0..1 → what the first layer takes, on the model's device."""
        images = match_channels(images.to(self.device, torch.float32), self.input_shape[0])
        return stacked.standardised(images, self.pixel_mean, self.pixel_std)

    def weights(self, draws: int = 15, seed: int = 0) -> Weights:
        """Fixed sampling's draws, with a leading axis of T in every layer. They are cached: do not write to them."""
        draws = draws_given(self, draws)
        return tuple(
            Layer(*(values.expand(draws, *values.shape[1:]) for values in layer))
            for layer in self.posterior.fixed_draws(draws, seed)
        )

    def logits(self, images: Tensor, draws: int = 15, seed: int = 0, which: slice = slice(None)) -> Tensor:
        return self.posterior.fixed_logits(self.standardise(images), draws_given(self, draws), seed, which)

    def drawn_logits(self, images: Tensor, draws: int, seed: int, start: int | None) -> Tensor:
        if start is not None:
            return self._random_logits(images, draws, seed, start)
        passes, groups = self.posterior.passes(draws, seed), [slice(None)]
        if len(images) > 1 and passes == draws > 2 * GROUP and draws * len(images) * ACTIVATION_BYTES > 2 * self.budget:
            passes, groups = GROUP, [slice(first, first + GROUP) for first in range(0, draws, GROUP)]

        def under(group: slice) -> Tensor:
            sizes = len(images), passes * ACTIVATION_BYTES, self.budget
            return _joined(in_chunks(lambda part: self.logits(images[part], draws, seed, group), *sizes), 1)

        return _joined([under(group) for group in groups], 0)

    def _random_logits(self, images: Tensor, draws: int, seed: int, start: int) -> Tensor:
        size = self.posterior.noise_size

        def work(part: slice) -> Tensor:
            noise = own_normals(range(start + part.start, start + part.stop), draws, size, seed, self.device)
            return self.posterior.independent_logits(self.standardise(images[part]), noise)

        # Memory goes to the noise, the filters made of it, and the convolution's own copies of those.
        image_bytes = (self.members or draws) * (ACTIVATION_BYTES + 4 * 4 * size)
        return _joined(in_chunks(work, len(images), image_bytes, self.budget, BLOCK), 1)

    def why_no_gradients(self) -> str | None:
        return self.posterior.why_no_maps

    why_no_relevance = why_no_gradients

    def relevance(self, image: Tensor, draws: int, seed: int, rule: str, also: int | None = None) -> Relevance:
        return self.quick_relevance(image, draws, seed, rule, None)

    def quick_relevance(self, image: Tensor, draws: int, seed: int, rule: str, only: int | None) -> Relevance:
        standardised = self.standardise(image[None])
        bounds = -self.pixel_mean / self.pixel_std, (1 - self.pixel_mean) / self.pixel_std
        wanted = slice(None) if only is None else slice(only, only + 1)
        chunks = self._by_draws(lambda some: lrp.relevance(standardised, some, rule, bounds, wanted), draws, seed)
        maps, logits = map(torch.cat, zip(*chunks, strict=True))
        return Relevance(maps, logits.softmax(1).mean(0)[wanted], torch.arange(len(self.classes))[wanted])

    def backpropagated_uncertainty(self, image: Tensor, draws: int, seed: int, measure: str) -> Tensor:
        chunks = self._by_draws(partial(ua_backprop.spread, self.standardise(image[None])), draws, seed)
        spreads, probs = zip(*chunks, strict=True)
        return ua_backprop.attribute(torch.stack(spreads).sum(0), torch.cat(probs), measure)[:, 0]

    def _by_draws(self, work: Callable[[Weights], Pair], draws: int, seed: int) -> list[Pair]:
        weights, draw_bytes = self.weights(draws, seed), len(self.classes) * BYTES_PER_MAP
        return in_chunks(lambda part: work(some_draws(weights, part)), len(weights[0].bias), draw_bytes, self.budget)


def _joined(parts: list[Tensor], axis: int) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts, axis)


class MeanLeNet:
    """The `Backbone` of a Bayesian LeNet."""

    why_no_weight_noise = None

    def __init__(self, model: BayesianLeNet) -> None:
        self.model, self.budget, self.why_not_alone = model, model.budget, model.posterior.why_not_alone
        self.architecture, self.network = model.posterior.architecture, model.posterior.mean
        self.weights = self.architecture.unflatten(self.network[None])

    @property
    def last_layer(self) -> Tensor:
        return self.architecture.last_layer(self.network)

    def features(self, images: Tensor) -> Tensor:
        return stacked.head_inputs(self.model.standardise(images), self.architecture, self.network)

    def logits(self, images: Tensor) -> Tensor:
        return self._under(self.weights, images)[0]

    def perturbed_logits(self, images: Tensor, copies: int, seed: int) -> Tensor:
        """The copies are the very ones that the same weights get when they are wrapped as a module."""
        draws = [perturbed((layer.weight[0] for layer in self.weights), seed, number) for number in range(copies)]
        pairs = zip(self.weights, zip(*draws, strict=True), strict=True)
        return self._under(
            tuple(Layer(torch.stack(each), layer.bias.expand(copies, -1)) for layer, each in pairs), images
        )

    def _under(self, weights: Weights, images: Tensor) -> Tensor:
        images, image_bytes = self.model.standardise(images), len(weights[0].bias) * ACTIVATION_BYTES
        return _joined(
            in_chunks(lambda part: stacked.logits(images[part], weights), len(images), image_bytes, self.budget), 1
        )

    def gradient_norms(self, copies: Tensor) -> Pair:
        return gradient_norms(self.model.standardise(copies), self.weights)

    def why_no_gradients(self) -> None:
        return None

    def on(self, device: torch.device) -> "MeanLeNet":
        return MeanLeNet(self.model.on(device))

    def with_head(self, head: Head, card: Card) -> BayesianLeNet:
        trunk = self.network[: -head.matrix.numel()]
        network = torch.cat([trunk, head.matrix[:, :-1].flatten(), head.matrix[:, -1]])
        return replace(self.model, card=card, posterior=WithHead(self.architecture, network, head))
