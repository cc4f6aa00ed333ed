"""The `compare` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..runtime.code import names_code
from .console import note, table
from .options import (
    Backbone,
    Data,
    Device,
    Foreign,
    HoldOut,
    Measure,
    Near,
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

if TYPE_CHECKING:
    from ..study.comparison.result import Comparison


def compare(
    methods: Annotated[
        list[str],
        typer.Argument(
            metavar="[NAME=]MODEL...",
            help="Like study's --model, or a study's folder. A repeated name is one method with a model for each seed.",
        ),
    ],
    data: Data = None,
    foreign: Foreign = None,
    near: Near = None,
    hold_out: HoldOut = None,
    out: Annotated[
        Path | None, typer.Option(help="The comparison's folder. It resumes there, and runs only what is new.")
    ] = None,
    size: Size = None,
    backbone: Backbone = None,
    quick: Quick = False,
    images: StudyImages = None,
    draws: StudyDraws = None,
    shifts: Annotated[list[str] | None, typer.Option(help="As for `study`. By default the three noises.")] = None,
    scores: Annotated[str | None, typer.Option(help="Scores' names or file.py:name, each for a further row.")] = None,
    reference: Reference = None,
    measure: Measure = "variance",
    seed: Seed = 0,
    seeds: Annotated[int | None, typer.Option(help="Repeat it under so many seeds, for a mean and its spread.")] = None,
    device: Device = "auto",
    skip_check: SkipCheck = False,
) -> int:
    """Compare methods on the same images and noise. Exit with 1 if one of them failed."""
    from .. import api
    from ..backbones.hub.files import is_hub_name
    from ..study.auditing import Named
    from ..study.comparison.methods import is_finished

    named: dict[str, list[Any]] = {}
    for name, model in map(split_name, methods):
        is_network = names_code(model) or is_hub_name(model)  # A model file has a size, and may need a backbone.
        given = Named(model, device, size) if is_network else Named(model, device, backbone=backbone)
        named.setdefault(name or model, []).append(model if is_finished(model) else given)
    result = api.compare(
        named,
        data,
        out,
        foreign=foreign or [],
        near=near or [],
        hold_out=hold_out,
        quick=quick,
        images=images,
        draws=draws,
        shifts=shifts_in(shifts) if shifts else None,
        scores=scores_in(scores),
        reference=reference,
        measure=measure,
        seed=seed,
        seeds=seeds,
        skip_check=skip_check,
        say=note,
    )
    print_comparison(result)
    return 1 if result.failures else 0


def split_name(word: str) -> tuple[str, str]:
    """The name and the file in NAME=FILE. A file's own name may have the sign too, as epoch=3.npy does."""
    name, sign, file = word.partition("=")
    return (name, file) if sign and not Path(word).exists() else ("", word)


def print_comparison(result: "Comparison") -> None:
    """Print a column for each method, as there are usually fewer of those than of figures."""
    cells = {}
    for figure in result.figures:
        column = next(each for each in result.columns if each.name == figure.column)
        spread = f" ± {column.text(figure.spread)}" if len(result.settings.seeds) > 1 else ""
        cells[figure.method, column] = column.text(figure.value) + spread + (" *" if figure.tied else "")
    rows = [[column.title, *(cells.get((name, column), "–") for name in result.names)] for column in result.columns]
    rows += [[name, *words] for name, words in result.verdicts.items() if {*words} != {"undecided"}]
    rows += [[f"{target.title()} ranked by", *words] for target, words in result.ranked_by.items()]
    table(["", *result.names], rows)
    note("A * marks the best figure of its line, and those that a paired 95% interval cannot tell from it.")
