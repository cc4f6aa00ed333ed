"""Showing users' text, whatever it holds and wherever the output goes."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_QUIET = ContextVar("quiet", default=False)


def printable(text: str) -> str:
    """Write control characters as escapes: a file's name must not steer the terminal."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


@contextmanager
def quiet() -> Iterator[None]:
    """Within `with quiet():`, Doubtscope prints no lines and draws no progress bars.

    A `say`, a `bar` or an `on_progress` of your own is still called.
    """
    before = _QUIET.set(True)
    try:
        yield
    finally:
        _QUIET.reset(before)


def is_quiet() -> bool:
    return _QUIET.get()


def print_line(text: str) -> None:
    """Print one line, with escapes for what the output's encoding lacks. Redirected output on Windows is cp1252."""
    if is_quiet():
        return
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding))


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running a name as a formula."""
    return "'" + cell if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
