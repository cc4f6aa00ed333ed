"""What a study will do: its conditions, and what tells it from every other study."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import InitVar, dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..data.catalogue import describe
from ..data.shifts import PIXEL_NOISES, SHIFTS
from ..runtime.errors import DoubtscopeError

CLEAN = "clean"
BOXES = {"box": "black", "box-grey": "grey", "box-white": "white"}
THESIS_SHIFTS = (*PIXEL_NOISES, *BOXES)

# The rules by which several foreign sets are judged. A study keeps the one that it began under.
POOLED, WEAKEST = 1, 2

# The fields of a plan that make its id. The optional ones count only where they are not empty, so that older ids hold.
IDENTITY = (
    *("weights", "data", "foreign", "further_foreign", "fingerprints", "counts"),
    *("levels", "samplings", "draws", "seed", "device"),
)
OPTIONAL_IDENTITY = ("seen", "answers", "scores", "near", "functions")


# A network's "means", with their "errors" if it ignores the seed, and "shift NAME" or "score NAME" for each function.
Answers = dict[str, list[float]]
Record = dict[str, Tensor]  # One condition: a column [N] for each number about an image.


def joined(parts: Iterable[Record]) -> Record:
    listed = list(parts)
    return {name: torch.cat([part[name] for part in listed]) for name in listed[0]}


class Condition(NamedTuple):
    sampling: str
    shift: str  # CLEAN, a shift's name, a foreign set's name, or what `under` makes of such a name.
    level: float = 0

    @property
    def key(self) -> str:
        """It names a file, which cannot hold every character of a user's name for a shift."""
        is_safe = not re.search(r'[/\\:*?"<>|]', self.shift) and len(self.shift.encode()) <= 200
        shift = self.shift if is_safe else hashlib.sha256(self.shift.encode()).hexdigest()[:16]
        return f"{self.sampling}_{shift}_{self.level:g}"


class Code(NamedTuple):
    """The user's own functions, by name: each `OwnShift` and each `OwnScore`."""

    shifts: Mapping[str, Any] = {}
    scores: Mapping[str, Any] = {}


def under(foreign: str, noise: str) -> str:
    """The shift of a condition whose images are a foreign set's, with a noise."""
    return f"{foreign}+{noise}"


def study_shifts() -> list[str]:
    """Every shift, with the box in its three colours."""
    return list(dict.fromkeys((*THESIS_SHIFTS, *SHIFTS)))


def base_shift(name: str) -> str:
    """The name under which `shift` knows a study's shift."""
    return "box" if name in BOXES else name


def shift_title(name: str) -> str:
    """A stored study may have run a shift that another program added, which is then known by its name alone."""
    if name in BOXES:
        return f"{BOXES[name].title()} box"
    return SHIFTS[name].title if name in SHIFTS else name


def shift_unit(name: str) -> str:
    return SHIFTS[base_shift(name)].unit if base_shift(name) in SHIFTS else "level"


