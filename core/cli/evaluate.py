"""The commands for stored outputs: `evaluate`, `write-images` and `read-answers`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ..runtime.errors import DoubtscopeError
from .compare import print_comparison, split_name
from .console import note
from .options import Foreign, HoldOut, Measure, Near, Seed, SkipCheck, StudyImages


def _outputs(what: str) -> Any:
    return typer.Option(metavar="[METHOD/][SET=]FILE", help=f"Probabilities for {what}. It can be repeated.")


def evaluate(
    probs: Annotated[
        list[str],
        typer.Argument(metavar="[METHOD=]FILE...", help="An .npy, .npz, .safetensors or CSV, or a folder of answers."),
    ],
    labels: Annotated[str | None, typer.Option(help="A file of class indices, or of one-hot rows.")] = None,
    foreign: Annotated[list[str] | None, _outputs("images of none of the classes")] = None,
    near: Annotated[list[str] | None, _outputs("foreign images that look like the data")] = None,
    noisy: Annotated[list[str] | None, _outputs("noisy copies of the images")] = None,
    measure: Measure = "variance",
    seed: Seed = 0,
    out: Annotated[Path | None, typer.Option(help="A folder for the tables, the figures and the report.")] = None,
    skip_check: SkipCheck = False,
) -> int:
    """Compare stored probabilities [T,N,K] or [N,K], without a model."""
    from .. import api

    methods: dict[str, str] = {}
    for name, file in map(split_name, probs):
        _add(methods, name or Path(file).stem, file)
    given = {"foreign": foreign, "near": near, "noisy": noisy}
    others: dict[str, Any] = {kind: _by_method(kind, words, list(methods)) for kind, words in given.items() if words}
    result = api.evaluate(
        methods, labels, **others, measure=measure, seed=seed, out=out, skip_check=skip_check, say=note
    )
    print_comparison(result)
    return 1 if result.failures else 0


def _add(files: dict[str, str], name: str, file: str) -> None:
    if name in files:
        raise DoubtscopeError(f"Both {files[name]} and {file} are called {name!r}. Name each one, as in NAME=FILE.")
    files[name] = file


def _by_method(kind: str, words: list[str], methods: list[str]) -> dict[str, dict[str, str]]:
    """Each method's files by their sets' names. Those without a name are numbered in their order."""
    found: dict[str, dict[str, str]] = {}
    for name, file in map(split_name, words):
        method, _, title = (name, "", "") if name in methods else name.rpartition("/")
        if method not in methods and (method or len(methods) > 1):
            raise DoubtscopeError(
                f"Say whose {file} is, as in --{kind} METHOD=FILE. The methods: {', '.join(methods)}."
            )
        sets = found.setdefault(method or methods[0], {})
        _add(sets, title or (f"{kind} {len(sets) + 1}" if sets else kind), file)
    return found


def write_images(
    data: Annotated[str, typer.Option(help="A set's name, a folder, a zip, an .npz or a CSV.")],
    size: Annotated[str, typer.Option(help="What your program takes, such as 224, 96x128 or 1x28x28.")],
    classes: Annotated[str, typer.Option(help="Its classes' names in order, with commas, or just their number.")],
    out: Annotated[Path, typer.Option(help="The folder to write. The same command finishes it.")],
    foreign: Foreign = None,
    near: Near = None,
    hold_out: HoldOut = None,
    quick: Annotated[bool, typer.Option("--quick", help="Fewer levels and images.")] = False,
    images: StudyImages = None,
    shifts: Annotated[list[str] | None, typer.Option(help="As for `study`, with commas.")] = None,
    seed: Seed = 0,
    format: Annotated[str, typer.Option(help="npy keeps the pixels exactly, and png rounds them to 8 bits.")] = "npy",
    max_gb: Annotated[float, typer.Option(help="The most gigabytes that it may write.")] = 5,
) -> None:
    """Write a study's shifted and foreign images, for a classifier in any language to answer."""
    from .. import api
    from .options import shifts_in

    api.write_images(
        data,
        out,
        size=size,
        classes=int(classes) if classes.isdecimal() else [name.strip() for name in classes.split(",")],
        foreign=foreign or [],
        near=near or [],
        hold_out=hold_out,
        quick=quick,
        images=images,
        shifts=shifts_in(shifts) if shifts else None,
        seed=seed,
        format=format,
        max_gb=max_gb,
        say=note,
    )


def read_answers(
    answers: Annotated[Path, typer.Argument(help="The folder that write-images wrote, or a folder of answers in it.")],
    out: Annotated[Path, typer.Option(help="The study's folder.")],
    name: Annotated[str | None, typer.Option(help="What the report calls the classifier.")] = None,
    measure: Measure = "variance",
    per_image: Annotated[bool, typer.Option("--per-image", help="Also write images.csv.")] = False,
    anonymous: Annotated[
        bool, typer.Option("--anonymous", help="Leave your pictures and all names out of report.html.")
    ] = False,
    skip_check: SkipCheck = False,
) -> None:
    """Make a study, with its report, of the answers for the images that write-images wrote."""
    from .. import api
    from .verdicts import print_verdicts

    study = api.read_answers(
        answers,
        out,
        name=name,
        measures=[measure],
        per_image=per_image,
        anonymous=anonymous,
        skip_check=skip_check,
        say=note,
    )
    print_verdicts(study, [measure])
