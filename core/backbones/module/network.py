"""A user's modules behind the `Model` protocol."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from ...data.framing import Framing
from ...data.pixels import Shape, as_batch, match_channels
from ...measures.thresholds import Yardstick
from ...model import Card, Relevance, draws_given
from ...runtime.devices import default_budget, full_precision, in_chunks
from ...runtime.errors import DoubtscopeError, running_users_code
from ..fingerprints import digest_of
from ..predicting import Predicting
from .backbone import ModuleBackbone
from .draws import Draw, Forward, Sampling, running
from .lrp.relevance import relevance_of, why_no_lrp
from .modules import for_evaluation
from .outputs import image_by_image, logits_in
from .probing import Behaviour, probe

BYTES_PER_VALUE = 64  # Working memory for each value of an image: about a ResNet's.
MIN_BUDGET = 2**26
UNSEEDED = "its draws do not follow torch's seed, so none can be repeated"


@dataclass(frozen=True, eq=False, repr=False)
class Network(Predicting):
    name: str
    modules: tuple[nn.Module, ...] = field(repr=False)  # Private copies, in evaluation mode.
    device: torch.device
    size: tuple[int, ...] | None = None  # (H, W) or (C, H, W)
    preprocess: Callable[[Tensor], Tensor] | None = field(default=None, repr=False)
    names: tuple[str, ...] | None = field(default=None, repr=False)
    method: str | None = None  # How it gives draws. None leaves that to the probes.
    yardstick: Yardstick | None = field(default=None, repr=False)
    framing: Framing | None = None
    other_names: tuple[tuple[str, ...], ...] = field(default=(), repr=False)
    weights: str | None = field(default=None, repr=False)  # The hash of the file that its weights are from, if known.
    _sized: dict[tuple[int, ...], "Network"] = field(default_factory=dict, init=False, repr=False)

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
        if self.weights:  # Its layers' names and order may change with its library's version, but its file does not.
            return digest_of((), f"{self.weights} {self.behaviour.draws.method} {self.input_shape}")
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
            why_not_fixed=None if behaviour.repeats else UNSEEDED,
            own_draws_are_costly=behaviour.vectorises or one_by_one,
            framing=self.framing,
            other_names=self.other_names,
        )

    def why_no_gradients(self) -> str | None:
        if reason := self.card.why_not_fixed:
            return f"Heatmaps need fixed draws, and {self.name} has none: {reason}."
        if self.behaviour.is_quantised:
            return f"Heatmaps need gradients, and {self.name} is quantised. Explain the network that it was made from."
        return None if self.behaviour.has_gradients else f"Heatmaps need gradients, and {self.name} gives none."

    def why_no_relevance(self) -> str | None:
        return self.why_no_gradients() or self._why_no_lrp

    @cached_property
    def _why_no_lrp(self) -> str | None:
        return why_no_lrp(self)

    def relevance(self, image: Tensor, draws: int, seed: int, rule: str, also: int | None = None) -> Relevance:
        return relevance_of(self, image, draws, seed, rule, also)

    def backbone(self) -> ModuleBackbone:
        return self._backbone

    @cached_property
    def _backbone(self) -> ModuleBackbone:
        return ModuleBackbone(self)

    def on(self, device: torch.device) -> "Network":
        """The same network with private copies of its modules on that device."""
        with running_users_code(f"{self.name} cannot be copied, as it must be."):
            modules, preprocess = tuple(for_evaluation(each, device) for each in self.modules), self.preprocess
            if isinstance(preprocess, nn.Module):
                preprocess = for_evaluation(preprocess, device)
        return replace(self, modules=modules, preprocess=preprocess, device=device)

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
        """Predict as every model does. Without a stated size, images go in at their own."""
        sized = self if self.size else self.sized_for(as_batch(images).shape[1:])
        return Predicting.predict(sized, images, draws, sampling, seed, start=start)

    def drawn_logits(self, images: Tensor, draws: int, seed: int, start: int | None) -> Tensor:
        # For gradients each draw runs again, so that only one is in memory at a time.
        run = partial(checkpoint, self.run, use_reentrant=False, early_stop=False) if images.requires_grad else self.run
        return torch.stack([run(images, Draw(t, draws, seed, start)) for t in range(draws)])

    def logits(self, images: Tensor, draws: int = 15, seed: int = 0) -> Tensor:
        return self.drawn_logits(images, draws_given(self, draws), seed, None)

    def prepared(self, images: Tensor) -> Tensor:
        """Turn images into what the module takes. They are always copied, as a module may write to its input."""
        images = match_channels(images.to(self.device, torch.float32, copy=True), self.input_shape[0])
        failure = "preprocess must take a batch of tensors [N,C,H,W] in 0..1."
        with running_users_code(failure, kinds=(TypeError, ValueError, AttributeError)):
            return self.preprocess(images) if self.preprocess else images

    def run(self, images: Tensor, draw: Draw, way: Sampling | None = None) -> Tensor:
        """Logits [N,K] under one draw, of the network's own way of drawing or of another."""
        behaviour, is_fixed = self.behaviour, draw.start is None
        way = way or behaviour.draws
        vectorised = behaviour.vectorises and is_fixed and not images.requires_grad
        batched = vectorised or (behaviour.shares and (is_fixed or way.batches_own_draws))
        shared = way.forward(draw) if is_fixed else None
        if shared is not None and vectorised and way is behaviour.draws:
            shared = image_by_image(shared)  # Another way has no dropout, and so no masks to share.

        def work(part: slice) -> Tensor:
            own = draw if draw.start is None else draw._replace(start=draw.start + part.start)
            return self._call(way.forward(own) if shared is None else shared, images[part], own)

        image_bytes = BYTES_PER_VALUE * images.shape[1:].numel()
        return torch.cat(in_chunks(work, len(images), image_bytes, self.budget if batched else 0))

    @property
    def budget(self) -> int:
        return max(default_budget(self.device), MIN_BUDGET)

    def _call(self, forward: Forward, images: Tensor, draw: Draw) -> Tensor:
        advice = "Check their size and channels, which wrap's size= and --size set, and that it takes any batch size."
        with running_users_code(f"{self.name} failed on images of shape {list(images.shape)}:", advice), running(draw):
            output = forward(self.prepared(images))
        logits = logits_in(output, len(images), self.name)
        if not logits.isfinite().all():
            advice = "Check its weights and its preprocessing."
            raise DoubtscopeError(f"{self.name} returns NaN or infinite logits. {advice}")
        return logits

    @cached_property
    def behaviour(self) -> Behaviour:
        """The probes' findings are kept, so they must not depend on the modes of whichever call comes first."""
        with torch.inference_mode(False), full_precision(self.device):
            return probe(self.name, self.modules, self.input_shape, self.names, self.method, self._call)
