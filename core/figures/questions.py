"""The panel under Explore's maps. Only the chosen one is computed."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from ..analysis.one_image import Result
from ..analysis.questions import ranked_scores, side_by_side, what_if
from ..attribution.faithfulness import BASELINES, measured
from ..attribution.maps import METHODS
from ..data.catalogue import OWN, full_of
from ..runtime.errors import DoubtscopeError
from ..scores.epistemic import REGRAD_PARTS, SCORES
from .style import TEMPLATES
from .tiles import Tile, class_tiles, data_url, to_picture, uncertainty_tile

PANELS = {"classes": "Evidence for each class", "what-if": "What if", "maps": "All maps", "scores": "Epistemic scores"}

NO_EVIDENCE = "Evidence for a class needs LRP. Choose LRP spread under More."


class Entry(NamedTuple):
    method: str
    tile: Tile
    drop: float  # The blur test on this image.
    score: list[float] | None  # And on test images, with its interval.


def _scores(result: Result, part: str) -> dict[str, list[float]]:
    """Each map's blur test on test images. There is none for a model of the user's own data."""
    data = full_of(result.model.card["data"])
    return {} if data == OWN else {name: tests["blur 5%"] for name, tests in measured(data, part).items()}


def entries(result: Result, methods: Iterable[str] = METHODS) -> dict[str, list[Entry]]:
    return {
        part: [
            Entry(name, uncertainty_tile(result, part, name, values), drop, _scores(result, part).get(name))
            for name, (values, drop) in tested.items()
        ]
        for part, tested in side_by_side(result, methods).items()
    }


def score_source(result: Result) -> str:
    return f"the median over the 200 most uncertain test images, for {full_of(result.model.card['data'])}-variational"


def map_score(result: Result, part: str) -> str:
    """The shown map's blur test on test images, and the best baseline's."""
    if not (scores := _scores(result, part)):
        return "see All maps for its blur test"
    return (
        f"blur test {scores[result.settings.method][0]:.2f}, baselines {max(scores[name][0] for name in BASELINES):.2f}"
    )


def inquiry_html(result: Result, panel: str, regrad: Collection[str]) -> str:
    names = {"data_url": data_url, "to_picture": to_picture, "methods": METHODS, "baselines": BASELINES}
    macros: Any = TEMPLATES.get_template("questions.html", globals=names).module
    tiles = class_tiles(result) if panel == "classes" else {}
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
            body = macros.classes(tiles, result.prediction.index) if tiles else macros.absent(NO_EVIDENCE)
    except DoubtscopeError as error:
        body = macros.absent(str(error))
    return str(macros.section(PANELS, panel, body, next(iter(tiles.values()), None), result.image.shape))
