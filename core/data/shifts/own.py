"""A user's function as a shift."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...runtime.errors import DoubtscopeError
from ...runtime.functions import TENSORS, Form, argument_names, as_numbers, call, form_taken
from .applying import even_steps

DEFAULT_LEVELS = even_steps(1, 5)[1:]
MAX_LEVELS = 100
BYTE_VALUES = 64  # As in `check_pixels`: unclipped noise never gets this far from 0..1.
ADVICE = "A shift is function(images, level), for floats [N,C,H,W] in 0..1."


@dataclass(frozen=True, eq=False)
class OwnShift:
    name: str
    function: Callable[..., Any]
    levels: tuple[float, ...]  # From 0, which is clean, to the most severe.
    takes_level: bool
    form: Form = TENSORS
    is_random: bool = True

    @classmethod
    def of(cls, name: str, given: Any, probes: Tensor) -> "OwnShift":
        """The shift of a function or of a pair (function, levels), tried on a few images [N,C,H,W]."""
        is_pair = isinstance(given, tuple | list) and len(given) == 2
        function, levels = given if is_pair else (given, getattr(given, "levels", None))
        if not callable(function):
            raise DoubtscopeError(f"The shift {name} must be a function, or a pair of a function and its levels.")
        takes_level = len(argument_names(function, optional=True)) > 1
        if not takes_level and levels is not None:
            raise DoubtscopeError(f"The shift {name} has levels, but takes no level. {ADVICE}")
        steps = _checked_levels(name, DEFAULT_LEVELS if levels is None else levels) if takes_level else (0, 1)
        shift = cls(name, function, steps, takes_level)
        form = form_taken(function, shift.title, shift._arguments(probes, steps[-1]), ADVICE)
        shift = replace(shift, form=form)
        first, *others = (shift._changed(probes, steps[-1], seed, "probe") for seed in range(4))
        return replace(shift, is_random=not all(map(first.equal, others)))

    @property
    def title(self) -> str:
        return f"The shift {self.name}"

    def __call__(self, images: Tensor, level: float, seed: int, start: int) -> Tensor:
        """A random shift gets one image at a time, so that its noise follows from the seed and its position alone."""
        parts = images.split(1) if self.is_random else [images]
        return torch.cat([self._changed(part, level, seed, f"shift at {at}") for at, part in enumerate(parts, start)])

    def _arguments(self, images: Tensor, level: float) -> list[Any]:
        return [images, level] if self.takes_level else [images]

    def _changed(self, images: Tensor, level: float, seed: int, purpose: str) -> Tensor:
        output = call(self.function, self.title, self.form, self._arguments(images, level), seed, purpose)
        changed = as_numbers(output, self.title)
        if changed.shape != images.shape:
            raise DoubtscopeError(f"{self.title} gives shape {list(changed.shape)} for images {list(images.shape)}.")
        if not changed.isfinite().all():
            raise DoubtscopeError(f"{self.title} gives NaN or infinite pixels at level {level:g}.")
        if (highest := float(changed.abs().max())) > BYTE_VALUES:
            raise DoubtscopeError(f"{self.title} gives pixels as large as {highest:g} at level {level:g}, not 0..1.")
        return changed.clamp_(0, 1).to(images)


def _checked_levels(name: str, given: Any) -> tuple[float, ...]:
    """Whole numbers stay whole, as a function may use its level as an index."""
    levels = [np.asarray(each).tolist() for each in (given if isinstance(given, Iterable) else [given])]
    levels = levels[1:] if levels[:1] == [0] else levels
    are_positive = all(isinstance(each, int | float) and 0 < each < np.inf for each in levels)
    are_rising = are_positive and levels == sorted(levels)
    if are_rising and 0 < len({f"{each:g}" for each in levels}) == len(levels) <= MAX_LEVELS:
        return 0, *levels
    raise DoubtscopeError(f"The levels of {name} must be 1 to {MAX_LEVELS} rising numbers above 0, not {levels!r:.80}.")
