"""The one error that users are meant to read, and the checks that raise it most often."""

import errno
import re
from collections.abc import Collection
from numbers import Integral, Real


class DoubtscopeError(ValueError):
    """Something that the user can put right. Its message is one plain line."""


def check_choice(what: str, value: object, choices: Collection[str]) -> None:
    if value not in tuple(choices):
        raise DoubtscopeError(f"Unknown {what} {value!r}. Choose from: {', '.join(choices)}.")


def check_range(what: str, value: object, low: float, high: float, *, whole: bool = False) -> None:
    if not (isinstance(value, Integral if whole else Real) and low <= value <= high):  # type: ignore[operator]
        kind = "a whole number" if whole else "a number"
        raise DoubtscopeError(f"{what} must be {kind} from {low:,} to {high:,}, not {value!r}.")


def is_out_of_memory(error: BaseException) -> bool:
    """By name, so that this module need not import torch."""
    return isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"


def is_for_the_user(error: BaseException) -> bool:
    """Anything else is a bug. An installed package and a checkout each have their own DoubtscopeError."""
    return isinstance(error, OSError) or type(error).__name__ == DoubtscopeError.__name__ or is_out_of_memory(error)


def explained(error: BaseException) -> str:
    """One line for a user. The system's errors get their remedy."""
    if is_out_of_memory(error):
        return "There is not enough memory. Use fewer draws or images, or another device."
    if not (isinstance(error, OSError) and error.strerror):
        return str(error)
    where = re.sub(r"[/\\](\.unfinished-|tmp\w+$).*", "", str(error.filename or ""))
    remedy = ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        remedy = " Free some space and try again: whatever was finished is kept."
    elif error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
        remedy = " Choose another folder; DOUBTSCOPE_HOME and DOUBTSCOPE_DATA say where your work and downloads go."
    return f"{error.strerror}{f': {where}' if where else ''}.{remedy}"