@dataclass(frozen=True)
class Plan:
    model: str
    weights: str  # The model's fingerprint.
    data: str
    foreign: list[str]  # These enter the verdicts.
    further_foreign: list[str]  # These are only reported.
    fingerprints: dict[str, str]  # A hash of each data set above.
    counts: dict[str, int]  # How many images are taken from each set.
    levels: dict[str, list[float]]  # The levels of each shift.
    samplings: list[str]
    draws: int
    seed: int
    device: str  # Such as "cuda". Random sampling repeats only on the same kind of device.
    seen: list[int] = field(default_factory=list)  # Images of `data` that trained the model, and are left out.
    answers: Answers = field(default_factory=dict, repr=False)  # A user's network's; see `answers_for`.
    scores: list[str] = field(default_factory=list)  # The decision ranks these beside the uncertainties.
    near: list[str] = field(default_factory=list)  # Those of `foreign` that have the look of `data`.
    rule: int = WEAKEST
    # Under "shifts" and "scores", a hash of the code of each that is the user's own.
    functions: dict[str, dict[str, str]] = field(default_factory=dict)
    # These two follow from the fields above, and so are no part of the id.
    foreign_levels: dict[str, list[float]] = field(default_factory=dict)  # The noises that `foreign` is put under.
    noisy_images: int = 0  # The most images of a foreign set at each of those levels.
    # The rest is for readers, and no part of the id.
    caveat: str = ""  # What must be said wherever its verdicts appear.
    notes: list[str] = field(default_factory=list)
    quick: bool = False
    labelled: bool = True
    classes: list[str] = field(default_factory=list)  # If it is empty, the catalogue has those of `data`.
    mapping: dict[str, int] = field(default_factory=dict)  # The index of each label's class.
    titles: dict[str, str] = field(default_factory=dict)  # The title of each of the user's own sets.
    files: dict[str, list[str]] = field(default_factory=dict)  # The names of each such set's images.
    skipped: dict[str, list[list[str]]] = field(default_factory=dict)  # Its unused files, each with the reason.
    code: InitVar[Code] = Code()  # It is no field, so it is never stored. A plan from a file has none.  # noqa: RUF009

    def __post_init__(self, code: Code) -> None:
        object.__setattr__(self, "code", code)

    @property
    def own_shifts(self) -> list[str]:
        return list(self.functions.get("shifts", ()))

    def check_code(self) -> None:
        """Refuse to run a plan that was read from a file, if it needs the user's functions."""
        for kind, names in self.functions.items():
            for name in names:
                self.function(kind, name)

    def function(self, kind: str, name: str) -> Any:
        """The user's function among the "shifts" or the "scores", or None if the name is one of Doubtscope's."""
        if name not in self.functions.get(kind, ()):
            return None
        if name not in (held := getattr(vars(self)["code"], kind)):
            raise DoubtscopeError(
                f"{name} is a function of yours, which a study does not keep. "
                "Only the command or the call that began this study can run it."
            )
        return held[name]

    @cached_property
    def identity(self) -> dict[str, Any]:
        """What its id is made of: weights, answers, data and settings, but none of the user's paths."""
        names = [*IDENTITY, *(name for name in OPTIONAL_IDENTITY if getattr(self, name))]
        if self.answers:  # Unlike a model file, a network may come back with other names for its classes.
            names.append("classes")
        if self.rule != POOLED:
            names.append("rule")
        return {"model": None} | {name: getattr(self, name) for name in names}

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(json.dumps(self.identity, sort_keys=True).encode()).hexdigest()[:16]

    def describe(self, name: str) -> str:
        return self.titles.get(name) or describe(name)

    def without_names(self) -> "Plan":
        """The plan without the user's names, which is all that evaluating it needs."""
        return replace(self, answers={}, classes=[], mapping={}, files={}, skipped={})

    @property
    def images(self) -> int:
        return self.counts[self.data]

    @property
    def all_foreign(self) -> list[str]:
        return self.foreign + self.further_foreign

    @property
    def far(self) -> list[str]:
        return [name for name in self.foreign if name not in self.near]

    @property
    def kinds(self) -> dict[str, list[str]]:
        """The judged sets under "far" and "near". A kind that the study lacks is left out."""
        return {kind: names for kind, names in (("far", self.far), ("near", self.near)) if names}

    @cached_property
    def noisy_foreign(self) -> dict[str, tuple[str, str]]:
        """The foreign set and the noise of each shift that is made of both."""
        return {under(name, noise): (name, noise) for name in self.foreign for noise in self.foreign_levels}

    @cached_property
    def conditions(self) -> list[Condition]:
        """Every condition in the order of running. Samplings alternate, so that all curves fill in together."""
        changes = [(name, 0.0) for name in (CLEAN, *self.all_foreign)]
        changes += [(name, level) for name, levels in self.levels.items() for level in levels if level]
        for name, (_, noise) in self.noisy_foreign.items():
            changes += [(name, level) for level in self.foreign_levels[noise]]
        return [Condition(sampling, name, level) for name, level in changes for sampling in self.samplings]

    def curve(self, sampling: str, shift: str) -> list[Condition]:
        """A shift's conditions, level by level. All shifts share the clean one."""
        return [Condition(sampling, shift if level else CLEAN, level) for level in self.levels[shift]]

    def data_of(self, condition: Condition) -> str:
        if condition.shift in self.noisy_foreign:
            return self.noisy_foreign[condition.shift][0]
        return condition.shift if condition.shift in self.all_foreign else self.data

    def shift_of(self, condition: Condition) -> str:
        """The condition's shift, without the foreign set that it may be applied to."""
        return self.noisy_foreign[condition.shift][1] if condition.shift in self.noisy_foreign else condition.shift

    def count_of(self, condition: Condition) -> int:
        count = self.counts[self.data_of(condition)]
        return min(count, self.noisy_images) if condition.shift in self.noisy_foreign else count
