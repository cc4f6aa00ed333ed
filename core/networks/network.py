"""A user's modules behind the `Model` protocol."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from ..data.catalogue import OWN
from ..data.pixels import MAX_SIDE, Shape, as_batch, match_channels
from ..devices import default_budget, full_precision, pick_device, within_memory
from ..errors import DoubtscopeError, check_choice, check_range
from ..model import SAMPLINGS, draws_given
from ..seeds import stream
from .draws import KINDS, Draw, Dropout, Ensemble, Forward, Perturbation, Sampling, seeded

BYTES_PER_VALUE = 64  # Working memory for each value of an image: about a ResNet's.
MIN_BUDGET = 2**26

Size = int | Sequence[int]


class _Behaviour(NamedTuple):
    """What a few probe images showed."""

    draws: Sampling
    classes: int
    repeats: bool  # A seed gives the same draw again.
    shares: bool  # And the same to every image of a batch.
    fingerprint: str


@dataclass(frozen=True, eq=False)
class Network:
    name: str
    modules: tuple[nn.Module, ...] = field(repr=False)  # Private copies, in evaluation mode.
    device: torch.device
    size: tuple[int, ...] | None = None  # (H, W) or (C, H, W)
    preprocess: Callable[[Tensor], Tensor] | None = field(default=None, repr=False)
    names: tuple[str, ...] | None = field(default=None, repr=False)
    method: str | None = None  # None: whichever is recognised.
    measured: Mapping[str, Any] = field(default_factory=dict, repr=False)  # What `calibrate` adds to its card.
    why_no_maps = None

    @property
    def channels(self) -> int | None:
        """As stated, or else those of the first convolution."""
        if self.size and len(self.size) == 3:
            return self.size[0]
        return next(filter(None, (getattr(each, "in_channels", None) for each in self.modules[0].modules())), None)

    @property
    def input_shape(self) -> Shape:
        if not self.size:
            raise DoubtscopeError(f"The size of {self.name}'s images is not known. Give wrap a size=, or add --size.")
        return self.channels or 3, self.size[-2], self.size[-1]

    @property
    def classes(self) -> tuple[str, ...]:
        return self.names or tuple(map(str, range(self.behaviour.classes)))

    @property
    def fingerprint(self) -> str:
        return self.behaviour.fingerprint

    @property
    def members(self) -> int | None:
        return len(self.modules) if self.behaviour.draws.method == "ensemble" else None

    @property
    def card(self) -> Mapping[str, Any]:
        return {"data": OWN, "recipe": {"method": self.behaviour.draws.method}, "percentiles": None, **self.measured}

    @property
    def recognised(self) -> str:
        return f"{'Treated, as you asked,' if self.method else 'Recognised'} as {self.behaviour.draws.recognised}."

    @property
    def why_not_fixed(self) -> str | None:
        return None if self.behaviour.repeats else "its draws do not follow torch's seed, so none can be repeated"

    @property
    def own_draws_are_costly(self) -> bool:
        """Random sampling then takes a pass, and maybe new weights, for every image."""
        return self.behaviour.shares and not (self.behaviour.draws.batches_own_draws or self.members)

    def on(self, device: torch.device) -> "Network":
        return replace(self, modules=tuple(deepcopy(each).to(device) for each in self.modules), device=device)

    @torch.no_grad()
    def predict(
        self, images: Tensor, draws: int = 15, sampling: str = "fixed", seed: int = 0, *, start: int = 0
    ) -> Tensor:
        """Probabilities [T,N,K], on the model's device, for images [N,C,H,W] in 0..1 or one image [C,H,W]."""
        if not self.size:
            shape = tuple(as_batch(images).shape[1:])
            sized = self._sized.setdefault(shape, replace(self, size=(self.channels or shape[0], *shape[1:])))
            return sized.predict(images, draws, sampling, seed, start=start)
        check_choice("sampling", sampling, SAMPLINGS)
        images, draws = as_batch(images, self.input_shape), draws_given(self, draws)
        fixed = sampling == "fixed" or draws == self.members
        if fixed and self.why_not_fixed:
            raise DoubtscopeError(f"{self.name} has no fixed sampling: {self.why_not_fixed}.")
        with full_precision(self.device):
            logits = [self._draw(images, Draw(t, draws, seed, None if fixed else start)) for t in range(draws)]
        return torch.stack(logits).softmax(2)

    @torch.no_grad()
    def plain(self, images: Tensor) -> Tensor:
        """Probabilities [N,K] of the network as it is, or of the first in a list."""
        with full_precision(self.device):
            return self._draw(as_batch(images, self.input_shape), Draw(0, 1, 0, None), Sampling(self.modules)).softmax(
                1
            )

    def logits(self, images: Tensor, draws: int = 15, seed: int = 0) -> Tensor:
        """[T,N,K] under the fixed draws. For gradients each draw runs again, so only one is in memory at a time."""
        draws = draws_given(self, draws)
        run = partial(checkpoint, self._draw, use_reentrant=False) if images.requires_grad else self._draw
        return torch.stack([run(images, Draw(t, draws, seed, None)) for t in range(draws)])

    def prepared(self, images: Tensor) -> Tensor:
        """A copy, as a module may write to its input."""
        images = match_channels(images.to(self.device, torch.float32, copy=True), self.input_shape[0])
        return self.preprocess(images) if self.preprocess else images

    def _draw(self, images: Tensor, draw: Draw, draws: Sampling | None = None) -> Tensor:
        draws, batched = draws or self.behaviour.draws, self.behaviour.shares
        batched = batched and (draw.start is None or draws.batches_own_draws)

        def within(budget: int) -> Tensor:
            step = max(1, budget // (BYTES_PER_VALUE * images.shape[1:].numel())) if batched else 1
            shared = draws.forward(draw) if draw.start is None else None
            parts = [torch.empty(0, self.behaviour.classes, device=self.device)]
            for first in range(0, len(images), step):
                own = draw if draw.start is None else draw._replace(start=draw.start + first)
                parts.append(self._call(shared or draws.forward(own), images[first : first + step], own))
            return torch.cat(parts)

        return within_memory(within, max(default_budget(self.device), MIN_BUDGET))

    def _call(self, forward: Forward, images: Tensor, draw: Draw) -> Tensor:
        try:
            with seeded(draw.seed, draw.purpose):
                output = forward(self.prepared(images))
        except (torch.OutOfMemoryError, DoubtscopeError):
            raise
        except Exception as error:
            if type(error).__name__ == "_StopRecomputationError":  # How `checkpoint` ends a second run early.
                raise
            raise DoubtscopeError(
                f"{self.name} failed on images of shape {list(images.shape)}: {one_line(error)} "
                "Check their size and channels: wrap's size= and --size set them."
            ) from error
        return as_logits(output, len(images), self.name)

    @cached_property
    def _sized(self) -> dict[tuple[int, ...], "Network"]:
        return {}

    @cached_property
    @torch.no_grad()
    def behaviour(self) -> _Behaviour:
        probes = torch.rand(3, *self.input_shape, generator=stream(0, "probes"))

        def run(draws: Sampling, number: int, images: Tensor = probes) -> Tensor:
            draw = Draw(number, len(self.modules), 0, None)
            return self._call(draws.forward(draw), images, draw)

        def alike(first: Tensor, second: Tensor) -> bool:
            return bool((first - second).abs().max() <= 1e-4 * first.abs().max())

        plain = [run(Sampling([module]), 0) for module in self.modules]
        classes = plain[0].shape[1]
        if any(each.shape[1] != classes for each in plain):
            raise DoubtscopeError(f"The modules of {self.name} differ in their number of classes.")
        if self.names and len(self.names) != classes:
            raise DoubtscopeError(f"{self.name} gives {classes} logits, but has {len(self.names)} class names.")
        if any((each >= 0).all() and ((each.sum(1) - 1).abs() < 1e-2).all() for each in plain):
            raise DoubtscopeError(f"{self.name} returns probabilities, not logits. Remove its last softmax.")
        masked = run(Dropout(self.modules), 0)
        fits = {
            Ensemble: len(self.modules) > 1,
            Sampling: not run(Dropout(self.modules), 1).equal(run(_Reseeded(self.modules), 1)),
            Dropout: not masked.equal(plain[0]),
            Perturbation: any(weight.ndim > 1 for weight in self.modules[0].parameters()),
        }
        kind = KINDS[self.method] if self.method else next((kind for kind in fits if fits[kind]), Perturbation)
        if not fits[kind] or (kind is not Ensemble and fits[Ensemble]):
            raise DoubtscopeError(f"{self.name} cannot be treated as {kind.recognised.split(',')[0]}.")
        draws = kind(self.modules)
        repeats = alike(together := run(draws, 0), run(draws, 0))
        shares = repeats and all(alike(together[-size:], run(draws, 0, probes[-size:])) for size in (1, 2))
        digest = hashlib.sha256(f"{kind.method} {self.input_shape}".encode())
        # The answers stand for what no weight shows: the preprocessing, and the code of `forward`.
        answers = [(100 * together.softmax(1)).round(), self.prepared(probes)][not repeats :]
        for tensor in (*(weight for module in self.modules for weight in module.parameters()), *answers):
            digest.update(tensor.float().contiguous().numpy(force=True).data)
        for name, buffer in (pair for module in self.modules for pair in module.named_buffers()):
            if "running_" in name:  # Other buffers may hold the last draw.
                digest.update(buffer.float().numpy(force=True).tobytes())
        return _Behaviour(draws, classes, repeats, shares, digest.hexdigest())


class _Reseeded(Dropout):
    """Draw 1's masks under another state of the global generator: any difference is the module's own sampling."""

    def forward(self, draw: Draw) -> Forward:
        masked = super().forward(draw)

        def run(images: Tensor) -> Any:
            with seeded(draw.seed, "another state"):
                return masked(images)

        return run


def one_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300].rstrip('.')}."


