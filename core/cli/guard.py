"""The commands that set a guard and export it."""

from pathlib import Path
from typing import Annotated

import typer

from ..data.shifts import SHIFTS
from ..runtime.errors import DoubtscopeError
from ..runtime.printing import print_line
from .console import check_output, note
from .options import (
    DEFAULT_MODEL,
    Backbone,
    Data,
    Device,
    Force,
    Foreign,
    HoldOut,
    ModelOption,
    Near,
    NetworkMethod,
    Seed,
    Size,
    SkipCheck,
    names_in,
)

GuardFile = Annotated[
    Path | None, typer.Option(help="A file from `doubtscope guard`, or a study's threshold.json.", readable=False)
]


def guard(
    model: ModelOption = DEFAULT_MODEL,
    data: Data = None,
    risk: Annotated[float, typer.Option(help="The highest share of accepted answers that may be wrong.")] = 0.02,
    coverage: Annotated[float, typer.Option(help="The share of images whose true class must be plausible.")] = 0.9,
    foreign: Foreign = None,
    near: Near = None,
    hold_out: HoldOut = None,
    out: Annotated[Path, typer.Option(help="The guard's file.")] = Path("guard.json"),
    shifts: Annotated[
        str, typer.Option(help=f"Try the guard under some of {', '.join(SHIFTS)}; all; or none.")
    ] = "all",
    images: Annotated[int | None, typer.Option(help="By default 2,000, or all of a smaller set.")] = None,
    draws: Annotated[
        int | None, typer.Option(help="The number of draws, T. By default 15, or 5 where each is a large network.")
    ] = None,
    seed: Seed = 0,
    size: Size = None,
    method: NetworkMethod = None,
    backbone: Backbone = None,
    device: Device = "auto",
    skip_check: SkipCheck = False,
    force: Force = False,
) -> None:
    """Set a guard on labelled images: which answers to accept at a proven risk, and which classes are plausible."""
    from ..methods.opening import open_model
    from ..study.guard import calls

    check_output(out, force)
    calls.guard(
        open_model(model, device, size, method, backbone),
        data,
        risk,
        coverage,
        foreign=foreign or [],
        near=near or [],
        hold_out=hold_out,
        shifts={"all": None, "none": []}.get(shifts, names_in(shifts)),
        images=images,
        draws=draws,
        seed=seed,
        out=out,
        force=force,
        skip_check=skip_check,
        say=note,
        show=print_line,
    )


def export(
    model: ModelOption = DEFAULT_MODEL,
    guard: GuardFile = None,
    out: Annotated[Path, typer.Option(help="The ONNX file to write.")] = Path("model.onnx"),
    size: Size = None,
    method: NetworkMethod = None,
    backbone: Backbone = None,
    force: Force = False,
) -> None:
    """Write a model and its guard as one ONNX file, which runs without Doubtscope or torch."""
    from ..methods.opening import open_model
    from ..study.guard import calls

    if out.suffix.lower() != ".onnx":
        raise DoubtscopeError(f"The file is in ONNX, so --out must end in .onnx, not {out.name}.")
    check_output(out, force)
    path = calls.export(open_model(model, "cpu", size, method, backbone), guard, out)
    note(f"Wrote {path} ({path.stat().st_size / 1e6:,.1f} MB). In onnxruntime it answers as the model does.")
    if not guard:
        note("Without --guard, it does not say which answers are accepted, or which classes are plausible.")
