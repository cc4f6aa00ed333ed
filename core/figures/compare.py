"""Several models' results on one image, as HTML."""

from collections.abc import Sequence
from typing import Any

from ..analysis.results import Clouds, Point, Result
from ..attribution import HEATMAPS
from ..methods import METHODS
from ..model import Model
from .plane import plane
from .questions import map_score
from .readout import draws_text
from .style import TEMPLATES
from .tiles import data_url, main_tiles, to_picture


def _about(model: Model) -> str:
    method = METHODS.get(model.card.lineage.method)
    return model.card.recognised or (method.about if method else "")


def _macros() -> Any:
    names = {
        "about": _about,
        "caveat": lambda model: model.card.lineage.caveat,
        "rates": lambda model: model.card.yardstick.brief if model.card.yardstick else "",
        "data_url": data_url,
        "to_picture": to_picture,
        "draws_text": draws_text,
    }
    return TEMPLATES.get_template("compare.html", globals=names).module


def rows_html(results: Sequence[Result]) -> str:
    first = results[0]
    scores = [f"{part}: {map_score(first, part)}" for part in ("aleatoric", "epistemic")]
    note = f"Evidence is LRP's. The maps are by {HEATMAPS[first.settings.method].title} ({'; '.join(scores)})."
    return str(_macros().rows([(result, main_tiles(result)) for result in results], note))


def card_html(result: Result, caption: str) -> str:
    return str(_macros().card(result, caption))


def planes_html(results: Sequence[Result], clouds: Sequence[Clouds], trails: Sequence[Sequence[Point]]) -> str:
    return str(_macros().planes([(each[0], plane(*each)) for each in zip(results, clouds, trails, strict=True)]))
