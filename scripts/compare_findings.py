"""The thesis's findings beside the reference studies', as Markdown: python -m scripts.compare_findings"""

from benchmarks.timing import header, row
from core.study.findings import FINDINGS, THESIS_MODELS, Reproduction
from core.study.storage import REFERENCES, open_study
from core.study.verdicts import HYPOTHESES

MEASURES = ("variance", "thesis")


def main() -> None:
    header("Model", "Measure", *HYPOTHESES)
    row("The thesis", "", *(hypothesis.thesis for hypothesis in HYPOTHESES.values()))
    names = (f"{data}-{method}" for data in ("mnist", "cifar10") for method in ("thesis", "variational"))
    for study in (open_study(REFERENCES / name) for name in names):
        for measure in MEASURES:
            # The thesis's foreign sets are the far ones.
            judged = [study.verdict_rows(sampling, measure, "far") for sampling in study.plan.samplings]
            found = [[each["verdict"] for each in rows] for rows in zip(*judged, strict=True)]
            row(f"`{study.title}`", f"`{measure}`", *(" / ".join(dict.fromkeys(verdicts)) for verdicts in found))

    mnist, cifar = (open_study(REFERENCES / name) for name in THESIS_MODELS)
    header(
        "Figure", "The thesis found", *(f"Ours, `{measure}`" for measure in MEASURES), "Likely reason for a difference"
    )
    for finding in FINDINGS:
        outcomes = [finding.check(Reproduction(mnist, cifar, measure)) for measure in MEASURES]
        cells = [f"**{'Matches' if matches else 'Differs'}:** {ours}" for matches, ours in outcomes]
        reason = "" if all(matches for matches, _ in outcomes) else finding.why_not
        row(finding.figure, finding.claim, cells[0], "The same" if cells[0] == cells[1] else cells[1], reason)


if __name__ == "__main__":
    main()
