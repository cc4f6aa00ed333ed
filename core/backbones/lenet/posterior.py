"""What LeNet needs of a posterior over its weights, and the two that several methods share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import TYPE_CHECKING, ClassVar

import torch
from torch import Tensor

from ...runtime.seeds import stream
from ..backbone import Head
from ..predicting import own_members, some_members
from . import stacked
from .stacked import Architecture, Layer, Weights, packed


@dataclass(frozen=True, eq=False)
class Posterior(ABC):
    """The fields after `architecture` are the tensors that a model file stores. A network is a flat vector [P]."""

    kind: ClassVar[str]  # Its name in a model file.
    why_no_maps: ClassVar[str | None] = None
    why_not_alone: ClassVar[str | None] = None  # Why `mean` by itself does not stand for it.
    architecture: Architecture

    if TYPE_CHECKING:

        @property
        def mean(self) -> Tensor:
            """The one network that stands for the posterior."""

    @property
    def members(self) -> int | None:
        return None

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        """The shapes that its tensors must have. By default each is a network."""
        return [(sum(self.architecture.sizes),)] * len(self.tensors())

    @property
    @abstractmethod
    def noise_size(self) -> int:
        """The number of normals that one draw takes in `independent_logits`."""

    @abstractmethod
    def draw(self, count: int, generator: torch.Generator) -> Weights:
        """Draw weights. A layer's leading axis is `count`, or 1 if all draws share it. Shared layers come first.

        The noise comes from the CPU, so every device gets the same draws.
        """

    @abstractmethod
    def independent_logits(self, images: Tensor, noise: Tensor) -> Tensor:
        """Logits [T,N,K] with T draws for each standardised image alone, from normals [N,T,noise_size]."""

    def fixed_draws(self, draws: int, seed: int, which: slice = slice(None)) -> Weights:
        """The seed's draws, which are cached and must not be written to. `which` picks some, if no layer is shared."""
        weights = (_few_draws if draws <= 15 else _many_draws)(self, draws, seed)
        return weights if which.stop is None else stacked.some_draws(weights, which)

    def fixed_logits(self, images: Tensor, draws: int, seed: int, which: slice) -> Tensor:
        return stacked.logits(images, self.fixed_draws(draws, seed, which))

    def passes(self, draws: int, seed: int) -> int:
        """How many single networks' memory `fixed_logits` takes. Draws that share the convolutions need little."""
        return draws if len(self.fixed_draws(draws, seed)[0].bias) == draws else 1 + draws // 20

    def tensors(self) -> dict[str, Tensor]:
        return {each.name: getattr(self, each.name) for each in fields(self)[1:]}

    def on(self, device: torch.device) -> "Posterior":
        return type(self)(self.architecture, *(each.to(device) for each in self.tensors().values()))


def _draw(posterior: Posterior, draws: int, seed: int) -> Weights:
    return posterior.draw(draws, stream(seed, "fixed draws"))


# A draw takes 250 KB, so only two large sets are kept.
_few_draws, _many_draws = lru_cache(48, typed=True)(_draw), lru_cache(2, typed=True)(_draw)


@dataclass(frozen=True, eq=False)
class Members(Posterior):
    """A few stored networks."""

    kind = "members"
    networks: Tensor  # [M,P]

    @classmethod
    def rounded(cls, architecture: Architecture, networks: Tensor) -> "Members":
        """Round to half precision before any figure is measured, so that the file is half the size at no loss."""
        return cls(architecture, networks.detach().half().float())

    @property
    def mean(self) -> Tensor:
        """The first network, as the average of separately trained ones is no classifier."""
        return self.networks[0]

    @property
    def members(self) -> int:
        return len(self.networks)

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [(max(self.members, 1), sum(self.architecture.sizes))]

    @property
    def noise_size(self) -> int:
        return self.members

    def draw(self, count: int, generator: torch.Generator) -> Weights:
        return packed(self.architecture.unflatten(self.networks[some_members(self.members, count, generator)]))

    def independent_logits(self, images: Tensor, noise: Tensor) -> Tensor:
        return own_members(stacked.logits(images, self.fixed_draws(self.members, 0)), noise)


@dataclass(frozen=True, eq=False)
class WithHead(Posterior):
    """One network up to its last layer, and a head there. LRP follows its draws as it does any others."""

    mean: Tensor  # Its last layer is the head's `matrix`.
    head: Head

    @classmethod
    def of(cls, head: type[Head], architecture: Architecture, mean: Tensor, **tensors: Tensor) -> "WithHead":
        return cls(architecture, mean, head(architecture.last_layer(mean), **tensors))

    @property
    def kind(self) -> str:  # type: ignore[override]
        return self.head.kind

    @property
    def members(self) -> int | None:
        return self.head.members

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [(sum(self.architecture.sizes),), *self.head.shapes]

    @property
    def noise_size(self) -> int:
        return self.members or self.architecture.classes

    def draw(self, count: int, generator: torch.Generator) -> Weights:
        matrices = self.head.draw(count, generator)
        return *self.architecture.unflatten(self.mean[None])[:-1], Layer(matrices[..., :-1], matrices[..., -1])

    def independent_logits(self, images: Tensor, noise: Tensor) -> Tensor:
        return self.head.independent_logits(stacked.head_inputs(images, self.architecture, self.mean), noise)

    def tensors(self) -> dict[str, Tensor]:
        return {"mean": self.mean} | {name: each for name, each in self.head.tensors().items() if name != "matrix"}

    def on(self, device: torch.device) -> "WithHead":
        return self.of(type(self.head), self.architecture, **{name: t.to(device) for name, t in self.tensors().items()})
