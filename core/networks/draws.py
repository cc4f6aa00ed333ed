"""The ways in which a user's network gives draws. Each works on private copies in evaluation mode."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from ..seeds import MAX_SEED, per_image, stream

PERTURBATION = 0.01  # Of the root mean square weight of each unit or filter.
MAX_CACHED_BYTES = 2**30

_GLOBAL_GENERATOR = threading.RLock()

Forward = Callable[[Tensor], Any]


class Draw(NamedTuple):
    number: int  # t
    total: int  # T
    seed: int
    start: int | None  # Under random sampling, the first image's position. None is fixed sampling.

    @property
    def purpose(self) -> str:
        return f"draw {self.number} at {self.start}"


def copy_of(module: Any) -> Any:
    """Pruning and weight norm keep computed weights as attributes, which `deepcopy` refuses."""
    values = [value for each in module.modules() for value in vars(each).values()]
    return deepcopy(
        module, {id(each): each.detach().clone() for each in values if isinstance(each, Tensor) and not each.is_leaf}
    )


def _cuda_devices() -> range:
    return range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)


@contextmanager
def seeded(seed: int, purpose: str) -> Iterator[None]:
    """Modules that sample use the global generator. It is put back afterwards."""
    with _GLOBAL_GENERATOR, torch.random.fork_rng(_cuda_devices()):
        state = int(torch.randint(MAX_SEED, (), generator=stream(seed, purpose)))
        torch.default_generator.manual_seed(state)
        for device in _cuda_devices():
            torch.cuda.default_generators[device].manual_seed(state)
        if torch.backends.mps.is_available():
            torch.mps.manual_seed(state)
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

    def concrete(self, draw: Draw) -> tuple[nn.Module, Forward]:
        """A module that holds this draw's weights and may be hooked, and how to call it."""
        module = copy_of(self.forward(draw))
        assert isinstance(module, nn.Module)
        return module, module


@dataclass(frozen=True, eq=False)
class Ensemble(Sampling):
    method = "ensemble"
    recognised = "a list of modules, as an ensemble"

    def forward(self, draw: Draw) -> Forward:
        """Without replacement."""
        order = torch.randperm(len(self.modules), generator=stream(draw.seed, f"members at {draw.start}"))
        return self.modules[draw.number if draw.total == len(self.modules) else int(order[draw.number])]


@dataclass(frozen=True, eq=False)
class Dropout(Sampling):
    method = "dropout"
    recognised = "a module with dropout, which is switched on"
    batches_own_draws = True

    def forward(self, draw: Draw) -> Forward:
        return partial(_with_masks, self.modules[0], draw)

    def concrete(self, draw: Draw) -> tuple[nn.Module, Forward]:
        module = copy_of(self.modules[0])
        return module, partial(_with_masks, module, draw)


@dataclass(frozen=True, eq=False)
class Awake(Sampling):
    """For dropout that no mask of ours can reach: in recurrent or scripted layers, or behind `if self.training`."""

    method = "dropout"
    recognised = "a module with dropout, which training mode switches on; its batch norms stay in evaluation"

    @cached_property
    def _module(self) -> nn.Module:
        module = copy_of(self.modules[0])
        for each in module.modules():
            each.training = not hasattr(each, "running_mean")
        return module

    def forward(self, draw: Draw) -> Forward:
        return self._module


def _with_masks(module: nn.Module, draw: Draw, images: Tensor) -> Any:
    with _Masks(draw, len(images)):
        return module(images)


class _Masks(TorchFunctionMode):
    """Answers every call of dropout with a mask of ours, while the module and its batch norms stay in evaluation."""

    def __init__(self, draw: Draw, images: int) -> None:
        super().__init__()
        self.draw, self.images, self.calls = draw, images, 0

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        if function not in (F.dropout, F.dropout1d, F.dropout2d, F.dropout3d):
            return function(*arguments, **options or {})
        values, rate, (number, _, seed, start) = arguments[0], options["p"], self.draw
        shape = values.shape if function is F.dropout else (*values.shape[:2], *[1] * (values.ndim - 2))
        self.calls += 1
        purpose = f"mask {self.calls} of draw {number}"
        if shape[0] != self.images:  # Its first axis is not the images, so they will have to come one at a time.
            uniforms = torch.rand(shape, generator=stream(seed, f"{purpose} at {start}"))
        elif start is None:
            uniforms = torch.rand(shape[1:], generator=stream(seed, purpose))
        else:
            uniforms = per_image(Tensor.uniform_, shape[1:], range(start, start + self.images), seed, purpose)
        return values * ((uniforms >= rate) / max(1 - rate, 1e-9)).to(values)


@dataclass(frozen=True, eq=False)
class Perturbation(Sampling):
    method = "perturbation"
    recognised = f"a plain network, so each layer's weights get Gaussian noise of {PERTURBATION:.0%} of their size"
    _kept: dict[Draw, dict[str, Tensor]] = field(default_factory=dict, repr=False)

    def forward(self, draw: Draw) -> Forward:
        return partial(torch.func.functional_call, self.modules[0], self._weights(draw))

    def concrete(self, draw: Draw) -> tuple[nn.Module, Forward]:
        module = copy_of(self.modules[0])
        module.load_state_dict(self._weights(draw), strict=False)
        return module, module

    @cached_property
    def _sizes(self) -> dict[str, Tensor]:
        """Unit by unit: one size for a whole layer would swamp its small filters, which batch norm then amplifies."""
        weights = {name: weight for name, weight in self.modules[0].named_parameters() if weight.ndim > 1}
        return {
            name: each.square().mean(list(range(1, each.ndim)), keepdim=True).sqrt() for name, each in weights.items()
        }

    def _weights(self, draw: Draw) -> dict[str, Tensor]:
        """Biases and normalisation layers are left alone. One seed's fixed draws are kept, as far as they fit."""
        if draw in self._kept:
            return self._kept[draw]
        generator = stream(draw.seed, draw.purpose)
        weights = {
            name: weight.addcmul(size, torch.randn(weight.shape, generator=generator).to(weight), value=PERTURBATION)
            for name, weight in self.modules[0].named_parameters()
            if (size := self._sizes.get(name)) is not None
        }
        if draw.start is None:
            if any((kept.seed, kept.total) != (draw.seed, draw.total) for kept in self._kept):
                self._kept.clear()
            if (len(self._kept) + 1) * sum(each.nbytes for each in weights.values()) <= MAX_CACHED_BYTES:
                self._kept[draw] = weights
        return weights


METHODS = ("ensemble", "sampling", "dropout", "perturbation")
