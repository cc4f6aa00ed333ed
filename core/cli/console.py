"""The output of commands. Results go to stdout, and all else to stderr."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import typer

from ..runtime.errors import DoubtscopeError
from ..runtime.printing import printable


def note(message: str) -> None:
    typer.echo(printable(message), err=True)


def fail(message: str) -> None:
    note(f"Error: {message}")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print plain columns, which no terminal width cuts short."""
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
