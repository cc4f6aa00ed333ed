"""One image under one set of settings: all that Explore shows and `doubtscope explain` draws."""

import math
from bisect import bisect_left
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from ..attribution.maps import METHODS, Maps, explain, obstacle
from ..backbones.lenet.lrp import RULES
from ..data.pixels import MAX_SIDE, match_channels
from ..data.shifts import BOX_COLOURS, NOISES, PIXEL_NOISES, SHIFTS, levels_for, shift
from ..measures.thresholds import thresholds
from ..measures.uncertainty import MEASURES, PARTS, decompose
from ..model import MAX_DRAWS, SAMPLINGS, AnyModel
from ..runtime.errors import check_choice, check_range
from ..runtime.seeds import MAX_SEED

OTHER_SHIFTS = tuple(name for name in SHIFTS if name not in NOISES)
MAX_SHOWN = 10
HEATMAPS_OFF = "Heatmaps are off. For a large network they take seconds."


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
    heatmaps: bool = True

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
        check_range("level", self.level, 0, SHIFTS[self.other].limit or MAX_SIDE)
        for name in PIXEL_NOISES:
            check_range(name, getattr(self, name), 0, 1)
        for name, high in {
            "box": MAX_SIDE,
            "left": MAX_SIDE,
            "top": MAX_SIDE,
            "seed": MAX_SEED,
            "pattern": 10**9,
            "repeat": 10**9,
        }.items():
            check_range(name, getattr(self, name), 0, high, whole=True)
        check_range("The number of draws", self.draws, 1, MAX_DRAWS, whole=True)

    def within(self, height: int, width: int) -> Self:
        """With the box pushed inside an image of that size, and the other shift at the nearest of its levels there."""
        box = min(self.box, height, width)
        level = min(levels_for(self.other, min(height, width)), key=lambda each: abs(each - self.level))
        return replace(
            self, box=box, left=min(self.left, width - box), top=min(self.top, height - box), level=float(level)
        )

    @property
    def is_shifted(self) -> bool:
        return any((self.level, self.gaussian, self.poisson, self.box))

    def apply(self, image: Tensor, partner: Tensor | None = None) -> Tensor:
        now = self.within(*image.shape[1:])
        options: dict[str, Any] = {
            "clip": now.clip,
            "colour": now.colour,
            "corner": (now.left, now.top),
            "partners": partner,
        }
        for name, level in ((now.other, now.level), *((name, getattr(now, name)) for name in NOISES)):
            image = shift(image, name, level, now.seed, start=now.pattern, **options) if level else image
        return image


def is_large(model: AnyModel) -> bool:
    """Too slow to redraw heatmaps and curves at every step of a slider."""
    return math.prod(model.input_shape) > 3 * 64 * 64


def default_draws(model: AnyModel) -> int:
    return 5 if is_large(model) else Settings.draws


class Part(NamedTuple):
    """One part of the uncertainty. A value that is not estimable is None."""

    value: float | None
    percentile: int | None  # The share of clean held-out images that it is above, in percent.


@dataclass(frozen=True, eq=False)
class Prediction:
    classes: tuple[str, ...]
    probs: Tensor  # [T,K], on the CPU
    parts: dict[str, Part]
    reading: str | None  # "sure", "ambiguous" or "unfamiliar". None for a network without a yardstick.

    @cached_property
    def index(self) -> int:
        return int(self.probs.mean(0).argmax())

    @property
    def label(self) -> str:
        return self.classes[self.index]

    @cached_property
    def confidence(self) -> float:
        return float(self.probs.mean(0).max())

    @property
    def shown(self) -> list[int]:
        """All classes in their order, or of many the likeliest first."""
        means = self.probs.mean(0)
        return list(range(len(means))) if len(means) <= MAX_SHOWN else means.topk(MAX_SHOWN).indices.tolist()

    def as_dict(self) -> dict[str, Any]:
        values = {name: part.value for name, part in self.parts.items()}
        return {"label": self.label, "probabilities": self.probs.mean(0).tolist(), **values, "reading": self.reading}


