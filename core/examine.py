"""One image under one set of settings: all that Explore shows and `doubtscope explain` draws."""

import math
from bisect import bisect_left
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .attribution.lrp import RULES
from .attribution.maps import METHODS, Maps, explain, obstacle
from .data.pixels import match_channels
from .errors import check_choice, check_range
from .lenet import SIDE
from .model import MAX_DRAWS, SAMPLINGS, BayesianLeNet
from .reading import thresholds
from .seeds import MAX_SEED
from .shifts import BOX_COLOURS, NOISES, PIXEL_NOISES, SHIFTS, shift
from .uncertainty import MEASURES, PARTS, decompose

OTHER_SHIFTS = tuple(name for name in SHIFTS if name not in NOISES)


@dataclass(frozen=True)
class Settings:
    """Shifts apply in this order: the other shift, Gaussian noise, Poisson noise, the box."""

    other: str = "rotation"
    level: float = 0.0  # The other shift's.
    gaussian: float = 0.0
    poisson: float = 0.0
    box: int = 0
    left: int = 8
    top: int = 8
    colour: str = "black"
    clip: bool = True
    pattern: int = 0  # The position whose noise this image gets.
    sampling: str = "fixed"
    repeat: int = 0  # The position whose draws it gets under random sampling.
    draws: int = 15
    seed: int = 0
    measure: str = "variance"
    rule: str = "composite"
    method: str = "blur-gradient"  # Of the uncertainty maps.

    def __post_init__(self) -> None:
        choices = {
            "other": OTHER_SHIFTS,
            "colour": BOX_COLOURS,
            "sampling": SAMPLINGS,
            "measure": MEASURES,
            "rule": RULES,
            "method": METHODS,
        }
        for name, allowed in choices.items():
            check_choice(name, getattr(self, name), list(allowed))
        check_choice("level", str(float(self.level)), [str(float(level)) for level in SHIFTS[self.other].levels])
        for name in PIXEL_NOISES:
            check_range(name, getattr(self, name), 0, 1)
        for name, high in {
            "box": SIDE,
            "left": SIDE,
            "top": SIDE,
            "seed": MAX_SEED,
            "pattern": 10**9,
            "repeat": 10**9,
        }.items():
            check_range(name, getattr(self, name), 0, high, whole=True)
        check_range("The number of draws", self.draws, 1, MAX_DRAWS, whole=True)

    @property
    def corner(self) -> tuple[int, int]:
        """The box's (left, top), pushed back inside the image where its side requires."""
        return min(self.left, SIDE - self.box), min(self.top, SIDE - self.box)

    @property
    def is_shifted(self) -> bool:
        return any((self.level, self.gaussian, self.poisson, self.box))

    def apply(self, image: Tensor, partner: Tensor | None = None) -> Tensor:
        for name, level in ((self.other, self.level), *((name, getattr(self, name)) for name in NOISES)):
            options = {"clip": self.clip, "colour": self.colour, "corner": self.corner, "partners": partner}
            image = shift(image, name, level, self.seed, start=self.pattern, **options)  # type: ignore[arg-type]
        return image


class Part(NamedTuple):
    """One part of the uncertainty. A value that is not estimable is None."""

    value: float | None
    percentile: int | None  # The share of clean held-out images that it is above, in percent.


@dataclass(frozen=True, eq=False)
class Prediction:
    classes: tuple[str, ...]
    probs: Tensor  # [T,K], on the CPU
    parts: dict[str, Part]
    reading: str  # "sure", "ambiguous" or "unfamiliar"

    @property
    def index(self) -> int:
        return int(self.probs.mean(0).argmax())

    @property
    def label(self) -> str:
        return self.classes[self.index]

    @property
    def confidence(self) -> float:
        return float(self.probs.mean(0).max())

    def as_dict(self) -> dict[str, Any]:
        values = {name: part.value for name, part in self.parts.items()}
        return {"label": self.label, "probabilities": self.probs.mean(0).tolist(), **values, "reading": self.reading}


@dataclass(frozen=True, eq=False)
class Result:
    model: BayesianLeNet
    settings: Settings
    image: Tensor  # As the network sees it.
    prediction: Prediction
    unshifted: Prediction
    maps: Maps | None  # On the CPU. None where they were not wanted, or cannot be made.

    @property
    def why_no_maps(self) -> str | None:
        return obstacle(self.model, self.settings.method, self.settings.measure)

    def as_dict(self) -> dict[str, Any]:
        settings = {field.name: getattr(self.settings, field.name) for field in fields(Settings)}
        return {
            "model": self.model.name,
            "settings": settings | dict(zip(("left", "top"), self.settings.corner, strict=True)),
            "classes": self.model.classes,
            **self.prediction.as_dict(),
            "percentiles": {name: part.percentile for name, part in self.prediction.parts.items()},
            "draws": self.prediction.probs.tolist(),
            "unshifted": self.unshifted.as_dict(),
        }


def predict_one(model: BayesianLeNet, image: Tensor, settings: Settings) -> Prediction:
    probs = model.predict(image, settings.draws, settings.sampling, settings.seed, start=settings.repeat)
    values = torch.cat(decompose(probs, settings.measure)).tolist()
    clean = model.card["percentiles"][settings.measure]
    parts = {
        name: Part(None, None) if math.isnan(value) else Part(value, max(bisect_left(clean[name], value) - 1, 0))
        for name, value in zip(PARTS, values, strict=True)
    }
    _, epistemic, total = values if settings.measure == "variance" else map(float, decompose(probs))
    return Prediction(model.classes, probs[:, 0].cpu(), parts, thresholds(model).read(total, epistemic))


def examine(
    model: BayesianLeNet, image: Tensor, settings: Settings, partner: Tensor | None = None, *, maps: bool = True
) -> Result:
    shifted = match_channels(settings.apply(image, partner), model.input_shape[0])
    made = None
    if maps and not obstacle(model, settings.method, settings.measure):
        choices = {"method": settings.method, "measure": settings.measure, "rule": settings.rule}
        made = explain(model, shifted, settings.draws, settings.seed, **choices)
    prediction = predict_one(model, shifted, settings)
    unshifted = predict_one(model, image, settings) if settings.is_shifted else prediction
    return Result(model, settings, shifted, prediction, unshifted, made and Maps(*(part.cpu() for part in made)))


class Sweep(NamedTuple):
    """An image's two uncertainties over the whole range of one setting."""

    field: str
    shift: str
    levels: tuple[float, ...]
    parts: dict[str, list[float]]


def sweep(model: BayesianLeNet, image: Tensor, settings: Settings, field: str, partner: Tensor | None = None) -> Sweep:
    """Vary `field`: "gaussian", "poisson", "box" or "level"."""
    name = settings.other if field == "level" else field
    levels = tuple(range(SIDE + 1)) if name == "box" else SHIFTS[name].levels
    images = torch.stack([replace(settings, **{field: level}).apply(image, partner) for level in levels])  # type: ignore[arg-type]
    # Every level needs the same draws, so under random sampling each takes the same position in turn.
    batches = [images] if settings.sampling == "fixed" else images.split(1)
    probs = [
        model.predict(batch, settings.draws, settings.sampling, settings.seed, start=settings.repeat)
        for batch in batches
    ]
    aleatoric, epistemic, _ = decompose(torch.cat(probs, dim=1), settings.measure)
    return Sweep(field, name, levels, {"aleatoric": aleatoric.tolist(), "epistemic": epistemic.tolist()})
