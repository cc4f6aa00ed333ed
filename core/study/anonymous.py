"""A study without its user's pictures and names, for a report that can be passed on."""

from dataclasses import replace
from typing import Any

from ..runtime.folders import SHIPPED_MODELS
from .plan import Plan
from .storage import Study

HOLDS = "some of your pictures, and the names of your files, folders and classes"


def is_personal(study: Study) -> bool:
    """Whether the study is of the user's own images, so that its report holds what `HOLDS` says."""
    return bool(study.plan.titles)


def anonymised(study: Study) -> Study:
    """The same numbers, with the model, the user's sets, classes, shifts and scores under neutral names."""
    plan = study.plan
    is_shipped = plan.model in (path.stem for path in SHIPPED_MODELS.iterdir())
    neutral = {plan.data: "the studied set"}
    neutral |= {name: f"foreign set {number}" for number, name in enumerate(plan.all_foreign, start=1)}
    # Notes are free text, which may quote any name.
    notes = ["Pictures, names and notes on the set-up are left out, and classes are given by their indices."]
    if plan.quick:
        notes.append("This is a quick study, so read its verdicts as a first look.")
    shifts, scores = _neutral(plan, "shifts"), _neutral(plan, "scores")
    plan = replace(
        plan.without_names(),
        levels={shifts.get(name, name): levels for name, levels in plan.levels.items()},
        scores=[scores.get(name, name) for name in plan.scores],
        functions={"shifts": dict.fromkeys(shifts.values(), ""), "scores": dict.fromkeys(scores.values(), "")},
        model=plan.model if is_shipped else "the model",
        titles={name: neutral[name] for name in plan.titles},
        classes=[str(index) for index in range(len(plan.classes))],
        notes=notes,
    )
    vars(plan)["id"] = study.plan.id  # It is still that study, although names can be part of an id.
    anonymous = _Anonymous(study.folder, plan, study.memory)
    if study.plan.functions and study.is_finished:
        vars(anonymous)["results"] = _renamed(study, plan, scores)
    return anonymous


def _neutral(plan: Plan, kind: str) -> dict[str, str]:
    return {name: f"own {kind[:-1]} {number}" for number, name in enumerate(plan.functions.get(kind, ()), start=1)}


def _renamed(study: Study, neutral: Plan, scores: dict[str, str]) -> dict[str, Any]:
    """The study's results, with the shifts' names that the `neutral` plan has, and with new names for the `scores`."""

    def named(rows: Any) -> Any:
        return rows if isinstance(rows, str) else {scores.get(name, name): row for name, row in rows.items()}

    results, pairs = study.results, zip(study.plan.conditions, neutral.conditions, strict=True)
    decisions = [
        each | {"thresholds": named(each["thresholds"]), "catches": {k: named(v) for k, v in each["catches"].items()}}
        for each in results["decisions"]
    ]
    conditions = {new.key: results["conditions"][old.key] for old, new in pairs}
    return results | {"conditions": conditions, "decisions": decisions}


class _Anonymous(Study):
    previews = None

    def rows(self, table: str, **wanted: str) -> list[dict[str, Any]]:
        rows = super().rows(table, **wanted)
        return [row | {"sentence": self._sentence(row)} for row in rows] if table.startswith("verdicts") else rows

    def _sentence(self, verdict: dict[str, Any]) -> str:
        """A stored sentence names the foreign sets that it is about. Its cases say the same under neutral names."""
        is_about_own = any(case["shift"] in self.plan.titles for case in verdict["cases"])
        sentence = "" if is_about_own else verdict["sentence"].partition(" Left out")[0]
        if verdict["left_out"]:
            sentence += f" Left out, with too few images: {', '.join(map(self.plan.describe, verdict['left_out']))}."
        return sentence.strip()
