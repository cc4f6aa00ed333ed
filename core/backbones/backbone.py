"""A backbone is one trained network. What is fitted on its features makes a model of it.

A last layer is one matrix [K,D+1]. Its last column is the bias, and a constant 1 after the features multiplies that.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from typing import ClassVar, NamedTuple, Protocol, Self, runtime_checkable

import torch
from torch import Tensor

from ..runtime.seeds import stream
from .predicting import own_normals

KEPT_BYTES = 2**27  # The most that one seed's cached last layers may take. It holds 15 of a ResNet-50's.


class Features(NamedTuple):
    """What frozen networks make of N images."""

    values: Tensor  # [N,D+1], from the backbone.
    logits: Tensor | None = None  # [N,K], from the start, if the model has one.
    texture: Tensor | None = None  # [N,TEXTURES], from the pixels. A prediction has it only if it is read.


@dataclass(frozen=True, eq=False)
class Fitted(ABC):
    """What a method has fitted on frozen features. Its fields are the tensors that a model file stores."""

    kind: ClassVar[str]  # Its name in a model file.
    why_not_random: ClassVar[str | None] = None  # Why its draws do not follow a seed, if they do not.
    reads_texture: ClassVar[bool] = False

    @property
    def members(self) -> int | None:
        """The most draws that it can give, or None if it can give any number."""
        return None

    @property
    @abstractmethod
    def last_layer(self) -> Tensor:
        """The one layer [K,D+1] that stands for it, for scores and for a method that starts from it."""

    @abstractmethod
    def fits(self, classes: int, columns: int) -> bool:
        """Whether its tensors have the shapes that K `classes` and D+1 `columns` of features need."""

    @abstractmethod
    def drawn_logits(self, features: Features, draws: int, seed: int, start: int | None) -> Tensor:
        """Logits [T,N,K]. All images share the draws, unless `start` gives the position of the first."""

    def plain_logits(self, features: Features) -> Tensor:
        """Logits [N,K] with nothing drawn."""
        return features.values @ self.last_layer.T

    def tensors(self) -> dict[str, Tensor]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def on(self, device: torch.device) -> Self:
        return replace(self, **{name: each.to(device) for name, each in self.tensors().items()})


@dataclass(frozen=True, eq=False)
class Head(Fitted):
    """A posterior over a last layer."""

    matrix: Tensor  # The one layer that stands for the posterior: its mean, or its first member.

    @property
    def last_layer(self) -> Tensor:
        return self.matrix

    @property
    @abstractmethod
    def shapes(self) -> list[tuple[int, ...]]:
        """The shapes that its other tensors must have."""

    @abstractmethod
    def draw(self, count: int, generator: torch.Generator) -> Tensor:
        """Layers [T,K,D+1]. The noise comes from the CPU, so every device gets the same draws."""

    @abstractmethod
    def independent_logits(self, features: Tensor, normals: Tensor) -> Tensor:
        """Logits [T,N,K] with T draws for each image alone, from normals [N,T,K], or [N,T,M] for M members."""

    def fits(self, classes: int, columns: int) -> bool:
        return [each.shape for each in self.tensors().values()] == [(classes, columns), *self.shapes]

    def drawn_logits(self, features: Features, draws: int, seed: int, start: int | None) -> Tensor:
        values = features.values
        if start is not None:
            positions, size = range(start, start + len(values)), self.members or len(self.matrix)
            return self.independent_logits(values, own_normals(positions, draws, size, seed, values.device))
        group = max(KEPT_BYTES // (4 * self.matrix.numel()), 1)
        if self.members or draws <= group:
            return _under(_fixed_layers(self, draws, seed), values)
        generator = stream(seed, "fixed draws")
        counts = (min(group, draws - first) for first in range(0, draws, group))
        return torch.cat([_under(self.draw(count, generator), values) for count in counts])


@lru_cache(maxsize=8, typed=True)  # The heads of a comparison take turns on each batch.
def _fixed_layers(head: Head, draws: int, seed: int) -> Tensor:
    return head.draw(draws, stream(seed, "fixed draws")).contiguous()


def _under(layers: Tensor, features: Tensor) -> Tensor:
    """Logits [T,N,K] under layers [T,K,D+1], as one matrix product."""
    return (features @ layers.flatten(0, 1).T).unflatten(1, layers.shape[:2]).transpose(0, 1)


class Backbone(Protocol):
    @property
    def budget(self) -> int:
        """Bytes of working memory for one chunk of images."""

    @property
    def why_not_alone(self) -> str | None:
        """Why this network by itself does not stand for its model, if it does not."""

    @property
    def why_no_weight_noise(self) -> str | None: ...

    @property
    def last_layer(self) -> Tensor: ...

    def features(self, images: Tensor) -> Tensor:
        """What its last layer takes, [N,D+1]."""

    def logits(self, images: Tensor) -> Tensor:
        """The logits [N,K] of the network as it is, with no weights drawn."""

    def perturbed_logits(self, images: Tensor, copies: int, seed: int) -> Tensor:
        """Logits [S,N,K] of S copies of the network, each with the noise of `perturbed` on its weights."""


@runtime_checkable
class HasBackbone(Protocol):
    def backbone(self) -> Backbone:
        """The one network that stands for the model: its mean, or its first member."""
