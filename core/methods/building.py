"""The network that `file.py:function` builds. Only a command line or a program can name code to run, never a page."""

import re
import runpy
import sys
from pathlib import Path
from typing import Any

import torch

from ..backbones.module.draws import seeded
from ..backbones.module.network import Network
from ..backbones.module.wrapping import Size, wrap
from ..model import Adaptable
from ..runtime.errors import DoubtscopeError, running_users_code

_CODE = re.compile(r"(.+\.py)(?::(.*))?")


def names_code(name: object) -> bool:
    return isinstance(name, str | Path) and bool(_CODE.fullmatch(str(name)))


def built_by(name: str, device: str | torch.device, size: Size | None = None, method: str | None = None) -> Network:
    found: Any = _CODE.fullmatch(name)
    path, function = Path(found[1]).expanduser(), found[2] or "build"
    built, name = _build(path, function), path.stem if function == "build" else f"{path.stem}.{function}"
    if isinstance(built, Adaptable):  # It is what `wrap` gave, and the command's options come before its own.
        stated: Any = built
        size, method = size or stated.size, method or stated.method
        return wrap(stated.modules, size, stated.preprocess, stated.names, method=method, device=device, name=name)
    return wrap(built, size, method=method, device=device, name=name)


def users_network(source: Any, device: str | torch.device) -> Network:
    """A user's network, from `file.py:function`, from a module or from what `wrap` gave."""
    if names_code(source):
        return built_by(str(source), device)
    if isinstance(source, str | Path):
        raise DoubtscopeError(f"Expected a network of your own, given as file.py:function, not {str(source)!r}.")
    return source if isinstance(source, Adaptable) else wrap(source, device=device)  # type: ignore[return-value]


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
