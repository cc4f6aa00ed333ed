"""A model together with its rule."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from ...data.contents import pixel_key
from ...measures.calibration import COVERAGE, RISK, Evidence, Promise, set_rule
from ...measures.missed import UNMEASURED, Missed, updated
from ...measures.promises import CONFIDENCE
from ...measures.rule import Outcome, Rule
from ...measures.thresholds import READINGS, Reader
from ...model import Model, draws_given
from ...model import sampling_of as sampling_of
from ...runtime.showing import brief, drawn
from .files import write_guard
from .identity import identity_of, recognised
from .inputs import read_images

Columns = TypeVar("Columns")


class Answers(NamedTuple):
    """A guard's answers for N images. The tensors are on the CPU."""

    probabilities: Tensor  # [N,K], the mean over the draws
    label: Tensor  # [N], the predicted class's index
    accepted: Tensor  # [N], true or false
    plausible: Tensor  # [N,K], true or false
    reading: list[str]
    aleatoric: Tensor  # [N]
    epistemic: Tensor  # [N], NaN for a single draw
    names: list[str]  # The images' files, or their places.
    classes: tuple[str, ...]  # The K classes' names.

    @property
    def summary(self) -> str:
        readings = (f"{self.reading.count(each):,} {each}" for each in READINGS)
        return f"{int(self.accepted.sum()):,} of {len(self.label):,} accepted; {', '.join(readings)}"

    def __repr__(self) -> str:
        return brief("Answers", self.summary)

    def _repr_html_(self) -> str:
        return drawn("answers", self)


class Effect(NamedTuple):
    """What became of the promises on clean images, on a foreign set, or under one shift at one level."""

    images: str
    level: float | None
    outcome: Outcome


@dataclass(frozen=True, eq=False)
class Guard:
    model: Model
    rule: Rule
    promise: Promise
    draws: int
    seed: int
    effects: Sequence[Effect] = ()  # A file does not keep them.
    readings: tuple[int, ...] = ()  # How many of its clean images got each, if counted.
    missed: tuple[Missed, ...] = ()  # On the foreign sets that it was tried on.

    def __repr__(self) -> str:
        return brief("Guard", self.model.name, self.statement)

    def _repr_html_(self) -> str:
        return drawn("guard", self)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.model.classes

    @property
    def statement(self) -> str:
        return self.promise.statement

    @property
    def rates(self) -> str:
        """How often its readings are false alarms, and how often they miss foreign images.

        They are the model's own readings if it has any, so the foreign sets on its card count too.
        """
        own = self.model.card.yardstick
        if not self.readings:
            return own.statement if own else UNMEASURED
        return self.rule.reader.statement(self.readings, updated(own.missed if own else (), self.missed))

    def __call__(self, images: Any) -> Answers:
        names, chunks = read_images(images, self.model)
        decided = joined(self.rule(probabilities(self.model, each, self.draws, self.seed)) for each in chunks)
        words = [READINGS[place] for place in decided.reading.tolist()]
        columns: dict[str, Any] = decided._asdict() | {"reading": words, "names": list(names), "classes": self.classes}
        return Answers(**columns)

    def as_dict(self) -> dict[str, Any]:
        return {
            "model": identity_of(self.model, self.seed),
            "draws": self.draws,
            "seed": self.seed,
            "rule": asdict(self.rule) | {"reader": self.rule.reader._asdict()},
            "promise": asdict(self.promise),
            "confidence": CONFIDENCE,
            "statement": self.promise.sentences,
            "readings": list(self.readings),
            "missed": [each._asdict() for each in self.missed],
        }

    def save(self, path: str | Path, force: bool = False) -> Path:
        """Write the guard as JSON, in place of any guard at `path`. Another file is replaced only with `force`."""
        return write_guard(self.as_dict(), Path(path).expanduser(), force)

    @classmethod
    def of(cls, stored: dict[str, Any], model: Model, title: str) -> "Guard":
        """The guard that `as_dict` gave, if it was set for this model. Errors call it by its `title`."""
        rule = Rule(**stored["rule"] | {"reader": Reader(**stored["rule"]["reader"])})
        model = recognised(model, stored["model"], stored["seed"], title)
        readings, missed = tuple(stored.get("readings", ())), tuple(Missed(**each) for each in stored.get("missed", ()))
        return cls(model, rule, Promise(**stored["promise"]), stored["draws"], stored["seed"], (), readings, missed)

    @classmethod
    def set(
        cls,
        model: Model,
        evidence: Evidence,
        risk: float = RISK,
        coverage: float = COVERAGE,
        draws: int = 15,
        seed: int = 0,
        *,
        settle: bool = False,
    ) -> "Guard":
        """Set a guard on what `probabilities` gave under these draws and this seed. It does not run the model."""
        yardstick = model.card.yardstick
        rule, promise = set_rule(evidence, risk, coverage, yardstick.reader if yardstick else None, settle=settle)
        return cls(model, rule, promise, int(draws_given(model, draws)), int(seed))


def probabilities(model: Model, images: Tensor, draws: int, seed: int) -> Tensor:
    """The probabilities [T,N,K] that a guard decides on, on the CPU."""
    return model.predict(images, draws, sampling_of(model), seed).cpu()


def joined(parts: Iterable[Columns]) -> Columns:
    """Join tuples of tensors, each with a row for every image of a chunk. Anything else is the same in all."""
    return tree_map(lambda *each: torch.cat(each) if isinstance(each[0], Tensor) else each[0], *parts)


def first_copies(chunks: Iterable[Tensor]) -> Tensor:
    """For each image in these chunks, whether no earlier one has the same pixels. A copy is no further evidence."""
    keys, firsts = (pixel_key(image) for chunk in chunks for image in chunk), dict[int, int]()
    return torch.tensor([firsts.setdefault(each, place) == place for place, each in enumerate(keys)])
