"""Opening the model that a command names. Only a command line or a program can name code to run, never a page."""

import re
import runpy
import sys
from pathlib import Path
from typing import Any

from ..backbones.module.draws import seeded
from ..backbones.module.wrapping import Size, wrap
from ..model import Adaptable, Model
from ..runtime.errors import DoubtscopeError, running_users_code
from .model_files import load_model


def open_model(name: str, device: str = "auto", size: Size | None = None, method: str | None = None) -> Model:
    """A model by name or path, or the network that `file.py:function` builds."""
    if not (found := re.fullmatch(r"(.+\.py)(?::(.*))?", name)):
        if size or method:
            raise DoubtscopeError("--size and --method are for a network of your own, given as file.py:function.")
        return load_model(name, device)
    path, function = Path(found[1]).expanduser(), found[2] or "build"
    built, name = _build(path, function), path.stem if function == "build" else f"{path.stem}.{function}"
    if isinstance(built, Adaptable):  # It is what `wrap` gave, and the command's options come before its own.
        stated: Any = built
        size, method = size or stated.size, method or stated.method
        return wrap(stated.modules, size, stated.preprocess, stated.names, method=method, device=device, name=name)
    return wrap(built, size, method=method, device=device, name=name)


def _build(path: Path, function: str) -> Any:
    if not path.is_file():
        raise DoubtscopeError(f"{path} does not exist.")
    if (folder := str(path.resolve().parent)) not in sys.path:  # As when Python runs it, so that it finds its siblings.
        sys.path.append(folder)
    with running_users_code(f"{path}:{function} failed."), seeded(0, "building"):
        names = runpy.run_path(str(path))
        if not callable(names.get(function)):
            raise DoubtscopeError(f"{path} has no function named {function!r}.")
        return names[function]()