@dataclass(frozen=True, eq=False)
class Result:
    model: AnyModel
    settings: Settings
    image: Tensor  # As the network sees it.
    prediction: Prediction
    unshifted: Prediction
    maps: Maps | None  # On the CPU. None where they were not wanted, or cannot be made.

    @property
    def why_no_maps(self) -> str | None:
        reason = obstacle(self.model, self.settings.method, self.settings.measure)
        return reason or (None if self.settings.heatmaps else HEATMAPS_OFF)

    def as_dict(self) -> dict[str, Any]:
        settings = {field.name: getattr(self.settings, field.name) for field in fields(Settings)}
        return {
            "model": self.model.name,
            "settings": settings,
            "classes": self.model.classes,
            **self.prediction.as_dict(),
            "percentiles": {name: part.percentile for name, part in self.prediction.parts.items()},
            "draws": self.prediction.probs.tolist(),
            "unshifted": self.unshifted.as_dict(),
        }


def predict_one(model: AnyModel, image: Tensor, settings: Settings) -> Prediction:
    probs = model.predict(image, settings.draws, settings.sampling, settings.seed, start=settings.repeat)
    values = torch.cat(decompose(probs, settings.measure)).tolist()
    clean, limits = (model.card["percentiles"] or {}).get(settings.measure), thresholds(model)
    parts = {
        name: Part(None, None)
        if math.isnan(value)
        else Part(value, clean and max(bisect_left(clean[name], value) - 1, 0))
        for name, value in zip(PARTS, values, strict=True)
    }
    _, epistemic, total = values if settings.measure == "variance" else map(float, decompose(probs))
    return Prediction(model.classes, probs[:, 0].cpu(), parts, limits.read(total, epistemic) if limits else None)


def examine(model: AnyModel, image: Tensor, settings: Settings, partner: Tensor | None = None) -> Result:
    settings = settings.within(*image.shape[1:])
    shifted = match_channels(settings.apply(image, partner), model.input_shape[0])
    prediction = predict_one(model, shifted, settings)
    unshifted = predict_one(model, image, settings) if settings.is_shifted else prediction
    result = Result(model, settings, shifted, prediction, unshifted, None)
    return result if result.why_no_maps else _with_maps(result, settings.method, prediction.index)


def with_all_evidence(result: Result) -> Result:
    """`examine` finds the evidence for the prediction alone, where that is quicker."""
    if not result.maps or len(result.maps.classes) != 1:
        return result
    lrp = _with_maps(result, "lrp", None).maps
    return replace(result, maps=lrp and result.maps._replace(evidence=lrp.evidence, classes=lrp.classes))


def _with_maps(result: Result, method: str, only: int | None) -> Result:
    now = result.settings
    maps = explain(
        result.model, result.image, now.draws, now.seed, method=method, measure=now.measure, rule=now.rule, only=only
    )
    return replace(result, maps=Maps(*(part.cpu() for part in maps)))


class Sweep(NamedTuple):
    """An image's two uncertainties over the whole range of one setting."""

    field: str
    shift: str
    levels: tuple[float, ...]
    parts: dict[str, list[float]]


def sweep(model: AnyModel, image: Tensor, settings: Settings, field: str, partner: Tensor | None = None) -> Sweep:
    """Vary `field`: "gaussian", "poisson", "box" or "level"."""
    name = settings.other if field == "level" else field
    side = min(image.shape[1:])
    levels = tuple(range(0, side + 1, max(side // 32, 1))) if name == "box" else levels_for(name, side)
    images = torch.stack([replace(settings, **{field: level}).apply(image, partner) for level in levels])  # type: ignore[arg-type]
    # Every level needs the same draws, so under random sampling each takes the same position in turn.
    batches = [images] if settings.sampling == "fixed" else images.split(1)
    probs = [
        model.predict(batch, settings.draws, settings.sampling, settings.seed, start=settings.repeat)
        for batch in batches
    ]
    aleatoric, epistemic, _ = decompose(torch.cat(probs, dim=1), settings.measure)
    return Sweep(field, name, levels, {"aleatoric": aleatoric.tolist(), "epistemic": epistemic.tolist()})
