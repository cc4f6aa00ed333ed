"""A backbone is one trained network. A head takes the place of its last linear layer, and makes a model of it.

A last layer is one matrix [K,D+1]. Its last column is the bias, and a constant 1 after the features multiplies that.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import ClassVar, Protocol, runtime_checkable

import torch
from torch import Tensor

from ..model import Card, Model


@dataclass(frozen=True, eq=False)
class Head(ABC):
    """A posterior over a last layer. Its fields are the tensors that a model file stores."""

    kind: ClassVar[str]  # Its name in a model file.
    matrix: Tensor  # The one layer that stands for the posterior: its mean, or its first member.

    @property
    def members(self) -> int | None:
        return None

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

    def tensors(self) -> dict[str, Tensor]:
        return {each.name: getattr(self, each.name) for each in fields(self)}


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

    def with_head(self, head: Head, card: Card) -> Model: ...


@runtime_checkable
class HasBackbone(Protocol):
    def backbone(self) -> Backbone:
        """The one network that stands for the model: its mean, or its first member."""
