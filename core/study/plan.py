"""What a study will do. A plan is checked whole before any work starts."""

import hashlib
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import takewhile
from typing import Any, NamedTuple

from torch import Tensor

from ..backbones.module.network import Network
from ..data.catalogue import best_present, describe, sample_of
from ..data.datasets import Dataset, load_dataset
from ..data.own import OwnSet
from ..data.pixels import match_channels
from ..data.shifts import NOISES, PIXEL_NOISES, SHIFTS, levels_for, shift
from ..model import SAMPLINGS, Model, caveat, draws_given, draws_note
from ..runtime.errors import DoubtscopeError, check_choice, check_range
from ..runtime.seeds import MAX_SEED
from .sameness import Answers, as_answers, sketches_of

CLEAN = "clean"
BOXES = {"box": "black", "box-grey": "grey", "box-white": "white"}
THESIS_SHIFTS = (*PIXEL_NOISES, *BOXES)
STUDY_SHIFTS = tuple(dict.fromkeys((*THESIS_SHIFTS, *SHIFTS)))
DEFAULT_IMAGES, MAX_IMAGES = 1000, 50_000
QUICK_IMAGES, QUICK_DRAWS = 120, 5
# A plan holds a network's answers for this many values of each unshifted set, and a share of that for each level.
ANSWERED_VALUES, ANSWERED_SHARE = 2**24, 1 / 64

# The foreign sets that enter verdicts, by the sample of the model's own data.
FOREIGN = {"mnist-sample": ("notmnist", "cifar10"), "cifar10-sample": ("notmnist", "mnist")}
FURTHER_FOREIGN = ("fashion-mnist",)


class Condition(NamedTuple):
    sampling: str
    shift: str  # CLEAN, one of STUDY_SHIFTS, or a foreign set's name.
    level: float = 0

    @property
    def key(self) -> str:
        return f"{self.sampling}_{self.shift}_{self.level:g}"


def base_shift(name: str) -> str:
    """The name that `shift` knows."""
    return "box" if name in BOXES else name


def shift_title(name: str) -> str:
    return f"{BOXES[name].title()} box" if name in BOXES else SHIFTS[name].title


@dataclass(frozen=True)
class Plan:
    model: str
    weights: str  # The model's fingerprint.
    data: str
    foreign: list[str]  # These enter the verdicts.
    further_foreign: list[str]  # These are only reported.
    fingerprints: dict[str, str]  # Of every data set above.
    counts: dict[str, int]  # Images taken from each.
    levels: dict[str, list[float]]  # Of each shift.
    samplings: list[str]
    draws: int
    seed: int
    device: str  # Its kind: random sampling repeats only on the same one.
    seen: list[int] = field(default_factory=list)  # Images of `data` that trained the model, and are left out.
    answers: Answers = field(default_factory=dict, repr=False)  # Of a user's network. See `answers_for`.
    # The rest is for readers, and no part of the id.
    caveat: str = ""  # What must be said wherever its verdicts appear.
    notes: list[str] = field(default_factory=list)
    quick: bool = False
    labelled: bool = True
    classes: list[str] = field(default_factory=list)  # Empty: those of `data` in the catalogue.
    mapping: dict[str, int] = field(default_factory=dict)  # From each label to its class.
    titles: dict[str, str] = field(default_factory=dict)  # Of the user's own sets, and for each of those:
    files: dict[str, list[str]] = field(default_factory=dict)  # its images' names,
    skipped: dict[str, list[list[str]]] = field(default_factory=dict)  # and the files not used, with the reason.

    @cached_property
    def identity(self) -> dict[str, Any]:
        """Weights, answers, data and settings. No path of the user's is among them."""
        settings = dict(takewhile(lambda pair: pair[0] != "caveat", asdict(self).items())) | {"model": None}
        if self.answers:  # Unlike a model file, a network may come back with other names for its classes.
            settings["classes"] = self.classes
        return {name: value for name, value in settings.items() if value or name not in ("seen", "answers")}

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(json.dumps(self.identity, sort_keys=True).encode()).hexdigest()[:16]

    def describe(self, name: str) -> str:
        return self.titles.get(name) or describe(name)

    def without_names(self) -> "Plan":
        """All that evaluating needs."""
        return replace(self, answers={}, classes=[], mapping={}, files={}, skipped={})

    @property
    def images(self) -> int:
        return self.counts[self.data]

    @property
    def all_foreign(self) -> list[str]:
        return self.foreign + self.further_foreign

    @cached_property
    def conditions(self) -> list[Condition]:
        """The samplings alternate, so that all curves fill in together and at an even pace."""
        changes = [(name, 0.0) for name in (CLEAN, *self.all_foreign)]
        changes += [(name, level) for name, levels in self.levels.items() for level in levels if level]
        return [Condition(sampling, name, level) for name, level in changes for sampling in self.samplings]

    def curve(self, sampling: str, shift: str) -> list[Condition]:
        """A shift's conditions, level by level. All shifts share the clean one."""
        return [Condition(sampling, shift if level else CLEAN, level) for level in self.levels[shift]]

    def data_of(self, condition: Condition) -> str:
        return condition.shift if condition.shift in self.all_foreign else self.data


