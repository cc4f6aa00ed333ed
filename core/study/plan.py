"""What a study will do. A plan is checked whole before any work starts."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import NamedTuple

from ..data.catalogue import CATALOGUE, best_present, sample_of
from ..data.datasets import load_dataset
from ..errors import DoubtscopeError, check_choice, check_range
from ..model import SAMPLINGS, Model, draws_given
from ..seeds import MAX_SEED
from ..shifts import PIXEL_NOISES, SHIFTS

CLEAN = "clean"
BOXES = {"box": "black", "box-grey": "grey", "box-white": "white"}
THESIS_SHIFTS = (*PIXEL_NOISES, *BOXES)
STUDY_SHIFTS = tuple(dict.fromkeys((*THESIS_SHIFTS, *SHIFTS)))
DEFAULT_IMAGES = 1000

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
    caveat: str = ""  # What must be said wherever its verdicts appear.

    @cached_property
    def id(self) -> str:
        """A hash of weights, data and settings. The model's name is no part of it."""
        settings = {
            name: value for name, value in asdict(self).items() if name != "caveat" and (name != "seen" or value)
        }
        return hashlib.sha256(json.dumps(settings | {"model": None}, sort_keys=True).encode()).hexdigest()[:16]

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


def seen_in(model: Model, data: str) -> list[int]:
    """The images of `data` that went into the model's training."""
    return list(model.card.get("seen", [])) if data == model.card.get("data") else []


def caveat(model: Model) -> str:
    recipe = model.card.get("recipe", {})
    facts = {
        "noisy": "it saw Gaussian noise, Poisson noise and boxes in training",
        "outliers": "its disagreement on foreign images is trained in, not inferred",
    }
    return ", and ".join(fact for name, fact in facts.items() if recipe.get(name))


def make_plan(
    model: Model,
    data: str,
    *,
    images: int | None = None,
    draws: int = 15,
    samplings: Sequence[str] = SAMPLINGS,
    shifts: Sequence[str] = STUDY_SHIFTS,
    seed: int = 0,
) -> Plan:
    """Plan a study on the data set `data`. Foreign sets are full where they are present, else samples."""
    draws = draws_given(model, draws)
    check_range("The seed", seed, 0, MAX_SEED, whole=True)
    for what, chosen, known in (("sampling", samplings, SAMPLINGS), ("shift", shifts, STUDY_SHIFTS)):
        if not chosen:
            raise DoubtscopeError(f"A study needs at least one {what}.")
        for name in chosen:
            check_choice(what, name, known)
    own = load_dataset(data)
    if own.classes != model.classes or sample_of(data) not in FOREIGN:
        raise DoubtscopeError(f"{model.name} does not know the classes of {CATALOGUE[data].title}.")
    seen = seen_in(model, data)
    images = min(DEFAULT_IMAGES, len(own) - len(seen)) if images is None else images
    what = f"The number of images from {own.title}" + f" that {model.name} has not seen" * bool(seen)
    check_range(what, images, 2, len(own) - len(seen), whole=True)
    foreign = [best_present(name) for name in FOREIGN[sample_of(data)]]
    further = [best_present(name) for name in FURTHER_FOREIGN]
    sets = [own, *map(load_dataset, foreign + further)]
    return Plan(
        model=model.name,
        weights=model.fingerprint,
        data=data,
        foreign=foreign,
        further_foreign=further,
        fingerprints={each.name: each.fingerprint for each in sets},
        counts={each.name: min(int(images), len(each)) for each in sets},
        levels={name: list(SHIFTS[base_shift(name)].levels) for name in STUDY_SHIFTS if name in shifts},
        samplings=[name for name in SAMPLINGS if name in samplings],
        draws=int(draws),
        seed=int(seed),
        device=model.device.type,
        seen=seen,
        caveat=caveat(model),
    )
