"""A user's modules behind the `Model` protocol."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from ...data.pixels import Shape, as_batch, match_channels
from ...measures.thresholds import Yardstick
from ...model import Card, Relevance, draws_given
from ...runtime.devices import default_budget, in_chunks
from ...runtime.errors import DoubtscopeError, is_out_of_memory, one_line
from ..predicting import Predicting
from .backbone import ModuleBackbone
from .draws import Draw, Forward, Sampling, running
from .lrp.relevance import relevance_of, why_no_lrp
from .modules import for_evaluation
from .outputs import as_logits, image_by_image
from .probing import Behaviour, probe

BYTES_PER_VALUE = 64  # Working memory for each value of an image: about a ResNet's.
MIN_BUDGET = 2**26


@dataclass(frozen=True, eq=False)
class Network(Predicting):
    name: str
    modules: tuple[nn.Module, ...] = field(repr=False)  # Private copies, in evaluation mode.
    device: torch.device
    size: tuple[int, ...] | None = None  # (H, W) or (C, H, W)
    preprocess: Callable[[Tensor], Tensor] | None = field(default=None, repr=False)
    names: tuple[str, ...] | None = field(default=None, repr=False)
    method: str | None = None  # None: whichever is recognised.
    yardstick: Yardstick | None = field(default=None, repr=False)

    @property
    def channels(self) -> int | None:
        """The channels that it takes, as stated or else as its first convolution shows."""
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
    def fingerprint(self) -> str:
        return self.behaviour.fingerprint

    @property
    def members(self) -> int | None:
        return len(self.modules) if self.behaviour.draws.method == "ensemble" else None

    @cached_property
    def card(self) -> Card:
        behaviour, how = self.behaviour, "Treated, as you asked," if self.method else "Recognised"
        one_by_one = behaviour.shares and not (behaviour.draws.batches_own_draws or self.members)
        return Card(
            self.names or tuple(map(str, range(behaviour.classes))),
            self.input_shape,
            yardstick=self.yardstick,
            has_names=bool(self.names),
            recognised=" ".join([f"{how} as {behaviour.draws.recognised}.", *behaviour.caveats]),
            why_not_fixed=None
            if behaviour.repeats
            else "its draws do not follow torch's seed, so none can be repeated",
            own_draws_are_costly=behaviour.vectorises or one_by_one,
        )

    def why_no_gradients(self) -> str | None:
        if reason := self.card.why_not_fixed:
            return f"Heatmaps need fixed draws, and {self.name} has none: {reason}."
        if self.behaviour.is_quantised:
            return f"Heatmaps need gradients, and {self.name} is quantised. Explain the network that it was made from."
        return None if self.behaviour.has_gradients else f"Heatmaps need gradients, and {self.name} gives none."

    def why_no_relevance(self) -> str | None:
        return self.why_no_gradients() or why_no_lrp(self)

    def relevance(self, image: Tensor, draws: int, seed: int, rule: str, also: int | None = None) -> Relevance:
        return relevance_of(self, image, draws, seed, rule, also)

    def backbone(self) -> ModuleBackbone:
        return self._backbone

    @cached_property
    def _backbone(self) -> ModuleBackbone:
        return ModuleBackbone(self)

    def on(self, device: torch.device) -> "Network":
        """The same network with private copies of its modules on that device."""

        def private(module: nn.Module) -> nn.Module:
            try:
                return for_evaluation(module, device)
            except (RuntimeError, ValueError, TypeError) as error:
                if is_out_of_memory(error):
                    raise
                raise DoubtscopeError(f"{self.name} cannot be copied, as it must be. {one_line(error)}") from error

        preprocess = private(self.preprocess) if isinstance(self.preprocess, nn.Module) else self.preprocess
        return replace(self, modules=tuple(map(private, self.modules)), preprocess=preprocess, device=device)

    def stated_size(self) -> tuple[int, ...] | None:
        return self.size

    def sized_for(self, shape: Sequence[int]) -> "Network":
        size = self.channels or shape[0], *shape[1:]
        return self if self.size else self._sized.setdefault(size, replace(self, size=size))

    def told(
        self, shape: Shape | None = None, classes: tuple[str, ...] | None = None, yardstick: Yardstick | None = None
    ) -> "Network":
        size = (self.channels or shape[0], *shape[1:]) if shape else self.size
        return replace(self, size=size, names=classes or self.names, yardstick=yardstick or self.yardstick)

    def predict(
        self, images: Tensor, draws: int = 15, sampling: str = "fixed", seed: int = 0, *, start: int = 0
    ) -> Tensor:
        """Without a stated size, images go in at their own."""
        sized = self if self.size else self.sized_for(as_batch(images).shape[1:])
        return Predicting.predict(sized, images, draws, sampling, seed, start=start)

    def drawn_logits(self, images: Tensor, draws: int, seed: int, start: int | None) -> Tensor:
        # For gradients each draw runs again, so that only one is in memory at a time.
        run = partial(checkpoint, self.run, use_reentrant=False, early_stop=False) if images.requires_grad else self.run
        return torch.stack([run(images, Draw(t, draws, seed, start)) for t in range(draws)])

    def logits(self, images: Tensor, draws: int = 15, seed: int = 0) -> Tensor:
        return self.drawn_logits(images, draws_given(self, draws), seed, None)

    def prepared(self, images: Tensor) -> Tensor:
        """What the module takes. It is always a copy, as a module may write to its input."""
        images = match_channels(images.to(self.device, torch.float32, copy=True), self.input_shape[0])
        try:
            return self.preprocess(images) if self.preprocess else images
        except (TypeError, ValueError, AttributeError) as error:
            raise DoubtscopeError(
                f"preprocess must take a batch of tensors [N,C,H,W] in 0..1. {one_line(error)}"
            ) from error

    def run(self, images: Tensor, draw: Draw, way: Sampling | None = None) -> Tensor:
        """Logits [N,K] under one draw, of the network's own way of drawing or of another."""
        behaviour, is_fixed = self.behaviour, draw.start is None
        way = way or behaviour.draws
        vectorised = behaviour.vectorises and is_fixed and not images.requires_grad
        batched = vectorised or (behaviour.shares and (is_fixed or way.batches_own_draws))
        shared = way.forward(draw) if is_fixed else None
        shared = image_by_image(shared) if shared is not None and vectorised else shared

        def work(part: slice) -> Tensor:
            own = draw if draw.start is None else draw._replace(start=draw.start + part.start)
            return self._call(way.forward(own) if shared is None else shared, images[part], own)

        image_bytes = BYTES_PER_VALUE * images.shape[1:].numel()
        return torch.cat(in_chunks(work, len(images), image_bytes, self.budget if batched else 0))

    @property
    def budget(self) -> int:
        return max(default_budget(self.device), MIN_BUDGET)

    def _call(self, forward: Forward, images: Tensor, draw: Draw) -> Tensor:
        try:
            with running(draw):
                output = forward(self.prepared(images))
        except DoubtscopeError:
            raise
        except Exception as error:
            if is_out_of_memory(error):
                raise
            raise DoubtscopeError(
                f"{self.name} failed on images of shape {list(images.shape)}: {one_line(error)} "
                "Check their size and channels, which wrap's size= and --size set, and that it takes any batch size."
            ) from error
        return as_logits(output, len(images), self.name)

    @cached_property
    def _sized(self) -> dict[tuple[int, ...], "Network"]:
        return {}

    @cached_property
    def behaviour(self) -> Behaviour:
        return probe(self.name, self.modules, self.input_shape, self.names, self.method, self._call)
