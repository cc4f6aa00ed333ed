"""The output of commands. Results go to stdout, and all else to stderr."""

import sys
from collections.abc import Iterable, Sequence

import typer

from ..runtime.outputs import check_output as check_output
from ..runtime.printing import printable


def note(message: str) -> None:
    typer.echo(printable(message), file=sys.stderr)  # A bar on the screen stands in for stderr, to stay below.


def fail(message: str) -> None:
    note(f"Error: {message}")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print plain columns, which no terminal width cuts short."""
    lines = [[printable(cell) for cell in line] for line in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        typer.echo("  ".join(map(str.ljust, line, widths)).rstrip())
