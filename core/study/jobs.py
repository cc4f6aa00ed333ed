"""Studies in the background: one low-priority process, which outlives any page that started it."""

import multiprocessing
import os
import signal
import threading
import time
import uuid
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..errors import DoubtscopeError
from ..model_files import load_model
from .plan import Plan
from .run import run_study
from .storage import Study, claim, own_folder

MAX_JOBS = 4

_pool: ProcessPoolExecutor | None = None
_jobs: dict[Path, "_Job"] = {}
_lock = threading.Lock()


class _Job(NamedTuple):
    future: Future[None]
    began: float
    ticket: Path  # The job runs while this file exists. A queued job cannot be recalled in any other way.

    @property
    def is_active(self) -> bool:
        return not self.future.done() and self.ticket.exists()


class Progress(NamedTuple):
    done: int
    total: int
    running: bool  # Or waiting for its turn.
    seconds_left: float | None
    error: str | None


class _Cancelled(Exception):
    pass


def start(plan: Plan, model: Path) -> None:
    """Start or resume a study in the user's own folder."""
    folder = own_folder(plan)
    with _lock:
        active = [each for each, job in _jobs.items() if job.is_active]
        if folder in active:
            return
        if len(active) >= MAX_JOBS:
            raise DoubtscopeError(f"{MAX_JOBS} studies are already running or waiting. Cancel one, or wait.")
        # A cancelled job may still hold the folder, which is then this plan's already, unless it was deleted.
        if folder not in _jobs or _jobs[folder].future.done() or not folder.exists():
            with claim(folder, plan) as study:
                if study.is_finished:
                    return
        (ticket := folder / f".job-{uuid.uuid4().hex}").touch()
        _jobs[folder] = _Job(_submit(plan, model, ticket), time.time(), ticket)


def _submit(plan: Plan, model: Path, ticket: Path) -> Future[None]:
    global _pool
    with suppress(BrokenProcessPool):  # Its worker was killed, so a new pool is needed.
        if _pool:
            return _pool.submit(_run, plan, model, ticket)
    _pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _prepare_worker)
    return _pool.submit(_run, plan, model, ticket)


def cancel(study: Study) -> None:
    """What is done stays, and `start` resumes from there."""
    if job := _jobs.get(study.folder):
        job.ticket.unlink(missing_ok=True)


def progress(study: Study) -> Progress:
    times, total, job = study.finish_times(), len(study.plan.conditions), _jobs.get(study.folder)
    if job and job.is_active:
        recent = [moment for moment in times if moment > job.began]
        pace = (recent[-1] - recent[0]) / (len(recent) - 1) if len(recent) > 2 else None
        return Progress(len(times), total, True, pace and pace * (total - len(times)), None)
    error = job.future.exception() if job and job.future.done() else None
    message = "Its process was killed." if isinstance(error, BrokenProcessPool) else str(error)
    return Progress(len(times), total, False, None, message if error else None)


def _prepare_worker() -> None:
    if hasattr(os, "nice"):
        os.nice(10)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C on the server ends the queue too.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(plan: Plan, model: Path, ticket: Path) -> None:
    def check(done: int) -> None:
        if not ticket.exists():
            raise _Cancelled

    with suppress(_Cancelled):
        check(0)
        run_study(load_model(model, plan.device), plan, ticket.parent, check)
        ticket.unlink(missing_ok=True)
