"""The one error that users are meant to read, and the checks that raise it most often."""

import errno
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

NO_MEMORY = "There is not enough memory. Use fewer draws or images, or another device."
# Except on CUDA, torch reports a failed allocation as a plain RuntimeError, in words that differ between systems.
_FAILED_ALLOCATION = re.compile(
    r"out of memory|not enough memory|can(no|')t allocate memory|bad[_ ]alloc|ALLOC_FAILED|Invalid buffer size",
    re.IGNORECASE,
)


class DoubtscopeError(ValueError):
    """A mistake that the user can put right, such as a bad argument or an unreadable file.

    It is a `ValueError`, and its message is one plain line that names the cause.
    """


def check_choice(what: str, value: object, choices: Collection[str]) -> None:
    if value not in tuple(choices):
        raise DoubtscopeError(f"Unknown {what} {value!r}. Choose from: {', '.join(choices)}.")


def check_range(what: str, value: object, low: float, high: float, *, whole: bool = False) -> None:
    if not (isinstance(value, Integral if whole else Real) and low <= value <= high):  # type: ignore[operator]
        kind = "a whole number" if whole else "a number"
        raise DoubtscopeError(f"{what} must be {kind} from {low:,} to {high:,}, not {value!r}.")


def is_out_of_memory(error: BaseException) -> bool:
    """Whether an allocation failed, on any device. It goes by name, so that this module need not import torch."""
    if isinstance(error, OSError):
        return error.errno == errno.ENOMEM
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return True
    return isinstance(error, RuntimeError) and bool(_FAILED_ALLOCATION.search(str(error)))


def _began_as_out_of_memory(error: BaseException | None) -> bool:
    """Code that turns any failure into "this file is damaged" cannot tell that the file was not at fault."""
    return error is not None and (is_out_of_memory(error) or _began_as_out_of_memory(error.__cause__))


def is_for_the_user(error: BaseException) -> bool:
    """Whether the user can mend it. It goes by name, as a package and a checkout each have a DoubtscopeError."""
    return isinstance(error, OSError) or type(error).__name__ == DoubtscopeError.__name__ or is_out_of_memory(error)


def explained(error: BaseException) -> str:
    """Put an error in one line for the user, and add the remedy to an error of the operating system."""
    if _began_as_out_of_memory(error):
        return NO_MEMORY
    if not (isinstance(error, OSError) and error.strerror):
        return str(error)
    where = re.sub(r"[/\\](\.unfinished-|tmp\w+$).*", "", str(error.filename or ""))
    remedy = ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        remedy = " Free some space and try again: whatever was finished is kept."
    elif error.errno == errno.EACCES and error.filename2:  # How Windows refuses to replace a file that is open.
        where, remedy = str(error.filename2), " If another program has it open, close it there and try again."
    elif error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
        remedy = " Choose another folder; DOUBTSCOPE_HOME and DOUBTSCOPE_DATA say where your work and downloads go."
    return f"{error.strerror}{f': {where}' if where else ''}.{remedy}"


@contextmanager
def running_users_code(failure: str, advice: str = "", kinds: Any = (Exception, SystemExit)) -> Iterator[None]:
    """Report errors of these `kinds` as one line: `failure`, the error itself and `advice`.

    A lack of memory passes through, as the caller may try again with less.
    """
    try:
        yield
    except kinds as error:
        if isinstance(error, DoubtscopeError) or is_out_of_memory(error):
            raise
        words = " ".join(str(error).split())[:300].rstrip(".")
        raise DoubtscopeError(f"{failure} {type(error).__name__}: {words}. {advice}".rstrip()) from error


def how_to_install(extra: str) -> str:
    """A sentence for a message. Doubtscope is not on PyPI, so the command names no package."""
    return f'Run `pip install ".[{extra}]"` in a clone of Doubtscope.'
