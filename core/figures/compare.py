"""Several models' results on one image, as HTML."""

from collections.abc import Sequence
from typing import Any

from ..examine import Result
from ..model import Model
from ..posteriors.closed_form import NO_WEIGHTS
from ..recipes import METHODS
from ..study.plan import caveat
from .plane import Point, plane
from .readout import draws_text
from .style import TEMPLATES
from .tiles import data_url, main_tiles


def _about(model: Model) -> str:
    return METHODS[model.card["recipe"]["method"]].about


def _macros() -> Any:
    names = {"about": _about, "caveat": caveat, "data_url": data_url, "draws_text": draws_text}
    return TEMPLATES.get_template("compare.html", globals=names | {"no_weights": NO_WEIGHTS}).module


def rows_html(results: Sequence[Result]) -> str:
    return str(_macros().rows([(result, main_tiles(result)) for result in results]))


def planes_html(results: Sequence[Result], trails: Sequence[Sequence[Point]]) -> str:
    return str(_macros().planes([(each, plane(each, trail)) for each, trail in zip(results, trails, strict=True)]))
