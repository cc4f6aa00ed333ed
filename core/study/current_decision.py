"""A study's decisions by today's rule. Whatever states or exports a decision reads it here.

Studies of format version 1 stored no decision. Those of version 2 stored one that compared each uncertainty with the
confidence of another prediction than the one being judged, and called any gain "better". Both are decided again.
"""

from functools import lru_cache
from typing import Any

from .decision import BASELINE, TARGETS, conditions_needed, decide_study
from .storage import Study

CANNOT_DECIDE = (
    "An earlier Doubtscope made this study without a fair comparison, and its conditions folder, from which one "
    "could be made, is missing or incomplete. Run the study again in a new folder."
)


def decision_of(study: Study, measure: str, sampling: str | None = None) -> dict[str, Any] | None:
    """The decision under one sampling, by default the study's first. An unfinished study has none."""
    if not study.is_finished:
        return None
    sampling = sampling or study.plan.samplings[0]
    stored = study.rows("decisions", measure=measure, sampling=sampling)
    if stored and "min_gain" in stored[0]:  # Only today's rule states the gain that it requires.
        return stored[0]
    return _decided_again(study, measure, sampling)


@lru_cache(maxsize=32)
def _decided_again(study: Study, measure: str, sampling: str) -> dict[str, Any]:
    about = {"model": study.plan.model, "sampling": sampling, "measure": measure}
    needed = conditions_needed(study.plan, sampling)
    if all(map(study.has, needed)):
        return about | decide_study(study.plan, map(study.record, needed), measure)
    # The uncertainties' own thresholds never depended on the baseline, so they still hold.
    thresholds = {
        score: threshold
        for stored in study.rows("decisions", measure=measure, sampling=sampling)
        for score, threshold in stored["thresholds"].items()
        if score != BASELINE
    }
    return about | {"catches": dict.fromkeys(TARGETS, CANNOT_DECIDE), "thresholds": thresholds}
