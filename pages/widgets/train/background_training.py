"""Training in the background. Nothing enters the user's folder until a model is whole."""

import json
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from core.data.datasets import load_dataset
from core.methods.fitting import train
from core.methods.model_files import own_model_path, save_trained
from core.runtime import jobs
from core.runtime.errors import DoubtscopeError
from core.runtime.folders import SHIPPED_MODELS, check_writable, staged
from core.training.foreign import measured
from core.training.hold_out import chosen_classes
from core.training.recipe import Recipe
from core.training.task import Figures

from . import fitting_photos

HISTORY, UPLOADS = "history.json", "uploads"

runs: list["Run"] = []  # The newest first.


@dataclass(frozen=True, eq=False)
class Run:
    name: str
    recipe: Recipe | None  # A LeNet's. A fit to photos has stages in place of epochs.
    job: jobs.Job
    scratch: TemporaryDirectory[str]
    _history: list[Any] = field(default_factory=list)

    def history(self) -> list[Any]:
        """Each epoch or stage so far. While the file is missing or being replaced, they are those last read."""
        with suppress(OSError):
            self._history[:] = json.loads((Path(self.scratch.name) / HISTORY).read_bytes())
        return list(self._history)

    @property
    def model(self) -> str | None:
        """The finished model's name. It differs from the run's if something else took that meanwhile."""
        return self.job.result


def is_taken(name: str) -> bool:
    return own_model_path(name).exists() or any(run.name == name and run.job.is_active for run in runs)


def start(
    name: str, data: str, recipe: Recipe, *, replace: bool = False, device: str = "auto", hold_out: Sequence[str] = ()
) -> Run:
    """Start training a LeNet. A missing set, or too few classes, is refused now and not in the queue."""
    held_out = chosen_classes(data, load_dataset(data).classes, hold_out)

    def work(path: Path, scratch: Path) -> Sequence[Any]:
        return _train, data, recipe, path, replace, scratch, device, held_out

    return _start(name, recipe, replace, work)


def start_on_photos(name: str, order: Callable[[Path], fitting_photos.Order], replace: bool, device: str) -> Run:
    """Start a fit to photos. `order` gets a folder for any uploads, which is emptied when the run ends."""

    def work(path: Path, scratch: Path) -> Sequence[Any]:
        (scratch / UPLOADS).mkdir()
        return fitting_photos.fit, order(scratch / UPLOADS), path, replace, scratch / HISTORY, device

    run = _start(name, None, replace, work)
    run.job.future.add_done_callback(lambda _: shutil.rmtree(Path(run.scratch.name, UPLOADS), ignore_errors=True))
    return run


def free_name(stem: str) -> str:
    """Return a name that no model or run has yet, with a number at its end if the plain one is taken."""
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if not is_taken(name))


def _start(name: str, recipe: Recipe | None, replace: bool, work: Callable[[Path, Path], Sequence[Any]]) -> Run:
    """`work` gets the model's path and a scratch folder, and gives the job's function followed by its arguments."""
    path = own_model_path(name)
    check_writable(path.parent)
    with jobs.lock:
        if (SHIPPED_MODELS / path.name).exists():
            raise DoubtscopeError(f"{name} is a shipped model. Choose another name.")
        if is_taken(name) and not replace:
            raise DoubtscopeError(f"You already have a model named {name}. Choose another name, or replace it.")
        scratch = TemporaryDirectory(prefix="doubtscope-", ignore_cleanup_errors=True)
        job = jobs.submit(Path(scratch.name), *work(path, Path(scratch.name)))
        runs.insert(0, Run(name, recipe, job, scratch))
        return runs[0]


def forget(run: Run) -> None:
    with jobs.lock:
        runs[:] = [each for each in runs if each is not run]


def _train(
    check: Callable[..., None],
    data: str,
    recipe: Recipe,
    path: Path,
    replace: bool,
    scratch: Path,
    device: str = "auto",
    held_out: Sequence[str] = (),
) -> str:
    history = []

    def report(model: object, figures: Figures) -> None:
        check()
        history.append(figures)
        # The file only shows progress, and the next epoch writes it whole again.
        with suppress(OSError), staged(scratch / HISTORY) as file:
            file.write_text(json.dumps(history))

    model = train(data, recipe, device, on_epoch=report, held_out=held_out)
    model = measured(model, on_progress=lambda *progress: check())
    check()
    return save_trained(model, path, replace).stem
