"""The one thread that computes: reruns overlap, and two threads on MPS can kill the process."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, ParamSpec, TypeVar

import torch
from torch.nn.modules.module import register_module_forward_hook

P = ParamSpec("P")
R = TypeVar("R")

# Half the cores stay free for the browser and the server: a thread that must wait for one stalls all the others.
_WORKER = ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(max(torch.get_num_threads() // 2, 1),))
_waiting: set[object] = set()  # A token for each call of `compute` that has not returned.


class GaveWay(BaseException):
    """It is no `Exception`, so that nothing on the way takes it for a fault of the user's network."""


def compute(function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
    """Call a function on the worker thread, wait for it, and return its result."""
    _waiting.add(token := object())
    try:
        return _WORKER.submit(function, *args, **kwargs).result()
    finally:
        _waiting.remove(token)


def when_idle(function: Callable[..., R], *args: Any) -> Future[R]:
    """Queue a call on the worker thread. If anybody waits in `compute`, it ends with `GaveWay` at the next layer."""

    def give_way(*_: object) -> None:
        if _waiting:
            raise GaveWay

    def after_layer(layer: object, inputs: object, output: object) -> None:
        give_way()
        if isinstance(output, torch.Tensor) and output.grad_fn:
            output.register_hook(give_way)  # For the backward pass.

    def call() -> R:
        give_way()
        with register_module_forward_hook(after_layer):
            return function(*args)

    return _WORKER.submit(call)
