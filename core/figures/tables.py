"""A study's tables as HTML, styled by templates/study.css."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from ..data.catalogue import sample_of
from ..data.shifts import NOISES, SHIFTS
from ..measures.uncertainty import PARTS
from ..scores import DISTANCES
from ..study.current_decision import decision_of
from ..study.decision import answers, supported_score
from ..study.findings import FINDINGS, Reproduction
from ..study.mending import Mending
from ..study.plan import CLEAN, POOLED, Condition, base_shift, shift_title
from ..study.storage import Study
from ..study.summary import COVERAGES
from ..study.verdicts import HYPOTHESES, ON_FOREIGN, case_title, how_judged
from .charts import condition_title, sample_picture
from .panels import Selection
from .style import TEMPLATES
from .tiles import data_url, to_picture


def _render(macro: str, *arguments: Any) -> str:
    names = {"hypotheses": HYPOTHESES, "case_title": case_title, "parts": PARTS, "distances": DISTANCES}
    names |= {"on_foreign": ON_FOREIGN, "pooled": POOLED, "shift_title": shift_title}
    return str(getattr(TEMPLATES.get_template("study.html", globals=names).module, macro)(*arguments))


def study_css() -> str:
    return TEMPLATES.get_template("study.css").render()


def scoreboard_html(shown: Selection, chosen: str | None = None) -> str:
    """The table of verdicts. Each row carries its hypothesis's name as `data-pick`, which a click reports."""
    judged: dict[str, list[Study]] = {}
    for study in (each for each in shown.studies if each.plan.foreign):
        judged.setdefault(how_judged(study.plan), []).append(study)
    return _render("scoreboard", shown, chosen, judged)


def cases_html(shown: Selection, hypothesis: str) -> str:
    return _render("cases", shown, hypothesis)


def detection_html(shown: Selection) -> str | None:
    return _render("detection", shown) if any(study.rows("detection") for study in shown.studies) else None


def under_noise_html(shown: Selection) -> str | None:
    """A table for each study, under its first sampling."""
    tables = [
        (study, rows)
        for study in shown.studies
        if (rows := study.rows("under_noise", sampling=study.plan.samplings[0], measure=shown.measure))
    ]
    return _render("under_noise", tables) if tables else None


def decision_html(shown: Selection) -> str | None:
    decisions = [
        (study, decision, answers(decision), supported_score(decision))
        for study in shown.studies
        if (decision := decision_of(study, shown.measure))
    ]
    return _render("decision", decisions, len(shown.studies) > 1) if decisions else None


def mending_html(advice: Mending | None) -> str | None:
    return _render("mending", advice) if advice else None


def setup_html(study: Study) -> str | None:
    """What was made of the user's own model and data."""
    if (previews := study.previews) is None:
        return None
    clean, classes = Condition(study.plan.samplings[0], CLEAN), study.classes
    record = study.record(clean) if study.has(clean) else {}
    labels = (
        [classes[label] if label >= 0 else "" for label in record["label"][: len(previews)].tolist()] if record else []
    )
    pictures = [data_url(to_picture(image)) for image in previews]
    return _render("setup", study, list(zip_longest(pictures, labels, fillvalue="")), study.mean(clean, "accuracy", ""))


def levels_html(shown: Selection) -> str | None:
    strips = {
        (sample_of(study.plan.data), name): (
            f"{shift_title(name)}, {SHIFTS[base_shift(name)].unit}",
            [(level, sample_picture(study, name, level)) for level in study.plan.levels[name]],
        )
        for study in shown.studies
        for name in NOISES
        if name in study.plan.levels
    }
    drawn = [(title, pictures) for title, pictures in strips.values() if any(source for _, source in pictures)]
    return _render("levels", drawn) if drawn else None


def refusal_html(shown: Selection, changes: Sequence[tuple[str, float]]) -> str:
    rows = []
    for study in shown.studies:
        for sampling in study.plan.samplings[:1]:
            for change in changes:
                condition = Condition(sampling, *change)
                summary = study.summary(condition)
                if risks := summary and summary.get("risks", {}).get(f"{shown.measure}_total"):
                    accuracies = [1 - risks[COVERAGES.index(kept)] for kept in (1, 0.95, 0.8, 0.5)]
                    area, _ = study.mean(condition, "aurc", shown.measure) or (None, None)
                    rows.append((f"{study.title}, {sampling}", condition_title(*change), accuracies, area))
    return _render("refusal", rows)


def findings_html(ours: Reproduction, figure: str) -> str:
    return _render("findings", [(finding, *finding.check(ours)) for finding in FINDINGS if finding.figure == figure])
