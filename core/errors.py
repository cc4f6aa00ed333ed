"""The one error that users are meant to read, and the checks that raise it most often."""

from collections.abc import Collection
from numbers import Integral, Real


class DoubtscopeError(ValueError):
    """Something that the user can put right. Its message is one plain line."""


def check_choice(what: str, value: object, choices: Collection[str]) -> None:
    if value not in tuple(choices):
        raise DoubtscopeError(f"Unknown {what} {value!r}. Choose from: {', '.join(choices)}.")


def check_range(what: str, value: object, low: float, high: float, *, whole: bool = False) -> None:
    if not (isinstance(value, Integral if whole else Real) and low <= float(value) <= high):
        kind = "a whole number" if whole else "a number"
        raise DoubtscopeError(f"{what} must be {kind} from {low:,} to {high:,}, not {value!r}.")
