"""Training in the background. Nothing enters the user's folder until a model is whole."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from core.data.datasets import load_dataset
from core.methods.fitting import train
from core.methods.model_files import own_model_path, save_trained
from core.runtime import jobs
from core.runtime.errors import DoubtscopeError
from core.runtime.folders import SHIPPED_MODELS, check_writable, staged
from core.training.recipe import Recipe
from core.training.task import Figures

HISTORY = "history.json"

runs: list["Run"] = []  # The newest first.


@dataclass(frozen=True, eq=False)
class Run:
    name: str
    data: str
    recipe: Recipe
    job: jobs.Job
    scratch: TemporaryDirectory[str]
    _history: list[Figures] = field(default_factory=list)

    def history(self) -> list[Figures]:
        """The figures of each epoch so far. While the file is missing or being replaced, they are those last read."""
        with suppress(OSError):
            self._history[:] = json.loads((Path(self.scratch.name) / HISTORY).read_bytes())
        return list(self._history)

    @property
    def model(self) -> str | None:
        """The finished model's name. It differs from the run's if something else took that meanwhile."""
        return self.job.result


def is_taken(name: str) -> bool:
    return own_model_path(name).exists() or any(run.name == name and run.job.is_active for run in runs)


def start(name: str, data: str, recipe: Recipe, *, replace: bool = False, device: str = "auto") -> Run:
    path = own_model_path(name)
    load_dataset(data)  # A missing set is refused now, not in the queue.
    check_writable(path.parent)
    with jobs.lock:
        if (SHIPPED_MODELS / path.name).exists():
            raise DoubtscopeError(f"{name} is a shipped model. Choose another name.")
        if is_taken(name) and not replace:
            raise DoubtscopeError(f"You already have a model named {name}. Choose another name, or replace it.")
        scratch = TemporaryDirectory(prefix="doubtscope-", ignore_cleanup_errors=True)
        job = jobs.submit(Path(scratch.name), _train, data, recipe, path, replace, Path(scratch.name), device)
        runs.insert(0, Run(name, data, recipe, job, scratch))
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
) -> str:
    history = []

    def report(model: object, figures: Figures) -> None:
        check()
        history.append(figures)
        # The file only shows progress, and the next epoch writes it whole again.
        with suppress(OSError), staged(scratch / HISTORY) as file:
            file.write_text(json.dumps(history))

    model = train(data, recipe, device, on_epoch=report)
    check()
    return save_trained(model, path, replace).stem