class Batch(NamedTuple):
    """All that evaluating a part of a condition needs, so that another machine needs no file."""

    condition: Condition
    start: int  # The first image's position in the study.
    indices: Tensor  # In the data set.
    labels: Tensor
    images: Tensor  # Unshifted
    partners: Tensor | None


def fetch(plan: Plan, condition: Condition, data: Dataset, positions: range) -> Batch:
    seen = plan.seen if data.name == plan.data else []
    kept, data = data.others(seen), data.without(seen)
    indices = data.shuffled_order(plan.seed)[positions.start : positions.stop]
    partners = data.partners(indices).images if condition.shift == "blend" else None
    return Batch(condition, positions.start, kept[indices], data.labels[indices], data.take(indices).images, partners)


def shifted_images(plan: Plan, batch: Batch, channels: int) -> Tensor:
    """As the model gets them."""
    (_, name, level), images = batch.condition, match_channels(batch.images, channels)
    if not level:
        return images
    colour = BOXES.get(name, "black")
    return shift(images, base_shift(name), level, plan.seed, start=batch.start, colour=colour, partners=batch.partners)


@contextmanager
def naming(condition: Condition) -> Iterator[None]:
    """Adds the shift to a model's error. Standardising each image by itself, for one, fails on a blank one."""
    try:
        yield
    except DoubtscopeError as error:
        if not condition.level:
            raise
        where = f"That was under {condition.shift} at level {condition.level:g}; --shifts can leave it out."
        raise DoubtscopeError(f"{error} {where}") from error


