"""The one thread that computes: reruns overlap, and two threads on MPS can kill the process."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

import torch

P = ParamSpec("P")
R = TypeVar("R")

# Half the cores stay free for the browser and the server: a thread that must wait for one stalls all the others.
_WORKER = ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(max(torch.get_num_threads() // 2, 1),))


def compute(function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
    """Call a function on the worker thread, wait for it, and return its result."""
    return _WORKER.submit(function, *args, **kwargs).result()
