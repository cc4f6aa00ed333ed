"""The `study` command."""

from pathlib import Path
from typing import Annotated

import typer

from ..data.shifts import SHIFTS
from ..measures import MEASURES
from ..runtime.errors import DoubtscopeError, check_choice
from ..scores import ONE_PASS, SCORES
from .console import note
from .options import (
    DEFAULT_MODEL,
    Backbone,
    Data,
    Device,
    Foreign,
    HoldOut,
    ModelOption,
    Near,
    NetworkMethod,
    Quick,
    Reference,
    Seed,
    Size,
    SkipCheck,
    StudyDraws,
    StudyImages,
    scores_in,
    shifts_in,
)

FURTHER_SCORES = ", ".join(name for name in SCORES if name not in ONE_PASS)


def study(
    out: Annotated[Path, typer.Option(help="The study's folder. The same command resumes it.")],
    more_shifts: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    model: ModelOption = DEFAULT_MODEL,
    data: Data = None,
    foreign: Foreign = None,
    near: Near = None,
    hold_out: HoldOut = None,
    size: Size = None,
    method: NetworkMethod = None,
    backbone: Backbone = None,
    quick: Quick = False,
    images: StudyImages = None,
    draws: StudyDraws = None,
    shifts: Annotated[
        list[str] | None,
        typer.Option(help=f"Some of {', '.join(SHIFTS)}, box-grey and box-white; file.py:name; thesis; all; or none."),
    ] = None,
    sampling: Annotated[str | None, typer.Option(help="fixed, random or both. By default both.")] = None,
    measure: Annotated[str, typer.Option(help=f"How uncertainty is split: {', '.join(MEASURES)} or all.")] = "variance",
    scores: Annotated[
        str | None,
        typer.Option(
            help=f"Besides the one-pass scores, rank these in the decision: {FURTHER_SCORES}, or file.py:name."
        ),
    ] = None,
    reference: Reference = None,
    seed: Seed = 0,
    device: Device = "auto",
    require: Annotated[str | None, typer.Option(help="Exit with 1 unless these hold, such as H1,H3,H7.")] = None,
    per_image: Annotated[bool, typer.Option("--per-image", help="Also write images.csv.")] = False,
    anonymous: Annotated[
        bool, typer.Option("--anonymous", help="Leave your pictures and all names out of report.html.")
    ] = False,
    skip_check: SkipCheck = False,
    scheduler: Annotated[str | None, typer.Option(help="The address of a Dask scheduler to run on.")] = None,
    workers: Annotated[int | None, typer.Option(help="Run on this many local Dask workers.")] = None,
) -> int:
    """Test the seven hypotheses, and write report.html, curves.csv, verdicts.json and threshold.json."""
    from ..api import audit
    from ..data.catalogue import is_embedded
    from ..model import SAMPLINGS
    from ..study.auditing import Named, given_as, say_mending
    from ..study.verdicts import HYPOTHESES
    from .verdicts import print_verdicts

    if more_shifts and not shifts:
        raise DoubtscopeError(f"Unexpected argument {more_shifts[0]!r}. See `doubtscope study --help`.")
    check_choice("sampling", sampling or "both", [*SAMPLINGS, "both"])
    check_choice("measure", measure, [*MEASURES, "all"])
    required = [] if require is None else [name.strip().upper() for name in require.split(",")]
    for name in required:
        check_choice("hypothesis", name, HYPOTHESES)
    measures = list(MEASURES) if measure == "all" else [measure]
    named = Named(model, "auto" if scheduler else device, size, method, backbone)
    finished = audit(
        named,
        data,
        out,
        foreign=foreign or [],
        near=near or [],
        hold_out=hold_out,
        quick=quick,
        images=images,
        draws=draws,
        shifts=shifts_in([*shifts, *(more_shifts or [])]) if shifts else None,
        samplings=sampling and (SAMPLINGS if sampling == "both" else [sampling]),
        measures=measures,
        scores=scores_in(scores),
        reference=reference,
        seed=seed,
        per_image=per_image,
        anonymous=anonymous,
        skip_check=skip_check,
        scheduler=scheduler,
        workers=workers,
        worker_device=device,
        say=note,
    )
    plan = finished.plan
    note("Data: " + "; ".join(f"{count:,} from {plan.describe(name)}" for name, count in plan.counts.items()) + ".")
    if any(map(is_embedded, plan.counts)):
        note("`doubtscope download NAME` gets a full set, which studies then use in place of its sample.")
    print_verdicts(finished, measures)
    verdicts = [row for name in measures for row in finished.rows("verdicts", measure=name)]
    unmet = sorted({row["hypothesis"] for row in verdicts if row["verdict"] != "holds"} & set(required))
    if unmet:
        note(f"Required, but not holding: {', '.join(unmet)}.")
    say_mending(finished, measures[0], given_as(named, data, hold_out), note)
    return 1 if unmet else 0
