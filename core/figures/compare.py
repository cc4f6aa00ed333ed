"""Several models' results on one image, as HTML."""

from collections.abc import Sequence
from typing import Any

from ..attribution.maps import METHODS as MAP_METHODS
from ..examine import Result
from ..model import Model
from ..recipes import METHODS
from ..study.plan import caveat
from .inquiries import map_score, score_source
from .plane import Point, plane
from .readout import draws_text
from .style import TEMPLATES
from .tiles import data_url, main_tiles


def _about(model: Model) -> str:
    return METHODS[model.card["recipe"]["method"]].about


def _macros() -> Any:
    names = {"about": _about, "caveat": caveat, "data_url": data_url, "draws_text": draws_text}
    return TEMPLATES.get_template("compare.html", globals=names).module


def rows_html(results: Sequence[Result]) -> str:
    first = results[0]
    scores = [f"{part} %.2f against %.2f" % map_score(first, part) for part in ("aleatoric", "epistemic")]
    note = (
        f"Evidence is LRP's, and the two maps are by {MAP_METHODS[first.settings.method]}. Its blur test against "
        f"the best baseline's: {', '.join(scores)} ({score_source(first)})."
    )
    return str(_macros().rows([(result, main_tiles(result)) for result in results], note))


def planes_html(results: Sequence[Result], trails: Sequence[Sequence[Point]]) -> str:
    return str(_macros().planes([(each, plane(each, trail)) for each, trail in zip(results, trails, strict=True)]))
