"""Studies in the background: one low-priority process, which outlives any page that started it."""

import multiprocessing
import os
import signal
import threading
import time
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
_CANCEL = "cancel"

_pool: ProcessPoolExecutor | None = None
_jobs: dict[Path, tuple[Future[None], float]] = {}
_lock = threading.Lock()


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
    global _pool
    folder = own_folder(plan)
    with _lock:
        active = [each for each, (future, _) in _jobs.items() if not future.done()]
        if folder in active:
            return
        if len(active) >= MAX_JOBS:
            raise DoubtscopeError(f"{MAX_JOBS} studies are already running or waiting. Cancel one, or wait.")
        with claim(folder, plan) as study:
            if study.is_finished:
                return
            (folder / _CANCEL).unlink(missing_ok=True)
        with suppress(BrokenProcessPool):  # Its worker was killed, so a new pool is needed.
            if _pool:
                _jobs[folder] = _pool.submit(_run, plan, model, folder), time.time()
                return
        _pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _prepare_worker)
        _jobs[folder] = _pool.submit(_run, plan, model, folder), time.time()


def cancel(study: Study) -> None:
    """What is done stays, and `start` resumes from there."""
    if study.folder in _jobs and not _jobs[study.folder][0].cancel():
        (study.folder / _CANCEL).touch()


def progress(study: Study) -> Progress:
    times, total = study.finish_times(), len(study.plan.conditions)
    future, began = _jobs.get(study.folder, (None, 0.0))
    running = future is not None and not future.done()
    recent = [moment for moment in times if moment > began]
    left = (recent[-1] - recent[0]) / (len(recent) - 1) * (total - len(times)) if running and len(recent) > 2 else None
    error = future.exception() if future and not running and not future.cancelled() else None
    message = "Its process was killed." if isinstance(error, BrokenProcessPool) else str(error)
    return Progress(len(times), total, running, left, message if error else None)


def _prepare_worker() -> None:
    if hasattr(os, "nice"):
        os.nice(10)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C on the server ends the queue too.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(plan: Plan, model: Path, folder: Path) -> None:
    def check(done: int) -> None:
        if (folder / _CANCEL).exists():
            raise _Cancelled

    with suppress(_Cancelled):
        run_study(load_model(model, plan.device), plan, folder, check)
