"""A study's tables as HTML, styled by templates/study.css."""

from collections.abc import Sequence
from typing import Any

from ..data.catalogue import describe, sample_of
from ..shifts import NOISES, SHIFTS
from ..study.findings import FINDINGS, Reproduction
from ..study.leaderboard import Standing, score_results, timings
from ..study.plan import Condition, base_shift, shift_title
from ..study.summary import COVERAGES
from ..study.verdicts import HYPOTHESES, case_title
from ..uncertainty import PARTS
from .charts import condition_title, sample_picture
from .panels import Selection
from .style import TEMPLATES


def _render(macro: str, *arguments: Any) -> str:
    names = {"hypotheses": HYPOTHESES, "describe": describe, "case_title": case_title, "parts": PARTS}
    return str(getattr(TEMPLATES.get_template("study.html", globals=names).module, macro)(*arguments))


def study_css() -> str:
    return TEMPLATES.get_template("study.css").render()


def scoreboard_html(shown: Selection, chosen: str | None = None) -> str:
    """Each row carries its hypothesis's name as `data-pick`."""
    return _render("scoreboard", shown, chosen)


def cases_html(shown: Selection, hypothesis: str) -> str:
    return _render("cases", shown, hypothesis)


def detection_html(shown: Selection) -> str | None:
    return _render("detection", shown) if any(study.is_finished for study in shown.studies) else None


def levels_html(shown: Selection) -> str | None:
    strips = {
        (sample_of(study.plan.data), name): (
            f"{shift_title(name)}, {SHIFTS[base_shift(name)].unit}",
            [(level, sample_picture(study.plan.data, name, level, 32)) for level in study.plan.levels[name]],
        )
        for study in shown.studies
        for name in NOISES
        if name in study.plan.levels
    }
    return _render("levels", strips.values()) if strips else None


def refusal_html(shown: Selection, changes: Sequence[tuple[str, float]]) -> str:
    rows = []
    for study in shown.studies:
        for sampling in study.plan.samplings[:1]:
            for change in changes:
                condition = Condition(sampling, *change)
                summary = study.summary(condition)
                if risks := summary and summary["risks"].get(f"{shown.measure}_total"):
                    accuracies = [1 - risks[COVERAGES.index(kept)] for kept in (1, 0.95, 0.8, 0.5)]
                    area, _ = study.mean(condition, "aurc", shown.measure) or (None, None)
                    rows.append((f"{study.title}, {sampling}", condition_title(*change), accuracies, area))
    return _render("refusal", rows)


def leaderboard_html(standings: Sequence[Standing]) -> str:
    return _render("leaderboard", standings, timings()["machine"])


def scores_html(data: str) -> str:
    return _render("scores", data, score_results()[data])


def findings_html(ours: Reproduction, figure: str) -> str:
    return _render("findings", [(finding, *finding.check(ours)) for finding in FINDINGS if finding.figure == figure])