def as_logits(output: Any, images: int, name: str) -> Tensor:
    """Also from a (logits, KL) pair, as bayesian-torch's layers give, or from an object with `.logits`."""
    output = getattr(output, "logits", output[0] if isinstance(output, tuple) and output else output)
    if not isinstance(output, Tensor) or output.ndim != 2 or len(output) != images or output.shape[1] < 2:
        given = f"shape {list(output.shape)}" if isinstance(output, Tensor) else f"a {type(output).__name__}"
        raise DoubtscopeError(f"{name} returns {given} for {images} images, not logits [images, two or more classes].")
    if not output.isfinite().all():
        raise DoubtscopeError(f"{name} returns NaN or infinite logits. Check its weights and its preprocessing.")
    return output.float()


def wrap(
    module: nn.Module | Sequence[nn.Module],
    size: Size | None = None,
    preprocess: Callable[[Tensor], Tensor] | None = None,
    classes: Sequence[str] | None = None,
    *,
    method: str | None = None,
    device: str | torch.device = "auto",
    name: str | None = None,
) -> Network:
    """Make a model of a module, or of a list of them, that gives logits. The modules themselves are left as they are.

    `size` is a side, (H, W) or (C, H, W). `preprocess` turns a batch of images in 0..1 into what the module takes.
    """
    modules: list[Any] = list(module) if isinstance(module, list | tuple | nn.ModuleList) else [module]
    if not modules or not all(isinstance(each, nn.Module) for each in modules):
        raise DoubtscopeError(f"Expected a torch module or a list of them, not {type(module).__name__}.")
    if method is not None:
        check_choice("method", method, KINDS)
    target = pick_device(device)
    copies = tuple(deepcopy(each).to(target).eval().requires_grad_(False) for each in modules)
    preprocess = deepcopy(preprocess).to(target).eval() if isinstance(preprocess, nn.Module) else preprocess
    names = None if classes is None else tuple(map(str, classes))
    return Network(name or type(modules[0]).__name__, copies, target, parse_size(size), preprocess, names, method)


def parse_size(size: Size | str | None) -> tuple[int, ...] | None:
    """Also from text such as "224", "96x128" or "1x28x28"."""
    if size is None:
        return None
    sides: list[Any] = (
        [size] if isinstance(size, int) else list(size.lower().split("x") if isinstance(size, str) else size)
    )
    sides = [int(side) if isinstance(side, str) and side.strip().isdecimal() else side for side in sides]
    if not 1 <= len(sides) <= 3:
        raise DoubtscopeError(f"A size is a side, height x width, or channels x height x width, not {size!r}.")
    for side in sides:
        check_range("Each number of a size", side, 1, MAX_SIDE, whole=True)
    return tuple(sides * 2 if len(sides) == 1 else sides)
