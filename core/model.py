"""Models: images in, probabilities [T,N,K] out."""

import hashlib
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from itertools import pairwise
from typing import Any, Protocol

import torch
from torch import Tensor

from .backbones.lenet import stacked as lenet
from .backbones.lenet.members import Members
from .backbones.lenet.posterior import Posterior, tensors_of
from .data.pixels import Shape, as_batch, match_channels
from .methods.attention import Attention
from .methods.closed_form import ClosedForm
from .runtime.devices import default_budget, full_precision, within_memory
from .runtime.errors import check_choice, check_range
from .runtime.seeds import BLOCK, per_image, stream

SAMPLINGS = ("fixed", "random")
MAX_DRAWS = 1000
GROUP = 16  # Of many draws, this many meet all images before the next, so that their weights stay in the cache.


class Model(Hashable, Protocol):
    """All that measures, metrics and studies know about a classifier."""

    @property
    def name(self) -> str: ...

    @property
    def fingerprint(self) -> str: ...

    @property
    def device(self) -> torch.device: ...

    @property
    def card(self) -> Mapping[str, Any]: ...

    @property
    def classes(self) -> tuple[str, ...]: ...

    @property
    def input_shape(self) -> Shape: ...

    @property
    def members(self) -> int | None:
        """The most draws that it can give. None: any number."""

    def predict(
        self, images: Tensor, draws: int = 15, sampling: str = "fixed", seed: int = 0, *, start: int = 0
    ) -> Tensor: ...

    def plain(self, images: Tensor) -> Tensor:
        """Probabilities [N,K] without draws, or else their mean: the baseline that uncertainty must beat."""


class AnyModel(Model, Protocol):
    """What pages and heatmaps need besides."""

    @property
    def why_no_maps(self) -> str | None: ...

    @property
    def why_not_fixed(self) -> str | None: ...

    @property
    def recognised(self) -> str | None:
        """What a user's network was taken for."""

    def logits(self, images: Tensor, draws: int = 15, seed: int = 0) -> Tensor:
        """[T,N,K] under the fixed draws, with gradients."""

    def on(self, device: torch.device) -> "AnyModel": ...


