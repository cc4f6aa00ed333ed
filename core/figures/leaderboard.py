"""The Compare page's leaderboard as HTML, styled by templates/study.css and templates/leaderboard.css."""

from collections.abc import Sequence
from typing import Any

from ..study.leaderboard import KINDS, LEAKING, ON_FOREIGN, Standing, score_results, timings
from ..study.verdicts import HYPOTHESES, MAX_LEAK
from .style import TEMPLATES


def _macros() -> Any:
    names = {"hypotheses": HYPOTHESES, "kinds": KINDS, "on_foreign": ON_FOREIGN, "leaking": LEAKING}
    return TEMPLATES.get_template("leaderboard.html", globals=names | {"max_leak": MAX_LEAK}).module


def leaderboard_css() -> str:
    return "".join(TEMPLATES.get_template(name).render() for name in ("study.css", "leaderboard.css"))


def leaderboard_html(standings: Sequence[Standing]) -> str:
    return str(_macros().leaderboard(standings, timings()["machine"]))


def scores_html(data: str) -> str:
    return str(_macros().scores(data, score_results()[data]))
