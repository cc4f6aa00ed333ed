"""Several models' results on one image, as HTML."""

from collections.abc import Sequence
from typing import Any

from ..analysis.one_image import Result
from ..attribution.maps import METHODS as MAP_METHODS
from ..model import AnyModel, caveat
from ..training.recipe import METHODS
from .plane import Point, plane
from .questions import map_score
from .readout import draws_text
from .style import TEMPLATES
from .tiles import data_url, main_tiles, to_picture


def _about(model: AnyModel) -> str:
    return model.recognised or METHODS[model.card["recipe"]["method"]].about


def _macros() -> Any:
    names = {
        "about": _about,
        "caveat": caveat,
        "data_url": data_url,
        "to_picture": to_picture,
        "draws_text": draws_text,
    }
    return TEMPLATES.get_template("compare.html", globals=names).module


def rows_html(results: Sequence[Result]) -> str:
    first = results[0]
    scores = [f"{part}: {map_score(first, part)}" for part in ("aleatoric", "epistemic")]
    note = f"Evidence is LRP's. The maps are by {MAP_METHODS[first.settings.method]} ({'; '.join(scores)})."
    return str(_macros().rows([(result, main_tiles(result)) for result in results], note))


def card_html(result: Result, caption: str) -> str:
    return str(_macros().card(result, caption))


def planes_html(results: Sequence[Result], trails: Sequence[Sequence[Point]]) -> str:
    return str(_macros().planes([(each, plane(each, trail)) for each, trail in zip(results, trails, strict=True)]))
