"""The panel under Explore's maps. Only the chosen one is computed."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from ..attribution.faithfulness import BASELINES, measured
from ..attribution.maps import METHODS
from ..data.catalogue import full_of
from ..errors import DoubtscopeError
from ..examine import Result
from ..inquiries import ranked_scores, side_by_side, what_if
from ..scores import REGRAD_PARTS, SCORES
from .style import TEMPLATES
from .tiles import Tile, class_tiles, data_url, to_picture, uncertainty_tile

PANELS = {"classes": "Evidence for each class", "what-if": "What if", "maps": "All maps", "scores": "Epistemic scores"}


class Entry(NamedTuple):
    method: str
    tile: Tile
    drop: float  # The blur test on this image.
    score: list[float]  # And on test images, with its interval.


def entries(result: Result, methods: Iterable[str] = METHODS) -> dict[str, list[Entry]]:
    data = full_of(result.model.card["data"])
    return {
        part: [
            Entry(name, uncertainty_tile(result, part, name, values), drop, measured(data, part)[name]["blur 5%"])
            for name, (values, drop) in tested.items()
        ]
        for part, tested in side_by_side(result, methods).items()
    }


def score_source(result: Result) -> str:
    return f"the median over the 200 most uncertain test images, for {full_of(result.model.card['data'])}-variational"


def map_score(result: Result, part: str) -> tuple[float, float]:
    """The shown map's blur test on test images, and the best baseline's."""
    scores = measured(full_of(result.model.card["data"]), part)
    return scores[result.settings.method]["blur 5%"][0], max(scores[name]["blur 5%"][0] for name in BASELINES)


def inquiry_html(result: Result, panel: str, regrad: Collection[str]) -> str:
    names = {"data_url": data_url, "to_picture": to_picture, "methods": METHODS, "baselines": BASELINES}
    macros: Any = TEMPLATES.get_template("inquiries.html", globals=names).module
    tiles = class_tiles(result) if panel == "classes" else []
    try:
        if panel == "scores":
            body = macros.scores(ranked_scores(result, regrad), SCORES, REGRAD_PARTS, regrad)
        elif result.why_no_maps:
            body = macros.absent(result.why_no_maps)
        elif panel == "what-if":
            body = macros.what_if(result, what_if(result))
        elif panel == "maps":
            body = macros.side_by_side(entries(result), result.settings.method, score_source(result))
        else:
            body = macros.classes(tiles, result.prediction.index)
    except DoubtscopeError as error:
        body = macros.absent(str(error))
    return str(macros.section(PANELS, panel, body, tiles[0] if tiles else None))
