"""What the `study` command prints of a finished study."""

from ..study.current_decision import decision_of
from ..study.decision import ranking, sentences
from ..study.storage import Study
from ..study.verdicts import HYPOTHESES, ON_FOREIGN, how_judged
from .console import note, table


def print_verdicts(study: Study, measures: list[str]) -> None:
    plan = study.plan
    columns = [{"measure": measure, "sampling": sampling} for measure in measures for sampling in plan.samplings]
    _print_decision(study, columns[0])

    def cells(name: str, kind: str | None = None) -> list[str]:
        rows = (row for column in columns for row in study.verdict_rows(kind=kind, **column))
        return [row["verdict"] for row in rows if row["hypothesis"] == name]

    lines = []
    for name, hypothesis in HYPOTHESES.items():
        lines.append([name, hypothesis.claim, *cells(name)])
        if plan.near and name in ON_FOREIGN:
            lines += [["", f"  on {kind} sets", *cells(name, kind)] for kind in plan.kinds]
    table(["", "hypothesis", *(", ".join(column.values()) for column in columns)], lines)
    if plan.foreign:
        note(how_judged(plan))
    if plan.caveat:
        note(f"Read these verdicts knowing that {plan.caveat}.")
    verdicts = [row for measure in measures for row in study.rows("verdicts", measure=measure)]
    for name, sentence in dict.fromkeys(
        (row["hypothesis"], row["sentence"]) for row in verdicts if row["verdict"] == "undecided" or row["left_out"]
    ):
        note(f"{name}: {sentence}")
    for column in columns:
        for warning in study.rows("diagnoses", **column)[0]["warnings"]:
            note(f"{', '.join(column.values())}: {warning}")


def _print_decision(study: Study, column: dict[str, str]) -> None:
    if decision := decision_of(study, **column):
        for sentence, caught in zip(sentences(decision), decision["catches"].values(), strict=True):
            note(sentence)
            if not isinstance(caught, str):
                note("  By AUROC: " + ", ".join(f"{name} {caught[name]['auroc']:.3f}" for name in ranking(caught)))
        if "note" in decision:
            note(decision["note"])
