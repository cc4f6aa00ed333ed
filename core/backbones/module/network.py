"""A user's modules behind the `Model` protocol."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from ...data.catalogue import OWN
from ...data.pixels import MAX_SIDE, Shape, as_batch, match_channels
from ...model import SAMPLINGS, BayesianLeNet, draws_given
from ...runtime.devices import default_budget, full_precision, pick_device, within_memory
from ...runtime.errors import DoubtscopeError, check_choice, check_range, is_out_of_memory
from .draws import METHODS, Draw, Forward, Perturbation, Sampling, running
from .modules import for_evaluation
from .outputs import as_logits, image_by_image
from .probing import Behaviour, probe

BYTES_PER_VALUE = 64  # Working memory for each value of an image: about a ResNet's.
MIN_BUDGET = 2**26

Size = int | Sequence[int]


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

    @property
    def channels(self) -> int | None:
        """As stated, or else those of the first convolution."""
        if self.size and len(self.size) == 3:
            return self.size[0]
        taken = [*filter(None, (getattr(each, "in_channels", None) for each in self.modules[0].modules()))]
        return None if not taken else taken[0] if taken[0] <= 4 else min(taken)  # A head may be declared first.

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
        how = "Treated, as you asked," if self.method else "Recognised"
        return " ".join([f"{how} as {self.behaviour.draws.recognised}.", *self.behaviour.caveats])

    @property
    def why_not_fixed(self) -> str | None:
        return None if self.behaviour.repeats else "its draws do not follow torch's seed, so none can be repeated"

    @property
    def why_no_maps(self) -> str | None:
        if self.why_not_fixed:
            return f"Heatmaps need fixed draws, and {self.name} has none: {self.why_not_fixed}."
        if self.behaviour.is_quantised:
            return f"Heatmaps need gradients, and {self.name} is quantised. Explain the network that it was made from."
        return None if self.behaviour.has_gradients else f"Heatmaps need gradients, and {self.name} gives none."

    @property
    def own_draws_are_costly(self) -> bool:
        """Random sampling then takes a pass, and maybe new weights, for every image."""
        behaviour = self.behaviour
        return behaviour.vectorises or (behaviour.shares and not (behaviour.draws.batches_own_draws or self.members))

    def on(self, device: torch.device) -> "Network":
        """With private copies of its modules on that device."""

        def private(module: nn.Module) -> nn.Module:
            try:
                return for_evaluation(module, device)
            except (RuntimeError, ValueError, TypeError) as error:
                if is_out_of_memory(error):
                    raise
                raise DoubtscopeError(f"{self.name} cannot be copied, as it must be. {one_line(error)}") from error

        preprocess = private(self.preprocess) if isinstance(self.preprocess, nn.Module) else self.preprocess
        return replace(self, modules=tuple(map(private, self.modules)), preprocess=preprocess, device=device)

    def sized_for(self, shape: Sequence[int]) -> "Network":
        """Without a stated size, images [C,H,W] go in at their own."""
        size = self.channels or shape[0], *shape[1:]
        return self if self.size else self._sized.setdefault(size, replace(self, size=size))

    @torch.no_grad()
    def predict(
        self, images: Tensor, draws: int = 15, sampling: str = "fixed", seed: int = 0, *, start: int = 0
    ) -> Tensor:
        """Probabilities [T,N,K], on the model's device, for images [N,C,H,W] in 0..1 or one image [C,H,W]."""
        if not self.size:
            return self.sized_for(as_batch(images).shape[1:]).predict(images, draws, sampling, seed, start=start)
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
        """Probabilities [N,K] of the network as it is, or of the first in a list. One that samples gives its mean."""
        if self.behaviour.draws.method == Sampling.method:
            return self.predict(images, sampling="random" if self.why_not_fixed else "fixed").mean(0)
        with full_precision(self.device):
            return self.plain_logits(as_batch(images, self.input_shape)).softmax(1)

    def plain_logits(self, images: Tensor) -> Tensor:
        """[N,K] from the first module as it is, in evaluation mode."""
        return self._draw(images, Draw(0, 1, 0, None), plain=True)

    def logits(self, images: Tensor, draws: int = 15, seed: int = 0) -> Tensor:
        """[T,N,K] under the fixed draws. For gradients each draw runs again, so only one is in memory at a time."""
        draws = draws_given(self, draws)
        run = partial(checkpoint, self._draw, use_reentrant=False) if images.requires_grad else self._draw
        return torch.stack([run(images, Draw(t, draws, seed, None)) for t in range(draws)])

    def prepared(self, images: Tensor) -> Tensor:
        """A copy, as a module may write to its input."""
        images = match_channels(images.to(self.device, torch.float32, copy=True), self.input_shape[0])
        try:
            return self.preprocess(images) if self.preprocess else images
        except (TypeError, ValueError, AttributeError) as error:
            raise DoubtscopeError(
                f"preprocess must take a batch of tensors [N,C,H,W] in 0..1. {one_line(error)}"
            ) from error

    def _draw(self, images: Tensor, draw: Draw, plain: bool = False) -> Tensor:
        behaviour = self.behaviour
        draws = Sampling(self.modules) if plain else behaviour.draws
        vectorised = behaviour.vectorises and draw.start is None and not images.requires_grad
        batched = vectorised or (behaviour.shares and (draw.start is None or draws.batches_own_draws))

        def within(budget: int) -> Tensor:
            step = max(1, budget // (BYTES_PER_VALUE * images.shape[1:].numel())) if batched else 1
            shared = draws.forward(draw) if draw.start is None else None
            shared = image_by_image(shared) if shared is not None and vectorised else shared
            parts = [torch.empty(0, self.behaviour.classes, device=self.device)]
            for first in range(0, len(images), step):
                own = draw if draw.start is None else draw._replace(start=draw.start + first)
                forward = draws.forward(own) if shared is None else shared
                parts.append(self._call(forward, images[first : first + step], own))
            return torch.cat(parts)

        return within_memory(within, max(default_budget(self.device), MIN_BUDGET))

    def _call(self, forward: Forward, images: Tensor, draw: Draw) -> Tensor:
        try:
            with running(draw):
                output = forward(self.prepared(images))
        except DoubtscopeError:
            raise
        except Exception as error:
            # The second is how `checkpoint` ends a repeated run early.
            if is_out_of_memory(error) or type(error).__name__ == "_StopRecomputationError":
                raise
            raise DoubtscopeError(
                f"{self.name} failed on images of shape {list(images.shape)}: {one_line(error)} "
                "Check their size and channels: wrap's size= and --size set them."
            ) from error
        return as_logits(output, len(images), self.name)

    @cached_property
    def perturbed(self) -> "Network":
        """Its first module alone, with noise on the weights."""
        return replace(self, modules=self.modules[:1], method=Perturbation.method)

    @cached_property
    def _sized(self) -> dict[tuple[int, ...], "Network"]:
        return {}

    @cached_property
    def behaviour(self) -> Behaviour:
        return probe(self.name, self.modules, self.input_shape, self.names, self.method, self._call)


def one_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300].rstrip('.')}."


def check_model(model: object) -> None:
    """For the calls that take a model, and are easily given a module or a name instead."""
    if not isinstance(model, Network | BayesianLeNet):
        raise DoubtscopeError(f"Expected a model from load_model or wrap, not a {type(model).__name__}.")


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
        check_choice("method", method, METHODS)
    target, names = pick_device(device), None if classes is None else tuple(map(str, classes))
    return Network(
        name or type(modules[0]).__name__, tuple(modules), target, parse_size(size), preprocess, names, method
    ).on(target)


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
