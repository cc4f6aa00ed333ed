"""The output of commands. Results go to stdout, and all else to stderr."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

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


@contextmanager
def progress(label: str, total: float) -> Iterator[Callable[[float], None]]:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=total)
        yield lambda done: bar.update(task, completed=done)


@contextmanager
def stages() -> Iterator[Callable[[str, int, int], None]]:
    """Show work that comes in stages: a bar for each in a terminal, and elsewhere a line as each begins."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True)
    bar, shown = Progress(console=console, transient=True), list[str]()

    def show(label: str, done: int, total: int) -> None:
        if not console.is_terminal:
            if not done and shown != [label]:
                note(f"{label} ...")
        elif done < total:
            if shown != [label] or not bar.live.is_started:
                for task in bar.task_ids:
                    bar.remove_task(task)
                bar.add_task(escape(label), total=total)
                bar.start()
            bar.update(bar.task_ids[0], completed=done)
        else:
            bar.stop()
        shown[:] = [label]

    try:
        yield show
    finally:
        if bar.live.is_started:
            bar.stop()
