"""A posterior that is a few stored networks."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import torch
from torch import Tensor

from .stacked import Architecture, Weights, logits, packed


@dataclass(frozen=True, eq=False)
class Members:
    kind: ClassVar[str] = "members"
    architecture: Architecture
    networks: Tensor  # [M,P]

    @classmethod
    def rounded(cls, architecture: Architecture, networks: Tensor) -> "Members":
        """To half precision before any figure is measured, so that the file is half the size and loses nothing."""
        return cls(architecture, networks.detach().half().float())

    @property
    def mean(self) -> Tensor:
        """The first: the average of separately trained networks is no classifier."""
        return self.networks[0]

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [(max(len(self.networks), 1), sum(self.architecture.sizes))]

    @property
    def noise_size(self) -> int:
        return len(self.networks)

    def draw(self, count: int, generator: torch.Generator) -> Weights:
        """Without replacement."""
        if count >= len(self.networks):
            return self._all
        chosen = torch.randperm(len(self.networks), generator=generator)[:count]
        return packed(self.architecture.unflatten(self.networks[chosen]))

    def independent_logits(self, images: Tensor, noise: Tensor) -> Tensor:
        chosen = noise[:, 0].topk(noise.shape[1]).indices.T
        return logits(images, self._all).take_along_dim(chosen[..., None], dim=0)

    @cached_property
    def _all(self) -> Weights:
        return packed(self.architecture.unflatten(self.networks))
