"""A user's function from images to probabilities, behind the `Model` protocol."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..data.pixels import Shape, as_batch, match_channels
from ..measures.probabilities import checked_probabilities
from ..measures.thresholds import Yardstick
from ..model import MAX_DRAWS, SAMPLINGS, Card, draws_given
from ..runtime.devices import in_chunks
from ..runtime.digests import code_digest
from ..runtime.errors import DoubtscopeError, check_choice
from ..runtime.functions import FORMS, TENSORS, VALUES_PER_CALL, Form, call, form_taken
from ..runtime.seeds import CPU, stream
from .fingerprints import digest_of
from .predicting import Predicting

CHANNELS_LAST = Form("NumPy arrays with the channels last", numpy=True, channels_last=True)
ADVICE = "It gets floats [N,C,H,W] in 0..1, for any N. wrap(function, size=(C, H, W)) or --size sets their shape."
OWN_DRAWS = "A function makes its own draws, so Doubtscope cannot choose how they are sampled."
UNSEEDED = "it answers differently at each call, whatever the seed"


class Found(NamedTuple):
    """What a few probe images showed."""

    form: Form
    draws: int
    classes: int
    repeats: bool  # Whether a seed gives the same answer again.


@dataclass(frozen=True, eq=False, repr=False)
class FunctionModel(Predicting):
    name: str
    function: Callable[[Any], Any] = field(repr=False)
    size: tuple[int, ...] | None = None  # (H, W) or (C, H, W)
    preprocess: Callable[[Tensor], Tensor] | None = field(default=None, repr=False)
    names: tuple[str, ...] | None = field(default=None, repr=False)
    yardstick: Yardstick | None = field(default=None, repr=False)
    _sized: dict[tuple[int, ...], "FunctionModel"] = field(default_factory=dict, init=False, repr=False)

    @property
    def device(self) -> torch.device:
        """Its images and its answers are on the CPU. The function computes wherever it likes."""
        return CPU

    @property
    def input_shape(self) -> Shape:
        if not self.size:
            raise DoubtscopeError(f"The size of {self.name}'s images is not known. Give wrap a size=, or add --size.")
        return self.size[0] if len(self.size) == 3 else 3, self.size[-2], self.size[-1]

    @property
    def members(self) -> int:
        return min(self._found.draws, MAX_DRAWS)

    @cached_property
    def fingerprint(self) -> str:
        """It has no weights that could be read, so a study also compares its answers."""
        return digest_of((), f"{code_digest(self.function)} {self.input_shape} {self.members} {len(self.classes)}")

    @cached_property
    def card(self) -> Card:
        found = self._found
        if self.names and len(self.names) != found.classes:
            raise DoubtscopeError(f"{self.name} gives {found.classes} classes, but has {len(self.names)} class names.")
        draws = "one draw" if found.draws == 1 else f"{found.draws:,} draws"
        return Card(
            self.names or tuple(map(str, range(found.classes))),
            self.input_shape,
            yardstick=self.yardstick,
            has_names=bool(self.names),
            recognised=f"Recognised as a function that takes {found.form.words} and gives {draws}.",
            why_not_fixed=None if found.repeats else UNSEEDED,
            why_not_random=OWN_DRAWS if found.repeats else None,
            own_draws=self.members,
        )

    def on(self, device: torch.device) -> "FunctionModel":
        return self

    def stated_size(self) -> tuple[int, ...] | None:
        return self.size

    def sized_for(self, shape: Sequence[int]) -> "FunctionModel":
        """The model with whatever its size leaves open taken from images [C,H,W] like these."""
        if self.size and len(self.size) == 3:
            return self
        size = shape[0], *(self.size or shape[1:])
        return self._sized.setdefault(size, replace(self, size=size))

    def told(
        self, shape: Shape | None = None, classes: tuple[str, ...] | None = None, yardstick: Yardstick | None = None
    ) -> "FunctionModel":
        size = self.sized_for(shape).size if shape else self.size
        return replace(self, size=size, names=classes or self.names, yardstick=yardstick or self.yardstick)

    def predict(
        self, images: Tensor, draws: int = 15, sampling: str = "fixed", seed: int = 0, *, start: int = 0
    ) -> Tensor:
        """Give the first `draws` of the function's draws [T,N,K]. The `seed` seeds the global generators."""
        check_choice("sampling", sampling, SAMPLINGS)
        sized = self.sized_for(as_batch(images).shape[1:])
        images, draws = as_batch(images, sized.input_shape), draws_given(sized, draws)
        if sampling == "fixed" and sized.card.why_not_fixed:
            raise DoubtscopeError(f"{self.name} has no fixed sampling: {sized.card.why_not_fixed}.")
        found = sized._found

        def work(part: slice) -> Tensor:
            return sized._answer(images[part], found.form, seed, (found.draws, found.classes), start + part.start)

        parts = in_chunks(lambda part: work(part)[:draws], len(images), images.shape[1:].numel(), VALUES_PER_CALL)
        return torch.cat(parts, dim=1) if parts else torch.empty(draws, 0, found.classes)

    def prepared(self, images: Tensor) -> Tensor:
        images = match_channels(images.to(CPU, torch.float32), self.input_shape[0])
        if self.preprocess:
            return call(self.preprocess, f"{self.name}'s preprocess", TENSORS, [images], 0, "preprocess")
        return images

    def _answer(
        self, images: Tensor, form: Form, seed: int = 0, like: tuple[int, int] | None = None, first: int = 0
    ) -> Tensor:
        output = call(self.function, self.name, form, [self.prepared(images)], seed, "draws")
        return checked_probabilities(output, self.name, len(images), like, first)

    @cached_property
    def _found(self) -> Found:
        probes = torch.rand(3, *self.input_shape, generator=stream(0, "probes"))
        form = form_taken(self.function, self.name, [self.prepared(probes)], ADVICE, (*FORMS, CHANNELS_LAST))
        first = self._answer(probes, form)
        like = len(first), first.shape[2]
        self._answer(probes[:2], form, like=like)  # Another number of images tells the images' axis from the draws'.
        repeats = torch.allclose(first, self._answer(probes, form, like=like), rtol=1e-4, atol=1e-30)
        return Found(form, *like, repeats)
