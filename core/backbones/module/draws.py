"""The ways in which a user's network gives draws. Each works on private copies."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from ...runtime.seeds import seeded, stream
from ..predicting import some_members
from ..weight_noise import PERTURBATION, perturbed
from .dropout import Masks
from .modules import copy_of, weights_of

MAX_CACHED_BYTES = 2**30

Forward = Callable[[Tensor], Any]


class Draw(NamedTuple):
    number: int  # Which draw this is, counted from 0.
    total: int  # How many draws there are.
    seed: int
    start: int | None  # Under random sampling, the first image's position. None is fixed sampling.

    @property
    def purpose(self) -> str:
        return f"draw {self.number} at {self.start}"


@contextmanager
def running(draw: Draw) -> Iterator[None]:
    """Seed one pass, and switch off TorchScript's optimiser, which would change the operations after a few calls."""
    with seeded(draw.seed, draw.purpose), torch.jit.optimized_execution(False):
        yield


@dataclass(frozen=True, eq=False)
class Sampling:
    """A module that draws by itself. The other ways build on it."""

    method: ClassVar[str] = "sampling"
    recognised: ClassVar[str] = "a module that samples by itself"
    batches_own_draws: ClassVar[bool] = False  # Whether one pass can give each image a draw of its own.
    modules: Sequence[nn.Module]

    def forward(self, draw: Draw) -> Forward:
        return self.modules[0]


class Ensemble(Sampling):
    method = "ensemble"
    recognised = "a list of modules, as an ensemble"

    def forward(self, draw: Draw) -> Forward:
        chosen = some_members(len(self.modules), draw.total, stream(draw.seed, f"members at {draw.start}"))
        return self.modules[int(chosen[draw.number])]


class Dropout(Sampling):
    """A module whose dropout is all of the ordinary kind, which our masks reach."""

    method = "dropout"
    recognised = "a module with dropout, which is switched on"
    batches_own_draws = True

    def forward(self, draw: Draw) -> Forward:
        def run(images: Tensor) -> Any:
            with Masks(len(images), draw.number, draw.seed, draw.start):
                return self.modules[0](images)

        return run


class MixedDropout(Dropout):
    """A module in which some dropout draws its own masks. Images share those only if each goes in alone."""

    recognised = "a module with dropout, which is all switched on as in training; its batch norms stay in evaluation"
    batches_own_draws = False


@dataclass(frozen=True, eq=False)
class Perturbation(Sampling):
    method = "perturbation"
    recognised = f"a plain network, so each layer's weights get Gaussian noise of {PERTURBATION:.0%} of their size"
    _kept: dict[Draw, Forward] = field(default_factory=dict, repr=False)

    def forward(self, draw: Draw) -> Forward:
        """Give the module with this draw's weights. The last seed's fixed draws are kept, as many as fit in memory."""
        if draw in self._kept:
            return self._kept[draw]
        drawn = perturbed(self._weights.values(), draw.seed, draw.number, draw.start)
        forward = self._with(dict(zip(self._weights, drawn, strict=True)))
        if draw.start is None:
            if any((kept.seed, kept.total) != (draw.seed, draw.total) for kept in self._kept):
                self._kept.clear()
            if (len(self._kept) + 1) * sum(each.nbytes for each in drawn) <= MAX_CACHED_BYTES:
                self._kept[draw] = forward
        return forward

    @cached_property
    def _weights(self) -> dict[str, Tensor]:
        return weights_of(self.modules[0])

    def _with(self, weights: dict[str, Tensor]) -> Forward:
        if not any(isinstance(each, torch.jit.ScriptModule) for each in self.modules[0].modules()):
            return partial(torch.func.functional_call, self.modules[0], weights)
        copy = copy_of(self.modules[0])  # TorchScript cannot be called with other weights than its own.
        for name, weight in weights_of(copy).items():
            weight.requires_grad_(False).copy_(weights[name])
        return copy


WAYS_OF_DRAWING = ("ensemble", "sampling", "dropout", "perturbation")
