"""What tells a user's function from another, so that stored results are never taken for those of a changed one."""

import dis
import hashlib
import inspect
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import CodeType
from typing import Any

import numpy as np
from torch import Tensor

DESCRIBED_VALUES = 2**16  # Of a larger array, so many evenly spaced values count.


def code_digest(function: Any) -> str:
    """A hash of its code, and of the numbers, text and arrays that it names. Its answers must show the rest."""
    return hashlib.sha256(repr(_described(function)).encode()).hexdigest()


def _described(value: Any) -> Any:
    if isinstance(value, partial):
        return _described((value.func, value.args, tuple(value.keywords.items())))
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, _described(value.co_consts)
    if isinstance(value, tuple):
        return [*map(_described, value)]
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, Tensor | np.ndarray | np.generic):
        flat = (value.to_dense() if isinstance(value, Tensor) else value).reshape(-1)
        return tuple(value.shape), flat[:: len(flat) // DESCRIBED_VALUES + 1].tolist()
    function = inspect.unwrap(value if inspect.isroutine(value) else type(value).__call__)
    if not isinstance(code := getattr(function, "__code__", None), CodeType):
        return type(value).__name__
    defaults = function.__defaults__, tuple((function.__kwdefaults__ or {}).items())
    return type(value).__name__, _described((code, defaults, _read_by(function)))


def _read_by(function: Any) -> tuple[Any, ...]:
    """The data in its closure and in the globals that it reads, without what it assigns to, such as a counter."""
    steps = list(_steps(function.__code__))
    found = {x.argval: function.__globals__.get(x.argval) for x in steps if x.opname == "LOAD_GLOBAL"}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The cell is still empty.
            found[name] = cell.cell_contents
    written = {each.argval for each in steps if each.opname in ("STORE_DEREF", "STORE_GLOBAL")}
    return tuple(value for name, value in found.items() if name not in written and _is_data(value))


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    """Its instructions, and those of the comprehensions and functions within it."""
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _steps(inner)


def _is_data(value: Any) -> bool:
    """A list or a dict is none, as it is often a log or a cache that grows with every call."""
    if isinstance(value, tuple):
        return all(map(_is_data, value))
    return isinstance(value, str | int | float | Tensor | np.ndarray | np.generic)