@dataclass(frozen=True, eq=False)
class BayesianLeNet:
    """A posterior with what it takes to use it. Immutable, so that all visitors can share one."""

    name: str
    classes: tuple[str, ...]
    posterior: Posterior = field(repr=False)
    pixel_mean: Tensor = field(repr=False)  # [C,1,1]
    pixel_std: Tensor = field(repr=False)  # [C,1,1]
    card: Mapping[str, Any] = field(default_factory=dict, repr=False)  # See docs/files.md.
    memory_budget: int | None = None  # Bytes for one chunk; None suits the device.
    recognised = why_not_fixed = None

    @property
    def input_shape(self) -> Shape:
        return self.posterior.architecture.channels, lenet.SIDE, lenet.SIDE

    @cached_property
    def device(self) -> torch.device:
        return self.posterior.mean.device

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that decides a prediction, and of nothing else."""
        tensors = *tensors_of(self.posterior).values(), self.pixel_mean, self.pixel_std
        return hashlib.sha256(b"".join(tensor.numpy(force=True).tobytes() for tensor in tensors)).hexdigest()

    @property
    def members(self) -> int | None:
        return len(self.posterior.networks) if isinstance(self.posterior, Members) else None

    @property
    def why_no_maps(self) -> str | None:
        return {
            ClosedForm.kind: "The closed form draws no weights, so it has no heatmaps.",
            Attention.kind: "An attention model predicts in two passes, which no heatmap follows.",
        }.get(self.posterior.kind)

    @property
    def budget(self) -> int:
        return self.memory_budget or default_budget(self.device)

    def weights(self, draws: int = 15, seed: int = 0) -> lenet.Weights:
        """Fixed sampling's draws, with a leading axis of T in every layer. They are cached: do not write to them."""
        draws = draws_given(self, draws)
        return tuple(
            lenet.Layer(*(values.expand(draws, *values.shape[1:]) for values in layer))
            for layer in _fixed_draws(self.posterior, draws, seed)
        )

    def standardise(self, images: Tensor) -> Tensor:
        """Pixels in 0..1 → what the first layer takes, on the model's device."""
        images = match_channels(images.to(self.device, torch.float32), self.input_shape[0])
        return (images - self.pixel_mean) / self.pixel_std

    @torch.no_grad()
    def predict(
        self, images: Tensor, draws: int = 15, sampling: str = "fixed", seed: int = 0, *, start: int = 0
    ) -> Tensor:
        """Probabilities [T,N,K], on the model's device, for images [N,C,32,32] or one image [C,32,32].

        Under random sampling an image's draws follow from its position; `start` is the first one's.
        A posterior of M stored networks gives min(T, M) draws.
        """
        check_choice("sampling", sampling, SAMPLINGS)
        draws, images = draws_given(self, draws), as_batch(images, self.input_shape)
        if not len(images):
            return torch.empty(draws, 0, len(self.classes), device=self.device)
        sample = self._fixed_logits if sampling == "fixed" or draws == self.members else self._random_logits
        with full_precision(self.device):
            parts = within_memory(partial(sample, images, draws, seed, start), self.budget)
        return (parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)).softmax(2)

    @torch.no_grad()
    def plain(self, images: Tensor) -> Tensor:
        """The mean network's, or the first member's. One that was taught to disagree is no baseline alone."""
        if self.card.get("recipe", {}).get("method") == "shift-aware":
            return self.predict(images).mean(0)
        return self._mean_network.predict(images)[0]

    @cached_property
    def _mean_network(self) -> "BayesianLeNet":
        return replace(self, posterior=Members(self.posterior.architecture, self.posterior.mean[None]))

    def on(self, device: torch.device) -> "BayesianLeNet":
        tensors = {name: tensor.to(device) for name, tensor in tensors_of(self.posterior).items()}
        moved = self.pixel_mean.to(device), self.pixel_std.to(device)
        return replace(self, posterior=replace(self.posterior, **tensors), pixel_mean=moved[0], pixel_std=moved[1])

    def logits(self, images: Tensor, draws: int = 15, seed: int = 0, which: slice = slice(None)) -> Tensor:
        """`which` picks some of the draws, where all layers have their own."""
        images, posterior, draws = self.standardise(images), self.posterior, draws_given(self, draws)
        if isinstance(posterior, ClosedForm):
            noise = torch.randn(1, draws, len(self.classes), generator=stream(seed, "fixed draws"))
            return posterior.independent_logits(images, noise.to(self.device))
        weights = _fixed_draws(posterior, draws, seed)
        weights = weights if which.stop is None else lenet.some_draws(weights, which)
        return lenet.logits(images, weights, posterior.gains(images) if isinstance(posterior, Attention) else None)

    def _fixed_logits(self, images: Tensor, draws: int, seed: int, start: int, budget: int) -> list[Tensor]:
        if len(images) == 1:
            return [self.logits(images, draws, seed)]
        groups = [slice(None)]
        if isinstance(self.posterior, ClosedForm):
            passes = 8  # Its memory, in plain passes.
        elif len(_fixed_draws(self.posterior, draws, seed)[0].bias) < draws:
            passes = 1 + draws // 20  # Draws that share the convolutions need little.
        elif (passes := draws) > 2 * GROUP and draws * len(images) * lenet.ACTIVATION_BYTES > 2 * budget:
            passes, groups = GROUP, [slice(first, first + GROUP) for first in range(0, draws, GROUP)]
        chunks = images.split(max(1, budget // (passes * lenet.ACTIVATION_BYTES)))
        parts = [[self.logits(chunk, draws, seed, group) for chunk in chunks] for group in groups]
        return parts[0] if len(parts) == 1 else [torch.cat([torch.cat(each, dim=1) for each in parts])]

    def _random_logits(self, images: Tensor, draws: int, seed: int, start: int, budget: int) -> list[Tensor]:
        size = self.posterior.noise_size
        # Noise, the filters made of it, and the convolution's own copies of those.
        image_bytes = (self.members or draws) * (lenet.ACTIVATION_BYTES + 4 * 4 * size)
        step = BLOCK * max(1, budget // (BLOCK * image_bytes))
        parts = []
        for first, last in pairwise([*range(0, len(images), step), len(images)]):
            positions = range(start + first, start + last)
            noise = per_image(Tensor.normal_, (draws, size), positions, seed, "random draws", self.device)
            parts.append(self.posterior.independent_logits(self.standardise(images[first:last]), noise))
        return parts


def _draw(posterior: Posterior, draws: int, seed: int) -> lenet.Weights:
    return posterior.draw(draws, stream(seed, "fixed draws"))


_few_draws, _many_draws = lru_cache(48, typed=True)(_draw), lru_cache(2, typed=True)(_draw)


def _fixed_draws(posterior: Posterior, draws: int, seed: int) -> lenet.Weights:
    """Cached. A draw takes 250 KB, so only two large sets are kept."""
    return (_few_draws if draws <= 15 else _many_draws)(posterior, draws, seed)


def draws_given(model: Model, draws: int) -> int:
    """How many draws a model gives when it is asked for `draws`."""
    check_range("The number of draws", draws, 1, MAX_DRAWS, whole=True)
    return min(draws, model.members or draws)


def caveat(model: Model) -> str:
    """What must be said wherever its verdicts appear: what it, or the model that it started from, was taught."""
    recipe = model.card.get("recipe", {})
    noise = "saw Gaussian noise, Poisson noise and boxes in training"
    if recipe.get("method") == "shift-aware":
        facts = {"noisy": f"it {noise}", "outliers": "its disagreement on foreign images is trained in, not inferred"}
        opening = ""
    else:
        facts = {"noisy": f"that {noise}", "outliers": "whose answer to foreign images is trained in, not inferred"}
        opening = "it started from a shift-aware network "
    taught = [fact for name, fact in facts.items() if recipe.get(name)]
    return opening + ", and ".join(taught) if taught else ""


def draws_note(model: Model, draws: int) -> str | None:
    """For a model that gives fewer draws than it is asked for."""
    if model.members == 1:
        return f"{model.name} is one network, so it gives one draw and its epistemic part is not estimable."
    if model.members and model.members < draws:
        return f"{model.name} stores {model.members} networks, so it gives {model.members} draws, not {draws}."
    return None
