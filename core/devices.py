"""Choosing a device, and what differs between devices."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch

from .errors import DoubtscopeError

R = TypeVar("R")

# Having freed one block this large, glibc keeps a chunk's memory for the next instead of faulting it in again.
torch.empty(2**25 - 2**16, dtype=torch.uint8)


def pick_device(name: str | torch.device = "auto") -> torch.device:
    """Resolve "auto" (CUDA, then MPS, then the CPU), "cpu", "cuda", "cuda:N" or "mps"."""
    name = str(name)
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d{1,2})?", name):
        raise DoubtscopeError(f"Unknown device {name!r}. Choose from: auto, cpu, cuda, mps.")
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    device = torch.device(next(kind for kind in present if present[kind]) if name == "auto" else name)
    if not present[device.type] or (device.index and device.index >= torch.cuda.device_count()):
        raise DoubtscopeError(f"This machine has no {name} device. Use auto or cpu.")
    return device


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{torch.cuda.get_device_name(device)} (CUDA)"
    return "Apple GPU (MPS)" if device.type == "mps" else "CPU"


def default_budget(device: torch.device) -> int:
    """Bytes of working memory for one chunk. A CPU is fastest when a chunk stays in its cache."""
    return {"cpu": 16, "mps": 256, "cuda": 1024}[device.type] * 2**20


def within_memory(work: Callable[[int], R], budget: int) -> R:
    """Run `work(budget)`, and again with a quarter of the budget whenever the GPU runs out of memory."""
    while True:
        try:
            return work(budget)
        except torch.OutOfMemoryError:
            if not budget:
                raise DoubtscopeError("The GPU has no room for even one image. Free it, or use --device cpu.") from None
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
