"""What examining an image gives. Figures draw these, and never run a model themselves."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

from torch import Tensor

from ..attribution.maps import Maps
from ..model import Model
from .settings import Settings

MAX_SHOWN = 10

Point = tuple[float, float]  # The aleatoric and the epistemic part.
Clouds = Mapping[str, tuple[Point, ...]]  # The points of "clean", "noisy" and "foreign" images, if any.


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
        """The classes to show: all in their order, or if there are many, the likeliest in falling order."""
        means = self.probs.mean(0)
        return list(range(len(means))) if len(means) <= MAX_SHOWN else means.topk(MAX_SHOWN).indices.tolist()

    def as_dict(self) -> dict[str, Any]:
        values = {name: part.value for name, part in self.parts.items()}
        return {"label": self.label, "probabilities": self.probs.mean(0).tolist(), **values, "reading": self.reading}


@dataclass(frozen=True, eq=False)
class Result:
    model: Model
    settings: Settings
    image: Tensor  # The shifted image, as the network sees it.
    prediction: Prediction
    unshifted: Prediction
    maps: Maps | None  # On the CPU. None where they were not wanted, or cannot be made.
    why_no_maps: str | None = None

    @property
    def awaits_maps(self) -> bool:
        return not (self.maps or self.why_no_maps)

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


class Sweep(NamedTuple):
    """An image's two uncertainties over the whole range of one setting."""

    field: str
    shift: str
    levels: tuple[float, ...]
    parts: dict[str, list[float]]


class Tested(NamedTuple):
    """A map with the result of its blur test."""

    map: Tensor  # [H,W]
    drop: float  # The share of this image's uncertainty that blurring up to 5% of its pixels removes.
