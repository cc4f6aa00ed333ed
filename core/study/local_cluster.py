"""Dask workers on this machine. They listen on loopback, and leave it to their parent to tell the user anything."""

import multiprocessing
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker

import torch

from ..runtime.errors import DoubtscopeError, check_range

MAX_WORKERS = 256
_LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
# A terminal sends Ctrl-C to the workers too, and each would print a traceback. Their parent closes them instead.
_IGNORE_CTRL_C = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"


def leave_if_starting_worker() -> None:
    """A new worker imports its parent's script, so without a `__main__` guard it would ask for workers of its own."""
    if getattr(multiprocessing.current_process(), "_inheriting", False):
        raise SystemExit(1)


@contextmanager
def local_cluster(workers: int) -> Iterator[str]:
    """Start the workers, and give their scheduler's address."""
    import dask
    from distributed import LocalCluster

    check_range("The number of workers", workers, 1, MAX_WORKERS, whole=True)
    threads = str(max(torch.get_num_threads() // workers, 1))
    environment = {"OMP_NUM_THREADS": threads, "MKL_NUM_THREADS": threads, "MALLOC_TRIM_THRESHOLD_": None}
    options = {"threads_per_worker": 1, "memory_limit": 0, "silence_logs": 50, "preload": [_IGNORE_CTRL_C]}
    with dask.config.set({"distributed.nanny.pre-spawn-environ": environment}), ExitStack() as stack:
        try:
            with _ctrl_c_postponed():
                cluster = stack.enter_context(LocalCluster(n_workers=workers, **options, **_LOOPBACK))
        except (RuntimeError, AssertionError):  # Dask asserts as it closes the workers that were still starting.
            raise DoubtscopeError(
                'The workers could not start. In a script, call audit under `if __name__ == "__main__":`, '
                "as each worker imports that script."
            ) from None
        yield cluster.scheduler_address


@contextmanager
def _ctrl_c_postponed() -> Iterator[None]:
    """Hold Ctrl-C back until the block ends, since a cluster that is half started cannot be closed.

    Processes that start meanwhile inherit the blocked signal, which covers them until they can ignore it themselves.
    """
    if threading.current_thread() is not threading.main_thread() or not hasattr(signal, "pthread_sigmask"):
        yield
        return
    resource_tracker.ensure_running()  # Starting it later would unblock the signal.
    pressed = []
    handler = signal.signal(signal.SIGINT, lambda number, _: pressed.append(number))
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        if pressed:
            signal.raise_signal(signal.SIGINT)
