"""Finding the answer that the open panel under Explore's maps shows."""

from collections.abc import Collection
from typing import Any

from core.analysis.one_image import with_all_evidence
from core.analysis.questions import ranked_scores, side_by_side, what_if
from core.analysis.results import Result
from core.runtime.errors import DoubtscopeError

ABOUT_MAPS: dict[str, Any] = {"classes": with_all_evidence, "what-if": what_if, "maps": side_by_side}


def answer(result: Result, question: str, regrad: Collection[str]) -> Any:
    """Return the answer to "classes", "what-if", "maps" or "scores", or else a text that says why there is none."""
    try:
        if question in ABOUT_MAPS:
            return result.why_no_maps or ABOUT_MAPS[question](result)
        return ranked_scores(result, regrad)
    except DoubtscopeError as error:
        return str(error)
