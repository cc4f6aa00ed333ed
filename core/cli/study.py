"""The `study` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import DoubtscopeError, check_choice
from .console import DEFAULT_MODEL, Device, Draws, ModelOption, Seed, note, note_draws, progress, table

if TYPE_CHECKING:
    from ..study.storage import Study


def study(
    out: Annotated[Path, typer.Option(help="The study's folder. The same command resumes it.")],
    more_shifts: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    model: ModelOption = DEFAULT_MODEL,
    data: Annotated[str | None, typer.Option(help="By default the model's test set, or else its sample.")] = None,
    images: Annotated[int | None, typer.Option(help="By default 1,000, or all of a smaller set.")] = None,
    draws: Draws = 15,
    shifts: Annotated[list[str] | None, typer.Option(help="Names such as gaussian,box; thesis; or all.")] = None,
    sampling: Annotated[str, typer.Option(help="fixed, random or both.")] = "both",
    measure: Annotated[str, typer.Option(help="variance, entropy, thesis or all.")] = "variance",
    seed: Seed = 0,
    device: Device = "auto",
    require: Annotated[str | None, typer.Option(help="Exit with 1 unless these hold, such as H1,H3,H7.")] = None,
    per_image: Annotated[bool, typer.Option("--per-image", help="Also write images.csv.")] = False,
) -> int:
    """Test the seven hypotheses; write curves.csv, verdicts.json and report.html."""
    from ..data.catalogue import best_present, describe, sample_of
    from ..model import SAMPLINGS
    from ..model_files import load_model
    from ..study.plan import STUDY_SHIFTS, THESIS_SHIFTS, make_plan
    from ..study.run import run_study
    from ..study.verdicts import HYPOTHESES
    from ..uncertainty import MEASURES

    if more_shifts and not shifts:
        raise DoubtscopeError(f"Unexpected argument {more_shifts[0]!r}. See `doubtscope study --help`.")
    check_choice("sampling", sampling, [*SAMPLINGS, "both"])
    check_choice("measure", measure, [*MEASURES, "all"])
    required = [] if require is None else [name.strip().upper() for name in require.split(",")]
    for name in required:
        check_choice("hypothesis", name, HYPOTHESES)
    groups = {"all": STUDY_SHIFTS, "thesis": THESIS_SHIFTS}
    words = " ".join((shifts or ["all"]) + (more_shifts or [])).replace(",", " ").split()
    network = load_model(model, device)
    plan = make_plan(
        network,
        data or best_present(network.card["data"]),
        images=images,
        draws=draws,
        samplings=SAMPLINGS if sampling == "both" else [sampling],
        shifts=[name for word in words for name in groups.get(word, [word])],
        seed=seed,
    )
    with progress("Conditions", len(plan.conditions)) as advance:
        finished = run_study(network, plan, out, advance)
    measures = list(MEASURES) if measure == "all" else [measure]
    _export(finished, measures, per_image)
    note_draws(network, draws)
    note("Data: " + "; ".join(f"{count:,} from {describe(name)}" for name, count in plan.counts.items()) + ".")
    if plan.seen:
        note(f"Left out: the {len(plan.seen):,} images that {plan.model} saw in training.")
    if any(name == sample_of(name) for name in plan.counts):
        note("`doubtscope download NAME` gets a full set, which studies then use in place of its sample.")
    _print_verdicts(finished, measures)
    note(f"Wrote {out / 'report.html'}, with curves.csv and verdicts.json beside it.")
    verdicts = [row for name in measures for row in finished.rows("verdicts", measure=name)]
    unmet = sorted({row["hypothesis"] for row in verdicts if row["verdict"] != "holds"} & set(required))
    if unmet:
        note(f"Required, but not holding: {', '.join(unmet)}.")
    return 1 if unmet else 0


def _export(study: "Study", measures: list[str], per_image: bool) -> None:
    from ..figures.report import report_html
    from ..folders import staged
    from ..study.exports import curves_csv, images_csv, verdicts_json

    per_image = per_image or (study.folder / "images.csv").exists()  # An old one would have another measure.
    writers = {"curves.csv": curves_csv, "verdicts.json": verdicts_json, "report.html": report_html}
    for name, write in (writers | ({"images.csv": images_csv} if per_image else {})).items():
        with staged(study.folder / name) as scratch:
            scratch.write_bytes(write(study, measures).encode())


def _print_verdicts(study: "Study", measures: list[str]) -> None:
    from ..study.verdicts import HYPOTHESES

    columns = [{"measure": measure, "sampling": sampling} for measure in measures for sampling in study.plan.samplings]
    rows = [
        [
            name,
            hypothesis.claim,
            *(study.rows("verdicts", hypothesis=name, **column)[0]["verdict"] for column in columns),
        ]
        for name, hypothesis in HYPOTHESES.items()
    ]
    table(["", "hypothesis", *(", ".join(column.values()) for column in columns)], rows)
    if study.plan.caveat:
        note(f"Read these verdicts knowing that {study.plan.caveat}.")
    verdicts = [row for measure in measures for row in study.rows("verdicts", measure=measure)]
    for name, sentence in dict.fromkeys(
        (row["hypothesis"], row["sentence"]) for row in verdicts if row["verdict"] == "undecided" or row["left_out"]
    ):
        note(f"{name}: {sentence}")
    for column in columns:
        for warning in study.rows("diagnoses", **column)[0]["warnings"]:
            note(f"{', '.join(column.values())}: {warning}")
