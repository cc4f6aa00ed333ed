"""Progress bars for the commands, for scripts and for notebooks. A bar goes away when its work ends."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from html import escape

from .printing import is_quiet, printable

Bar = Callable[[str, float], AbstractContextManager[Callable[[float], object]]]
Show = Callable[[str, float, float], None]  # It gets a stage's label, the amount done and the total.

REDRAW_SECONDS = 0.2  # Jupyter stops passing on a kernel's messages if they come too fast.


@contextmanager
def progress(label: str, total: float) -> Iterator[Callable[[float], None]]:
    """The default `Bar`: one stage, which leaves nothing in a log."""
    with stages(str) as show:
        show(label, 0, total)
        yield lambda done: show(label, done, total)


def stages(say: Callable[[str], object]) -> AbstractContextManager[Show]:
    """Show work that comes in stages on one bar. Where none can be drawn, `say` gets a line as each stage begins."""
    from rich.console import Console

    console = Console(stderr=True)
    if is_quiet() or not (console.is_jupyter or console.is_terminal):
        return _in_lines(say)
    return _in_notebook() if console.is_jupyter else _in_terminal()


@contextmanager
def _in_lines(say: Callable[[str], object]) -> Iterator[Show]:
    last = None

    def show(label: str, done: float, total: float) -> None:
        nonlocal last
        if not done and label != last:
            say(f"{label} ...")
        last = label

    yield show


@contextmanager
def _in_terminal() -> Iterator[Show]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    # Printed lines go above the bar by way of stderr, which must not take them from a file that stdout goes to.
    bar, last = Progress(console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()), None
    task = bar.add_task("", visible=False)

    def show(label: str, done: float, total: float) -> None:
        nonlocal last
        if label != last:
            bar.reset(task, description=escape(printable(label)))
        last = label
        bar.update(task, completed=done, total=total, visible=done < total)

    with bar:
        yield show


@contextmanager
def _in_notebook() -> Iterator[Show]:
    """One output that is replaced in place, so that a saved notebook keeps none of its steps. It needs no widgets."""
    from IPython.display import display

    nothing = {"text/html": "", "text/plain": ""}
    output, last, drawn_at = display(nothing, raw=True, display_id=True), None, 0.0

    def show(label: str, done: float, total: float) -> None:
        nonlocal last, drawn_at
        if label == last and done < total and time.monotonic() < drawn_at + REDRAW_SECONDS:
            return
        share = done / total if total else 0
        words = f"{share:.0%} {printable(label)}"
        html = f'<div class="tex2jax_ignore"><progress value="{share:.3f}"></progress> {escape(words)}</div>'
        output.update({"text/html": html, "text/plain": words} if done < total else nothing, raw=True)
        last, drawn_at = label, time.monotonic()

    try:
        yield show
    finally:
        output.update(nothing, raw=True)
