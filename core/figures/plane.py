"""The plane of aleatoric against epistemic uncertainty, as SVG paths in a 100×100 box."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from ..analysis.results import Clouds, Point, Result
from ..measures import MEASURES


class Plane(NamedTuple):
    top: float  # Where both axes end. It is the same for every model, so that planes can be compared.
    clouds: dict[str, str]
    trail: str
    now: str


def point_of(result: Result) -> Point | None:
    aleatoric, epistemic = (result.prediction.parts[name].value for name in ("aleatoric", "epistemic"))
    return None if aleatoric is None or epistemic is None else (aleatoric, epistemic)


def plane(result: Result, clouds: Clouds, trail: Sequence[Point]) -> Plane | None:
    """Place the result among the clouds, or give None if its epistemic part is not estimable."""
    if not (now := point_of(result)):
        return None
    top = MEASURES[result.settings.measure].highest(len(result.model.classes))
    dots = {name: _dots(points, top) for name, points in clouds.items()}
    return Plane(top, dots, "M" + "L".join(_places([*trail, now], top)), _dots((now,), top))


@lru_cache(maxsize=256)
def _dots(points: tuple[Point, ...], top: float) -> str:
    return "".join(f"M{place}h0" for place in _places(points, top))


def _places(points: Iterable[Point], top: float) -> list[str]:
    return [f"{100 * x / top:.1f} {100 - 100 * y / top:.1f}" for x, y in points]
