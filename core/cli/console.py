"""What commands share: options and output. Results go to stdout, all else to stderr."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from ..measures import MEASURES
from ..runtime.errors import DoubtscopeError
from ..runtime.printing import printable

ModelOption = Annotated[str, typer.Option(help="A name from `doubtscope models`, a model file, or file.py:function.")]
Data = Annotated[
    str | None,
    typer.Option(
        help="A set's name, a folder, a zip, an .npz or a CSV. By default the model's test set, or its sample."
    ),
]
Foreign = Annotated[
    list[str] | None, typer.Option(help="Images of none of the classes, like --data. It can be repeated.")
]
Size = Annotated[str | None, typer.Option(help="What your network takes, such as 224, 96x128 or 1x28x28.")]
NetworkMethod = Annotated[
    str | None, typer.Option(help="How your network gives draws: dropout, ensemble, sampling or perturbation.")
]
SkipCheck = Annotated[bool, typer.Option("--skip-check", help="Go on even if clean accuracy is near chance.")]
Draws = Annotated[int, typer.Option(help="The number of weight draws, T.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same numbers.")]
Measure = Annotated[str, typer.Option(help=f"{', '.join(MEASURES)}.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda, cuda:N or mps.")]
Force = Annotated[bool, typer.Option("--force", help="Replace what is already there.")]
DEFAULT_MODEL = "mnist-variational"


def note(message: str) -> None:
    typer.echo(printable(message), err=True)


def fail(message: str) -> None:
    note(f"Error: {message}")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Plain columns that no terminal width cuts short."""
    lines = [[printable(cell) for cell in line] for line in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        typer.echo("  ".join(map(str.ljust, line, widths)).rstrip())


def check_output(path: Path, force: bool) -> None:
    from ..runtime.folders import check_writable

    if path.is_dir():
        raise DoubtscopeError(f"{path} is a folder. Give a file's name.")
    if path.exists() and not force:
        raise DoubtscopeError(f"{path} already exists. Choose another name, or add --force.")
    check_writable(path.parent)


@contextmanager
def progress(label: str, total: float) -> Iterator[Callable[[float], None]]:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=total)
        yield lambda done: bar.update(task, completed=done)


def names_in(listed: str) -> list[str]:
    """The distinct names in a list with commas."""
    return list(dict.fromkeys(name.strip() for name in listed.split(",")))
