"""The panel under Explore's maps. Only the chosen one is computed."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from ..analysis.results import Result, Tested
from ..analysis.settings import is_large
from ..attribution import HEATMAPS
from ..attribution.faithfulness import BASELINES, measured
from ..data.catalogue import OWN, full_of
from ..model import Model, Relevant
from ..scores import SCORES
from ..scores.score import REGRAD_PARTS
from .style import TEMPLATES
from .tiles import Tile, class_tiles, data_url, to_picture, uncertainty_tile

PANELS = {"classes": "Evidence for each class", "what-if": "What if", "maps": "All maps", "scores": "Epistemic scores"}

NO_EVIDENCE = "Evidence for a class needs LRP. Choose LRP spread under More."
FOLLOWS = "This is being computed. The sliders do not wait for it."


class Entry(NamedTuple):
    method: str
    tile: Tile
    drop: float  # The blur test on this image.
    score: list[float] | None  # The blur test on test images, with the ends of its interval.


def _scores(result: Result, part: str) -> dict[str, list[float]]:
    """Each map's blur test on test images. It was measured on LeNets, so it says nothing of other data or networks."""
    data = full_of(result.model.card.lineage.data)
    if data == OWN or is_large(result.model):
        return {}
    return {name: tests["blur 5%"] for name, tests in measured(data, part).items()}


def entries(result: Result, tested: Mapping[str, Mapping[str, Tested]]) -> dict[str, list[Entry]]:
    """A row of tiles for each part's maps."""
    return {
        part: [
            Entry(name, uncertainty_tile(result, part, name, values), drop, _scores(result, part).get(name))
            for name, (values, drop) in maps.items()
        ]
        for part, maps in tested.items()
    }


def score_source(result: Result) -> str:
    return (
        f"the median over the 200 most uncertain test images, for {full_of(result.model.card.lineage.data)}-variational"
    )


def map_score(result: Result, part: str) -> str:
    """The shown map's blur test on test images, and the best baseline's."""
    if result.settings.method not in (scores := _scores(result, part)):
        return "see All maps for its blur test"
    return (
        f"blur test {scores[result.settings.method][0]:.2f}, baselines {max(scores[name][0] for name in BASELINES):.2f}"
    )


def panels_for(model: Model) -> dict[str, str]:
    """A model without LRP has no evidence to show."""
    return {name: title for name, title in PANELS.items() if name != "classes" or isinstance(model, Relevant)}


def question_html(result: Result, panel: str, answer: Any, regrad: Collection[str]) -> str:
    """Draw a panel. `answer` is what `analysis` found for it, or a text that says why there is nothing to show."""
    names = {"data_url": data_url, "to_picture": to_picture, "methods": HEATMAPS, "baselines": BASELINES}
    macros: Any = TEMPLATES.get_template("questions.html", globals=names).module
    tiles = class_tiles(answer) if isinstance(answer, Result) else {}
    if isinstance(answer, str):
        body = macros.absent(answer)
    elif panel == "scores":
        body = macros.scores(answer, SCORES, REGRAD_PARTS, regrad)
    elif panel == "what-if":
        body = macros.what_if(result, answer)
    elif panel == "maps":
        body = macros.side_by_side(entries(result, answer), result.settings.method, score_source(result))
    else:
        body = macros.classes(tiles, result.prediction.index) if tiles else macros.absent(NO_EVIDENCE)
    first = next(iter(tiles.values()), None)
    return str(macros.section(panels_for(result.model), panel, body, first, result.image.shape))
