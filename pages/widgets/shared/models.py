"""The models that a visitor may use. A visitor only ever picks a name from this list, never a path."""

import shlex
from functools import lru_cache
from pathlib import Path

from core.methods.model_files import list_models, load_model
from core.model import Model
from core.runtime.errors import check_choice
from core.runtime.folders import SHIPPED_MODELS

from .classroom import is_classroom
from .given_setup import given_model
from .launch import LAUNCH
from .worker import compute


def model_files() -> dict[str, Path]:
    """Return the model files by name. A classroom sees the shipped ones, and those that `--show` named."""
    files = list_models()
    if not is_classroom():
        return files
    return {name: path for name, path in files.items() if path.parent == SHIPPED_MODELS or name in LAUNCH.show}


def model_names() -> list[str]:
    return list(dict.fromkeys([*([model.name] if (model := given_model()) else []), *model_files()]))


def model_named(name: str) -> Model:
    if (model := given_model()) and name == model.name:
        return model
    files = model_files()
    check_choice("model", name, files)
    return _model(files[name], files[name].stat().st_mtime_ns)


def command_with_data(model: Model) -> str:
    """Return the command that starts the app with this model and its images. A classroom is not shown a path."""
    name = LAUNCH.model if LAUNCH.model and model is given_model() and not is_classroom() else model.name
    return f"doubtscope app --model {shlex.quote(name)} --data FOLDER"


@lru_cache(maxsize=64)
def _model(path: Path, modified: int) -> Model:
    """Load a model once for all visitors. `modified` is in the cache's key, so that a changed file is read again."""
    return compute(load_model, path, LAUNCH.device)
