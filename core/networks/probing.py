"""Finding out what a user's modules are, by running a few images through them."""

import hashlib
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ..data.pixels import Shape
from ..errors import DoubtscopeError
from ..seeds import stream
from .draws import Awake, Draw, Dropout, Ensemble, Forward, Perturbation, Sampling, seeded

_NEEDS = {
    "ensemble": "that takes a list of modules",
    "sampling": "it gives the same answer every time",
    "dropout": "no dropout changes its answer",
    "perturbation": "it has no weights",
}


class Behaviour(NamedTuple):
    """What a few probe images showed."""

    draws: Sampling
    classes: int
    repeats: bool  # A seed gives the same draw again.
    shares: bool  # And the same to every image of a batch.
    has_gradients: bool
    fingerprint: str


class _Reseeded(Dropout):
    """Draw 1's masks under another state of the global generator: any difference is the module's own sampling."""

    def forward(self, draw: Draw) -> Forward:
        masked = super().forward(draw)

        def run(images: Tensor) -> Any:
            with seeded(draw.seed, "another state"):
                return masked(images)

        return run


@torch.no_grad()
def probe(
    name: str,
    modules: Sequence[nn.Module],
    shape: Shape,
    names: Sequence[str] | None,
    method: str | None,
    call: Callable[[Forward, Tensor, Draw], Tensor],
) -> Behaviour:
    probes = torch.rand(3, *shape, generator=stream(0, "probes"))

    def run(draws: Sampling, number: int = 0, images: Tensor = probes) -> Tensor:
        draw = Draw(number, len(modules), 0, None)
        return call(draws.forward(draw), images, draw)

    def alike(first: Tensor, second: Tensor) -> bool:
        return bool((first - second).abs().max() <= 1e-4 * first.abs().max())

    plain, last_step = [run(Sampling([module])) for module in modules], ""
    with torch.enable_grad(), suppress(DoubtscopeError):
        last_step = getattr(run(Sampling(modules), 0, probes.clone().requires_grad_()).grad_fn, "name", str)()
    _check_logits(name, plain, names, last_step)

    def wakes() -> bool:
        with suppress(DoubtscopeError):  # In training mode a module may want labels, or give other outputs.
            return not run(awake := Awake(modules), 0).equal(run(awake, 1))
        return False

    fits: dict[type[Sampling], Callable[[], bool]] = {
        Sampling: lambda: not run(Dropout(modules)).equal(run(_Reseeded(modules))),
        Dropout: lambda: not run(Dropout(modules)).equal(run(Dropout(modules), 1)),
        Awake: wakes,
        Perturbation: lambda: any(weight.ndim > 1 for weight in modules[0].parameters()),
    }
    fits = {Ensemble: lambda: True} if len(modules) > 1 else fits
    kind = next((kind for kind, test in fits.items() if method in (None, kind.method) and test()), None)
    if not kind:
        reason = "it is a list of modules" if len(modules) > 1 else _NEEDS[method or "perturbation"]
        raise DoubtscopeError(f"{name} cannot be treated as {method or 'a network'}: {reason}.")
    draws = kind(modules)
    repeats = alike(together := run(draws), run(draws))
    shares = repeats and all(alike(together[-size:], run(draws, 0, probes[-size:])) for size in (1, 2))
    fingerprint = _fingerprint(draws, shape, together if repeats else None)
    return Behaviour(draws, plain[0].shape[1], repeats, shares, bool(last_step), fingerprint)


def _check_logits(name: str, outputs: list[Tensor], names: Sequence[str] | None, last_step: str) -> None:
    classes = outputs[0].shape[1]
    if any(each.shape[1] != classes for each in outputs):
        raise DoubtscopeError(f"The modules of {name} differ in their number of classes.")
    if names and len(names) != classes:
        raise DoubtscopeError(f"{name} gives {classes} logits, but has {len(names)} class names.")
    sums_to_one = any((each >= 0).all() and ((each.sum(1) - 1).abs() < 1e-2).all() for each in outputs)
    if sums_to_one or last_step.startswith("Sigmoid"):
        raise DoubtscopeError(f"{name} returns probabilities, not logits. Remove its last softmax or sigmoid.")


def _fingerprint(draws: Sampling, shape: Shape, logits: Tensor | None) -> str:
    """A draw's logits stand for what no weight shows: the preprocessing, and the code of `forward`."""
    layout = re.sub(r" at 0x\w+", "", repr(draws.modules))
    digest = hashlib.sha256(f"{draws.method} {shape} {layout}".encode())
    for module in draws.modules:
        # Other buffers may hold the last draw.
        statistics = [buffer for name, buffer in module.named_buffers() if "running_" in name]
        for tensor in (*module.parameters(), *statistics):
            digest.update(tensor.float().contiguous().numpy(force=True).tobytes())
    if logits is not None:  # Two sums to three digits, so that another machine's rounding rarely shows.
        sums = (logits.abs().sum(), logits.diff(dim=0).abs().sum())
        digest.update(" ".join(f"{float(each):.3g}" for each in sums).encode())
    return digest.hexdigest()
