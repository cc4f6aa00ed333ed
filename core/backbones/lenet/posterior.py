"""Posteriors over LeNet's weights, one file a method. Each file's `fit` trains it."""

from collections.abc import Hashable
from dataclasses import fields
from typing import Any, ClassVar, Protocol

import torch
from torch import Tensor

from .stacked import Architecture, Weights


class Posterior(Hashable, Protocol):
    """A frozen dataclass of an architecture and then the tensors that a model file stores."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    kind: ClassVar[str]  # Its name in a model file.

    @property
    def architecture(self) -> Architecture: ...

    @property
    def mean(self) -> Tensor:
        """One network [P] that stands for the posterior."""

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        """What its tensors must have, to fit the architecture."""

    @property
    def noise_size(self) -> int:
        """Normals for one draw in `independent_logits`."""

    def draw(self, count: int, generator: torch.Generator) -> Weights:
        """A layer's leading axis is `count`, or 1 where all draws share it. Shared layers come first.

        The noise comes from the CPU, so every device gets the same draws.
        """

    def independent_logits(self, images: Tensor, noise: Tensor) -> Tensor:
        """Logits [T,N,K] with T draws for each standardised image alone, from normals [N,T,noise_size]."""


def tensors_of(posterior: Posterior) -> dict[str, Tensor]:
    return {field.name: getattr(posterior, field.name) for field in fields(posterior)[1:]}
