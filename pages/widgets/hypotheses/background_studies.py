"""Studies in the background."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from core.backbones.module.wrapping import Size
from core.data.datasets import Dataset
from core.methods.opening import open_model
from core.runtime import jobs
from core.study.plan import Plan
from core.study.run import run_study
from core.study.storage import Study, claim

from ..shared.study_folders import own_folder

_jobs: dict[Path, jobs.Job] = {}


class Source(NamedTuple):
    """How the worker gets what a plan names."""

    model: str  # A model file, or what the command line named.
    size: Size | None = None
    method: str | None = None
    sets: Mapping[str, Dataset] | None = None  # The user's own.
    backbone: Sequence[str] | None = ()


class Progress(NamedTuple):
    done: int
    total: int
    running: bool  # Or waiting for its turn.
    seconds_left: float | None
    error: str | None


def start(plan: Plan, source: Source) -> None:
    """Start or resume a study in the user's own folder."""
    folder = own_folder(plan)
    with jobs.lock:
        job = _jobs.get(folder)
        if job and job.is_active:
            return
        jobs.check_room()
        # A cancelled job may still hold the folder, which is then this plan's already, unless it was deleted.
        if not job or job.future.done() or not folder.exists():
            with claim(folder, plan) as study:
                if study.is_finished:
                    return
        _jobs[folder] = jobs.submit(folder, _run, plan, source, folder)


def start_in_memory(plan: Plan, source: Source) -> jobs.Job:
    """For a classroom: the job's result is the study, and nothing is written."""
    return jobs.submit(None, _run, plan, source, None)


def cancel(study: Study) -> None:
    """What is done stays, and `start` resumes from there."""
    if job := _jobs.get(study.folder):
        job.cancel()


def progress(study: Study) -> Progress:
    times, total, job = study.finish_times(), len(study.plan.conditions), _jobs.get(study.folder)
    if job and job.is_active:
        recent = [moment for moment in times if moment > job.began]
        pace = (recent[-1] - recent[0]) / (len(recent) - 1) if len(recent) > 2 else None
        return Progress(len(times), total, True, pace and pace * (total - len(times)), None)
    return Progress(len(times), total, False, None, job.error if job else None)


def _run(check: Callable[..., None], plan: Plan, source: Source, folder: Path | None) -> Study | None:
    model = open_model(source.model, plan.device, source.size, source.method, source.backbone)
    study = run_study(model, plan, folder, check, source.sets)
    return None if folder else study
