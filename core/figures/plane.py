"""The plane of aleatoric against epistemic uncertainty, as SVG paths in a 100×100 box."""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from ..analysis.one_image import Result
from ..analysis.yardstick import clouds
from ..model import Model

Point = tuple[float, float]  # Aleatoric, epistemic


class Plane(NamedTuple):
    top: float  # Of both axes. It is the same for every model, so that planes can be compared.
    clouds: dict[str, str]
    trail: str
    now: str


def point_of(result: Result) -> Point | None:
    aleatoric, epistemic = (result.prediction.parts[name].value for name in ("aleatoric", "epistemic"))
    return None if aleatoric is None or epistemic is None else (aleatoric, epistemic)


def plane(result: Result, trail: Sequence[Point]) -> Plane | None:
    """None where the epistemic part is not estimable."""
    if not (now := point_of(result)):
        return None
    classes, measure = len(result.model.classes), result.settings.measure
    top = {"variance": 1 - 1 / classes, "entropy": math.log(classes), "thesis": (1 - 1 / classes) / classes}[measure]
    line = "M" + "L".join(_places([*trail, now], top))
    return Plane(top, _cloud_dots(result.model, measure, top), line, _dots([now], top))


@lru_cache(maxsize=64)
def _cloud_dots(model: Model, measure: str, top: float) -> dict[str, str]:
    return {name: _dots(points.tolist(), top) for name, points in clouds(model, measure).items()}


def _dots(points: Iterable[Point], top: float) -> str:
    return "".join(f"M{place}h0" for place in _places(points, top))


def _places(points: Iterable[Point], top: float) -> list[str]:
    return [f"{100 * x / top:.1f} {100 - 100 * y / top:.1f}" for x, y in points]
