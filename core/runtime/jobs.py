"""Background work: one low-priority process, which outlives any page that started it."""

import atexit
import multiprocessing
import os
import signal
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple

from .errors import DoubtscopeError, explained

MAX_JOBS, MAX_CLASSROOM_JOBS = 4, 30

lock = threading.RLock()  # Held while a job is checked and started.
_waiting: SimpleQueue[tuple[Future[Any], tuple[Any, ...]]] = SimpleQueue()
_jobs: list["Job"] = []


class Job(NamedTuple):
    future: Future[Any]
    began: float
    ticket: Path | None  # The job runs while this file exists. A queued job cannot be recalled in any other way.

    @property
    def is_active(self) -> bool:
        """Whether it is running or waiting for its turn."""
        return not self.future.done() and (self.ticket is None or self.ticket.exists())

    @property
    def error(self) -> str | None:
        error = self.future.exception() if self.future.done() and not self.future.cancelled() else None
        return explained(error) if error else None

    @property
    def result(self) -> Any:
        """What the work returned, or None unless it has ended well."""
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
    with lock:
        check_room(MAX_JOBS if folder else MAX_CLASSROOM_JOBS)
        if ticket := folder and folder / f".job-{uuid.uuid4().hex}":
            ticket.touch()
        _start_dispatching()
        _waiting.put((future := Future[Any](), (ticket, work, *arguments)))
        _jobs.append(job := Job(future, time.time(), ticket))
        future.add_done_callback(lambda _: job.cancel())
        return job


@cache
def _start_dispatching() -> None:
    """The standard process pool would make a stopped server wait for every job, so a daemon thread feeds the worker."""
    threading.Thread(target=_dispatch, daemon=True).start()
    atexit.register(lambda: [job.cancel() for job in _jobs])


def _dispatch() -> None:
    worker, context = None, multiprocessing.get_context("spawn")
    while True:
        future, task = _waiting.get()
        if not future.set_running_or_notify_cancel():
            continue
        try:
            if not (worker and worker.is_alive()):
                pipe, its_end = context.Pipe()
                (worker := context.Process(target=_serve, args=[its_end], daemon=True)).start()
                its_end.close()
            pipe.send(task)
            result, error = pipe.recv()
        except (EOFError, ConnectionError):
            worker, result, error = None, None, DoubtscopeError("Its process was killed.")
        except Exception as failure:
            result, error = None, failure
        future.set_exception(error) if error else future.set_result(result)


def _serve(pipe: Connection) -> None:
    # Its parent ends a daemon at exit, after the jobs are cancelled. But a daemon may not start processes of its own.
    multiprocessing.current_process().daemon = False
    if hasattr(os, "nice"):
        os.nice(19)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C on the server ends the queue too.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    while True:
        try:
            pipe.send((_run(*pipe.recv()), None))
        except Exception as error:
            pipe.send((None, error))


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
