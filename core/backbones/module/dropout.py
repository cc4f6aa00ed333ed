"""Switching on all of a module's dropout at once, and nothing else of its training mode.

Ordinary dropout gets masks of ours, which a whole batch can share. Every other kind (in attention, in recurrent or
scripted layers, drop path, anything behind `if self.training`) runs as in training, on torch's own generator.
"""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from ...runtime.errors import DoubtscopeError
from ...runtime.seeds import per_image, stream
from .modules import copy_of

_aten = torch.ops.aten
_OF_VALUES = (F.dropout, torch.dropout, _aten.dropout.default, _aten.dropout_.default)
_OF_CHANNELS = (
    F.dropout1d,
    F.dropout2d,
    F.dropout3d,
    torch.feature_dropout,
    _aten.feature_dropout.default,
    _aten.feature_dropout_.default,
)


class Masks(TorchFunctionMode):
    """Answers every call of ordinary dropout with a mask of ours.

    Without `start` all images share the masks. With it, each has its own, which follow from its position.
    """

    def __init__(self, images: int, number: int = 0, seed: int = 0, start: int | None = None) -> None:
        super().__init__()
        self.images, self.number, self.seed, self.start = images, number, seed, start
        self.calls = 0

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        options = options or {}
        if function not in _OF_VALUES and function not in _OF_CHANNELS:
            return function(*arguments, **options)
        values, rate = arguments[0], options["p"] if "p" in options else arguments[1]
        if not rate:
            return values
        shape = values.shape if function in _OF_VALUES else (*values.shape[:2], *[1] * (values.ndim - 2))
        self.calls += 1
        mask = ((self._uniforms(shape) >= rate) / max(1 - rate, 1e-9)).to(values.device, values.dtype)
        return values.mul_(mask) if options.get("inplace") else values * mask

    def _uniforms(self, shape: tuple[int, ...]) -> Tensor:
        purpose = f"mask {self.calls} of draw {self.number}"
        if shape[0] != self.images:  # Its first axis is not the images, so they will have to come one at a time.
            return torch.rand(shape, generator=stream(self.seed, f"{purpose} at {self.start}"))
        if self.start is None:
            return torch.rand(shape[1:], generator=stream(self.seed, purpose))
        return per_image(Tensor.uniform_, shape[1:], range(self.start, self.start + self.images), self.seed, purpose)


class Randomness(NamedTuple):
    """How much chance there is in one pass. It is counted, since a rare drop need not show in a few answers."""

    masks: int  # How often ordinary dropout was called.
    generators: bytes  # The state in which the pass leaves torch's generators. Empty if it does not use them.
    unseeded: bool  # Whether the same seed gave another answer.


class Woken(NamedTuple):
    module: nn.Module
    randomness: Randomness
    left_asleep: list[str]  # Kinds of layer that cannot run in training mode.


Run = Callable[[Callable[[Tensor], Any]], Tensor]  # Calls a forward function on probe images, always under one seed.


def randomness_of(module: nn.Module, run: Run) -> Randomness:
    counted: list[tuple[int, bytes]] = []

    def forward(images: Tensor) -> Any:
        before = _generators(images.device)
        with Masks(len(images)) as masks:
            output = module(images)
        after = _generators(images.device)
        counted.append((masks.calls, b"" if after == before else after))
        return output

    first, second = run(forward), run(forward)
    return Randomness(*counted[0], unseeded=not alike(first, second))


def alike(first: Tensor, second: Tensor) -> bool:
    """Whether two sets of logits are the same but for rounding."""
    return bool((first - second).abs().max() <= 1e-4 * first.abs().max())


def _generators(device: torch.device) -> bytes:
    states = [torch.get_rng_state()]
    if device.type != "cpu":
        states.append(torch.get_device_module(device).get_rng_state(device))
    return b"".join(state.numpy(force=True).tobytes() for state in states)


def wake(module: nn.Module, asleep: Randomness, run: Run) -> Woken:
    """A copy with those kinds of layer in training mode that have dropout. `asleep` is how it runs in evaluation."""

    def attempt(kinds: Collection[str]) -> Randomness | None:
        """Try training mode. Give None if it wants labels, has other outputs, or learns from the images."""
        copy = _in_training(module, kinds)
        try:
            randomness = randomness_of(copy, run)
        except DoubtscopeError:
            return None
        pairs = zip(module.buffers(), copy.buffers(), strict=False)
        learns = any(old.is_floating_point() and not old.equal(new) for old, new in pairs)
        # A module that samples by itself may keep its last draw in a buffer.
        return None if learns and not asleep.generators else randomness

    kinds = list(dict.fromkeys(_kind(each) for each in module.modules() if not _is_norm(each)))
    awake = kinds
    if not (most := attempt(kinds)):
        awake, most = [], asleep
        for kind in kinds:
            if randomness := attempt([*awake, kind]):
                awake, most = [*awake, kind], randomness
    left_asleep = [kind for kind in kinds if kind not in awake]
    if most == asleep:
        return Woken(_in_training(module, ()), asleep, left_asleep)
    # What adds no chance goes back to evaluation, where it may, for example, apply a temperature.
    for kind in kinds:
        fewer = [each for each in awake if each != kind]
        if fewer != awake and attempt(fewer) == most:
            awake = fewer
    return Woken(_in_training(module, awake), most, left_asleep)


def _kind(layer: nn.Module) -> str:
    return getattr(layer, "original_name", type(layer).__name__)


def _is_norm(layer: nn.Module) -> bool:
    return hasattr(layer, "running_mean")


def _in_training(module: nn.Module, kinds: Collection[str]) -> nn.Module:
    copy = copy_of(module, share_weights=True)
    for layer in copy.modules():
        if _kind(layer) in kinds and not _is_norm(layer):
            layer.training = True
    return copy
