"""Background work: one low-priority process, which outlives any page that started it."""

import multiprocessing
import os
import signal
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from .errors import DoubtscopeError

MAX_JOBS = 4

lock = threading.RLock()  # Held while a job is checked and started.
_pool: ProcessPoolExecutor | None = None
_jobs: list["Job"] = []


class Job(NamedTuple):
    future: Future[Any]
    began: float
    ticket: Path  # The job runs while this file exists. A queued job cannot be recalled in any other way.

    @property
    def is_active(self) -> bool:
        """It runs, or waits for its turn."""
        return not self.future.done() and self.ticket.exists()

    @property
    def error(self) -> str | None:
        error = self.future.exception() if self.future.done() else None
        if isinstance(error, BrokenProcessPool):
            return "Its process was killed."
        return str(error) if error else None

    def cancel(self) -> None:
        self.ticket.unlink(missing_ok=True)


class _Cancelled(Exception):
    pass


def check_room() -> None:
    _jobs[:] = [job for job in _jobs if job.is_active]
    if len(_jobs) >= MAX_JOBS:
        raise DoubtscopeError(f"{MAX_JOBS} jobs are already running or waiting. Cancel one, or wait.")


def submit(folder: Path, work: Callable[..., Any], *arguments: Any) -> Job:
    """Queue `work(check, *arguments)`. It calls `check` often, which ends it if it has been cancelled."""
    global _pool
    with lock:
        check_room()
        (ticket := folder / f".job-{uuid.uuid4().hex}").touch()
        future = None
        with suppress(BrokenProcessPool):  # Its worker was killed, so a new pool is needed.
            future = _pool.submit(_run, ticket, work, *arguments) if _pool else None
        if future is None:
            _pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _prepare_worker)
            future = _pool.submit(_run, ticket, work, *arguments)
        future.add_done_callback(lambda _: ticket.unlink(missing_ok=True))
        _jobs.append(Job(future, time.time(), ticket))
        return _jobs[-1]


def _prepare_worker() -> None:
    if hasattr(os, "nice"):
        os.nice(10)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C on the server ends the queue too.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(ticket: Path, work: Callable[..., Any], *arguments: Any) -> Any:
    def check(*_: object) -> None:
        if not ticket.exists():
            raise _Cancelled

    with suppress(_Cancelled):
        check()
        return work(check, *arguments)
    return None