def answers_for(model: Model, plan: Plan, sets: Mapping[str, Dataset]) -> Answers:
    """What a user's network answers for some images of every condition. A model file's weights decide all of that."""
    if not isinstance(model, Network):
        return {}
    most = min(DEFAULT_IMAGES, max(ANSWERED_VALUES // math.prod(model.input_shape), 1))
    parts: list[Tensor] = []
    for condition in (each for each in plan.conditions if each.sampling == plan.samplings[0]):
        name = plan.data_of(condition)
        count = min(most, plan.counts[name])
        count = math.ceil(count * ANSWERED_SHARE) if condition.level else count
        first = len(parts) * count % (plan.counts[name] - count + 1)  # Each has other images, and another draw.
        batch = fetch(plan, condition, sets[name], range(first, first + count))
        with naming(condition):
            parts.append(sketches_of(model, shifted_images(plan, batch, model.input_shape[0]), seed=len(parts)))
    return as_answers(parts)


def usual_foreign(data: str) -> tuple[list[str], list[str]]:
    """For one of Doubtscope's sets: those that enter verdicts, and those only reported. Full ones where present."""
    judged = FOREIGN.get(sample_of(data), ())
    return [*map(best_present, judged)], [best_present(name) for name in FURTHER_FOREIGN if judged]


def seen_in(model: Model, data: str) -> list[int]:
    """The images of `data` that went into the model's training."""
    return list(model.card.get("seen", [])) if data == model.card.get("data") else []


def make_plan(
    model: Model,
    data: str | Dataset,
    *,
    foreign: Sequence[Dataset] | None = None,
    further: Sequence[Dataset] = (),
    images: int | None = None,
    draws: int | None = None,
    samplings: Sequence[str] | None = None,
    shifts: Sequence[str] | None = None,
    seed: int = 0,
    quick: bool = False,
) -> Plan:
    """By default the foreign sets are the usual ones for `data`."""
    asked = (QUICK_DRAWS if quick else 15) if draws is None else draws
    draws, shifts = draws_given(model, asked), (NOISES if quick else STUDY_SHIFTS) if shifts is None else shifts
    check_range("The seed", seed, 0, MAX_SEED, whole=True)
    _check_names("shift", shifts, STUDY_SHIFTS)
    samplings, notes = _samplings(model, samplings, quick)
    own = load_dataset(data) if isinstance(data, str) else data
    if own.classes != model.classes:
        raise DoubtscopeError(f"{model.name} does not know the classes of {own.title}.")
    if foreign is None:
        foreign, further = ([*map(load_dataset, names)] for names in usual_foreign(own.name))
    seen = seen_in(model, own.name)
    images = min(QUICK_IMAGES if quick else DEFAULT_IMAGES, len(own) - len(seen)) if images is None else images
    what = f"The number of images from {own.title}" + f" that {model.name} has not seen" * bool(seen)
    check_range(what, images, 2, len(own) - len(seen), whole=True)
    sets = [own, *foreign, *further]
    if len({each.name for each in sets}) < len(sets):
        raise DoubtscopeError("A data set is named twice.")
    levels = {
        name: list(levels_for(base_shift(name), min(model.input_shape[1:]))) for name in STUDY_SHIFTS if name in shifts
    }
    users = [each for each in sets if isinstance(each, OwnSet)]
    notes += filter(None, [draws_note(model, asked), f"Left out: {len(seen):,} images seen in training." * bool(seen)])
    plan = Plan(
        model=model.name,
        weights=model.fingerprint,
        data=own.name,
        foreign=[each.name for each in foreign],
        further_foreign=[each.name for each in further],
        fingerprints={each.name: each.fingerprint for each in sets},
        counts={each.name: min(int(images), len(each)) for each in sets},
        levels={name: _fewer(steps) if quick else steps for name, steps in levels.items()},
        samplings=list(samplings),
        draws=int(draws),
        seed=int(seed),
        device=model.device.type,
        seen=seen,
        caveat=caveat(model),
        notes=["A quick study: few levels, draws and images, so read its verdicts as a first look."] * quick + notes,
        quick=quick,
        labelled=bool(own.labels.min() >= 0),
        classes=list(model.classes) if isinstance(own, OwnSet) else [],
        titles={each.name: each.title for each in users},
        files={each.name: list(each.files) for each in users},
        skipped={each.name: [*map(list, each.skipped)] for each in users},
    )
    return replace(plan, answers=answers_for(model, plan, {each.name: each for each in sets}))


def _check_names(what: str, chosen: Sequence[str], known: Sequence[str]) -> None:
    if not chosen:
        raise DoubtscopeError(f"A study needs at least one {what}.")
    for name in chosen:
        check_choice(what, name, known)


def _samplings(model: Model, asked: Sequence[str] | None, quick: bool) -> tuple[list[str], list[str]]:
    """Those to run, and notes on the model and on any that is left out."""
    _check_names("sampling", SAMPLINGS if asked is None else asked, SAMPLINGS)
    chosen = [name for name in SAMPLINGS if name in (asked or SAMPLINGS)]
    if not isinstance(model, Network):
        return chosen[: 1 if quick and not asked else 2], []
    notes = [model.recognised]
    if model.why_not_fixed and "fixed" in chosen:
        if chosen == ["fixed"]:
            raise DoubtscopeError(f"{model.name} has no fixed sampling: {model.why_not_fixed}.")
        return ["random"], [*notes, f"Fixed sampling is skipped: {model.why_not_fixed}."]
    if not asked and model.own_draws_are_costly:
        return ["fixed"], [
            *notes,
            "Random sampling would take a pass for every image, so only --sampling both runs it.",
        ]
    return chosen[: 1 if quick and not asked else 2], notes


def _fewer(levels: list[float]) -> list[float]:
    """Clean and four more, closer together where accuracy is still falling."""
    last = len(levels) - 1
    return [levels[place] for place in sorted({math.ceil(share * last) for share in (0, 0.1, 0.25, 0.5, 1)})]
