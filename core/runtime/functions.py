"""A user's function, as a model, a score or a shift: what it takes, and what it gives."""

import inspect
import random
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .errors import DoubtscopeError, is_out_of_memory
from .seeds import MAX_SEED, seeded, stream

VALUES_PER_CALL = 2**20  # A function gets 341 colour images of 32 pixels a side at a time, or 6 of 224.


class Form(NamedTuple):
    """A way to hand arrays to a function. Each is a copy, as a function may write to its input."""

    words: str
    numpy: bool = False
    gradients: bool = False
    channels_last: bool = False

    def of(self, value: Any) -> Any:
        if not isinstance(value, Tensor):
            return value
        value = value.permute(0, 2, 3, 1) if self.channels_last else value
        value = value.detach().clone(memory_format=torch.contiguous_format)
        return value.numpy(force=True) if self.numpy else value


TENSORS, ARRAYS = Form("tensors"), Form("NumPy arrays", numpy=True)
FORMS = (TENSORS, ARRAYS, Form("tensors with gradients switched on", gradients=True))


def call(function: Callable[..., Any], name: str, form: Form, arguments: Sequence[Any], seed: int, purpose: str) -> Any:
    """Call it with the global generators seeded. Whatever it raises becomes one line that names it."""
    try:
        with _all_seeded(seed, purpose), torch.inference_mode(False), torch.set_grad_enabled(form.gradients):
            return function(*map(form.of, arguments))
    except (Exception, SystemExit) as error:
        if is_out_of_memory(error):
            raise
        shapes = " and ".join(str(list(form.of(each).shape)) for each in arguments if isinstance(each, Tensor))
        words = " ".join(str(error).split())[:300].rstrip(".")
        raise DoubtscopeError(f"{name} failed on {form.words} {shapes}. {type(error).__name__}: {words}.") from error


def form_taken(
    function: Callable[..., Any], name: str, arguments: Sequence[Any], advice: str, forms: Sequence[Form] = FORMS
) -> Form:
    """The first of the `forms` that the function takes.

    Code that was written for NumPy often runs on a tensor, on which `std` and others mean something else. It then warns
    or gives no tensor back, and gets arrays if it takes them.
    """
    failures, doubtful = dict[str, DoubtscopeError](), False
    for form in forms:
        try:
            with warnings.catch_warnings(record=True, action="always") as warned:
                output = call(function, name, form, arguments, 0, "probe")
        except DoubtscopeError as error:
            if doubtful:
                return TENSORS
            if form in (TENSORS, ARRAYS):
                failures.setdefault(repr(error.__cause__), error)
            continue
        doubtful = form == TENSORS and ARRAYS in forms and (bool(warned) or not isinstance(output, Tensor))
        if not doubtful:
            return form
    first, *others = failures.values()
    also = [str(each).replace(name, "It also", 1) for each in others]
    raise DoubtscopeError(" ".join([str(first), *also, advice]).rstrip()) from first.__cause__


def as_numbers(given: Any, name: str) -> Tensor:
    """A float32 or float64 tensor on the CPU, from a tensor, anything that NumPy reads, or a list of those."""
    try:
        return _tensor(given)
    except (TypeError, ValueError, RuntimeError) as error:
        if is_out_of_memory(error):
            raise
        kind = "None" if given is None else f"a {type(given).__name__}"
        kind = f"an array of the type {given.dtype.name}" if isinstance(given, np.ndarray) else kind
        raise DoubtscopeError(f"{name} gives {kind}, not an array of numbers with rows of one length.") from error


def _tensor(given: Any) -> Tensor:
    if isinstance(given, Tensor):
        return given.detach().to("cpu", torch.float64 if given.dtype == torch.float64 else torch.float32, copy=True)
    if isinstance(given, list | tuple) and given and isinstance(given[0], Tensor):
        return torch.stack([_tensor(each) for each in given])
    array = np.asarray(given)
    kind = np.float64 if array.dtype == np.float64 else np.float32
    return torch.from_numpy(array.astype(kind, order="C", casting="same_kind"))


def argument_names(function: Any, optional: bool = False) -> list[str]:
    """The names of the positional arguments that it needs, or with `optional` of all that it takes."""
    try:
        listed = inspect.signature(getattr(function, "forward", function)).parameters.values()
    except (TypeError, ValueError):  # A compiled function may have no signature.
        return []
    positional = (each for each in listed if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD))
    return [each.name for each in positional if optional or each.default is each.empty]


def name_of(function: Any) -> str:
    """Its own name, that of the function within a partial, or that of its class."""
    inner = function.func if isinstance(function, partial) else function
    name = getattr(inner, "__name__", type(inner).__name__)
    return "function" if name == "<lambda>" else name


@contextmanager
def _all_seeded(seed: int, purpose: str) -> Iterator[None]:
    """Seed the global generators of torch, NumPy and Python, and put their states back afterwards."""
    with seeded(seed, purpose):
        numpys, pythons = np.random.get_state(), random.getstate()
        state = int(torch.randint(MAX_SEED, (), generator=stream(seed, purpose)))
        np.random.seed(state)
        random.seed(state)
        try:
            yield
        finally:
            np.random.set_state(numpys)
            random.setstate(pythons)
