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

from .errors import DoubtscopeError, explained

MAX_JOBS, MAX_CLASSROOM_JOBS = 4, 30

lock = threading.RLock()  # Held while a job is checked and started.
_pool: ProcessPoolExecutor | None = None
_jobs: list["Job"] = []


class Job(NamedTuple):
    future: Future[Any]
    began: float
    ticket: Path | None  # The job runs while this file exists. A queued job cannot be recalled in any other way.

    @property
    def is_active(self) -> bool:
        """It runs, or waits for its turn."""
        return not self.future.done() and (self.ticket is None or self.ticket.exists())

    @property
    def error(self) -> str | None:
        error = self.future.exception() if self.future.done() and not self.future.cancelled() else None
        if isinstance(error, BrokenProcessPool):
            return "Its process was killed."
        return explained(error) if error else None

    @property
    def result(self) -> Any:
        """None unless it has ended well."""
        return self.future.result() if self.future.done() and not (self.future.cancelled() or self.error) else None

    def cancel(self) -> None:
        if self.ticket:
            self.ticket.unlink(missing_ok=True)
        self.future.cancel()


class _Cancelled(Exception):
    pass


def check_room(limit: int = MAX_JOBS) -> None:
    _jobs[:] = [job for job in _jobs if job.is_active]
    if len(_jobs) >= limit:
        raise DoubtscopeError(f"{limit} jobs are already running or waiting. Cancel one, or wait.")


def waiting_before(job: Job) -> int:
    return sum(other.is_active and other.began < job.began for other in _jobs)


def submit(folder: Path | None, work: Callable[..., Any], *arguments: Any) -> Job:
    """Queue `work(check, *arguments)`. It calls `check` often, which ends it if it has been cancelled.

    A classroom's job has no folder. It writes nothing, and once begun it runs to its end.
    """
    global _pool
    with lock:
        check_room(MAX_JOBS if folder else MAX_CLASSROOM_JOBS)
        if ticket := folder and folder / f".job-{uuid.uuid4().hex}":
            ticket.touch()
        future = None
        with suppress(BrokenProcessPool):  # Its worker was killed, so a new pool is needed.
            future = _pool.submit(_run, ticket, work, *arguments) if _pool else None
        if future is None:
            _pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _prepare_worker)
            future = _pool.submit(_run, ticket, work, *arguments)
        _jobs.append(job := Job(future, time.time(), ticket))
        future.add_done_callback(lambda _: job.cancel())
        return job


def _cancel_all() -> None:
    for job in _jobs:
        job.cancel()


# The pool joins its worker before ordinary exit hooks run, so a stopped server would wait for every job.
threading._register_atexit(_cancel_all)  # type: ignore[attr-defined]


def _prepare_worker() -> None:
    if hasattr(os, "nice"):
        os.nice(19)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C on the server ends the queue too.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(ticket: Path | None, work: Callable[..., Any], *arguments: Any) -> Any:
    def check(*_: object) -> None:
        if ticket and not ticket.exists():
            raise _Cancelled

    with suppress(_Cancelled):
        check()
        return work(check, *arguments)
    return None
