"""Training in the background. Nothing enters the user's folder until a model is whole."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from . import jobs
from .data.datasets import load_dataset
from .descent import Figures
from .errors import DoubtscopeError
from .folders import SHIPPED_MODELS, check_writable, staged
from .model_files import own_model_path, save_trained
from .recipes import Recipe
from .training import train

HISTORY = "history.json"

runs: list["Run"] = []  # The newest first.


@dataclass(frozen=True, eq=False)
class Run:
    name: str
    data: str
    recipe: Recipe
    job: jobs.Job
    scratch: TemporaryDirectory[str]

    def history(self) -> list[Figures]:
        path = Path(self.scratch.name) / HISTORY
        return json.loads(path.read_bytes()) if path.exists() else []

    @property
    def model(self) -> str | None:
        """The finished model's name. It differs from the run's if something else took that meanwhile."""
        return self.job.result


def is_taken(name: str) -> bool:
    return own_model_path(name).exists() or any(run.name == name and run.job.is_active for run in runs)


def start(name: str, data: str, recipe: Recipe, *, replace: bool = False) -> Run:
    path = own_model_path(name)
    load_dataset(data)  # A missing set is refused now, not in the queue.
    check_writable(path.parent)
    with jobs.lock:
        if (SHIPPED_MODELS / path.name).exists():
            raise DoubtscopeError(f"{name} is a shipped model. Choose another name.")
        if is_taken(name) and not replace:
            raise DoubtscopeError(f"You already have a model named {name}. Choose another name, or replace it.")
        scratch = TemporaryDirectory(prefix="doubtscope-")
        job = jobs.submit(Path(scratch.name), _train, data, recipe, path, replace, Path(scratch.name))
        runs.insert(0, Run(name, data, recipe, job, scratch))
        return runs[0]


def forget(run: Run) -> None:
    with jobs.lock:
        runs[:] = [each for each in runs if each is not run]


def _train(check: Callable[..., None], data: str, recipe: Recipe, path: Path, replace: bool, scratch: Path) -> str:
    history = []

    def report(model: object, figures: Figures) -> None:
        check()
        history.append(figures)
        with staged(scratch / HISTORY) as file:
            file.write_text(json.dumps(history))

    model = train(data, recipe, on_epoch=report)
    check()
    return save_trained(model, path, replace).stem
