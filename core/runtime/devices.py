"""Choosing a device, and what differs between devices."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import torch

from .errors import DoubtscopeError, is_out_of_memory

R = TypeVar("R")


def pick_device(name: str | torch.device = "auto") -> torch.device:
    """Resolve "auto" (CUDA, then MPS, then the CPU), "cpu", "cuda", "cuda:N" or "mps" to a device that works."""
    name = str(name)
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d{1,2})?", name):
        raise DoubtscopeError(f"Unknown device {name!r}. Choose from: auto, cpu, cuda, mps.")
    if name == "cpu":
        return torch.device(name)
    failures = []
    for device in _gpus(name):
        if not (failure := why_unusable(device)):
            return device
        failures.append(failure)
    if name == "auto":
        return torch.device("cpu")
    if failures:
        raise DoubtscopeError(f"torch {torch.__version__} cannot use {name} here ({failures[0]}). Use auto or cpu.")
    if name.startswith("cuda") and not torch.backends.cuda.is_built():
        raise DoubtscopeError(f"torch {torch.__version__} was built without CUDA. Install a CUDA build, or use cpu.")
    raise DoubtscopeError(f"This machine has no {name} device. Use auto or cpu.")


def _gpus(name: str) -> list[torch.device]:
    """The GPUs that torch reports and that the name allows, in order of preference."""
    names = []
    if torch.cuda.is_available():
        numbered = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
        names += [name] if name in numbered else ["cuda", *numbered[1:]]
    if torch.backends.mps.is_available():
        names.append("mps")
    return [torch.device(each) for each in names if name in ("auto", each, each.partition(":")[0])]


def why_unusable(device: torch.device) -> str | None:
    """Try a tiny convolution. `is_available` is also true of a card that is too old or too new for this torch."""
    try:
        with warnings.catch_warnings(action="ignore"):  # They would say the same in many lines.
            ones = torch.ones(1, 1, 2, 2, dtype=torch.float32, device=device)
            torch.conv2d(ones, ones).cpu()
    except (RuntimeError, AssertionError) as error:
        return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
    return None


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{torch.cuda.get_device_name(device)} (CUDA)"
    return "Apple GPU (MPS)" if device.type == "mps" else "CPU"


@cache
def default_budget(device: torch.device) -> int:
    """Bytes of working memory for one chunk. A CPU is fastest when a chunk stays in its cache."""
    if device.type == "cpu":
        # Having freed one block this large, glibc keeps a chunk's memory for the next instead of faulting it in again.
        torch.empty(2**25 - 2**16, dtype=torch.uint8, device=device)
    return {"cpu": 16, "mps": 256, "cuda": 1024}[device.type] * 2**20


def in_chunks(work: Callable[[slice], R], count: int, bytes_each: int, budget: int, multiple: int = 1) -> list[R]:
    """Run `work` on consecutive slices of `count` items, each as long as the budget allows and a `multiple` long.

    Whenever the device runs out of memory, it starts again with a quarter of the budget.
    """
    while True:
        step = multiple * max(1, budget // (multiple * bytes_each))
        try:
            return [work(slice(first, min(first + step, count))) for first in range(0, count, step)]
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            if not budget:
                advice = "Free some, or use fewer draws or another --device."
                raise DoubtscopeError(f"The device's memory has no room for even one image. {advice}") from None
        budget //= 4
        torch.cuda.empty_cache()


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Switch TF32 off: its rounding error is larger than a confident image's uncertainty."""
    backends = [torch.backends.cudnn.conv, torch.backends.cuda.matmul] if device.type == "cuda" else []  # type: ignore[attr-defined]
    before = [backend.fp32_precision for backend in backends]
    for backend in backends:
        backend.fp32_precision = "ieee"
    try:
        yield
    finally:
        for backend, precision in zip(backends, before, strict=True):
            backend.fp32_precision = precision
