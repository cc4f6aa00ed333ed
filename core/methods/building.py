"""What `file.py:name` names. Only a command line or a program can name code to run, never a page."""

import inspect
import re
import runpy
import sys
from pathlib import Path
from typing import Any

import torch
from torch import nn

from ..backbones.backbone import HasBackbone
from ..backbones.module.network import Network
from ..backbones.module.wrapping import Size, wrap
from ..model import Adaptable, Model, is_model
from ..runtime.errors import DoubtscopeError, running_users_code
from ..runtime.seeds import seeded

_CODE = re.compile(r"(.+\.py)(?::(.*))?")


def names_code(name: object) -> bool:
    return isinstance(name, str | Path) and bool(_CODE.fullmatch(str(name)))


def built_by(name: str, device: str | torch.device, size: Size | None = None, method: str | None = None) -> Model:
    """A model of the network or the function that `file.py:name` is or builds."""
    path, function = parts_of(name)
    built, name = found_in(path, function), path.stem if function == "build" else f"{path.stem}.{function}"
    if isinstance(built, Adaptable):  # It is what `wrap` gave, and the command's options come before its own.
        stated: Any = built
        inner = stated.modules if isinstance(built, HasBackbone) else stated.function
        size, method = size or stated.size, method or getattr(stated, "method", None)
        return wrap(inner, size, stated.preprocess, stated.names, method=method, device=device, name=name)
    return (
        built
        if is_model(built) and not (size or method)
        else wrap(built, size, method=method, device=device, name=name)
    )


def users_network(source: Any, device: str | torch.device) -> Network:
    """A user's network, from `file.py:function`, from a module or from what `wrap` gave."""
    if names_code(source):
        source = built_by(str(source), device)
    if isinstance(source, str | Path):
        raise DoubtscopeError(f"Expected a network of your own, given as file.py:function, not {str(source)!r}.")
    network: Any = source if isinstance(source, Adaptable) else wrap(source, device=device)
    if not isinstance(network, HasBackbone):
        raise DoubtscopeError(f"{network.name} is a function, which has no features to fit on. Give a torch module.")
    return network  # type: ignore[return-value]


def parts_of(name: str) -> tuple[Path, str]:
    """The file and the name in `file.py:name`."""
    found: Any = _CODE.fullmatch(name)
    return Path(found[1]).expanduser(), found[2] or "build"


def found_in(path: Path, name: str) -> Any:
    """Run the file, and give what it calls `name`. A function that needs no argument is called, as it builds that."""
    if not path.is_file():
        raise DoubtscopeError(f"{path} does not exist.")
    if (folder := str(path.resolve().parent)) not in sys.path:  # As when Python runs it, so that it finds its siblings.
        sys.path.append(folder)
    with running_users_code(f"{path}:{name} failed."), seeded(0, "building"):
        found = runpy.run_path(str(path)).get(name)
        if not (callable(found) or is_model(found)):
            raise DoubtscopeError(f"{path} has no function named {name!r}.")
        return found() if _builds(found) else found


def _builds(found: Any) -> bool:
    """Whether it can be called with nothing. An object that passes `*args` on, as a Keras model does, only seems so."""
    if isinstance(found, nn.Module) or not callable(found):
        return False
    try:
        (signature := inspect.signature(found)).bind()
    except (TypeError, ValueError):
        return False
    passes_on = any(each.kind == each.VAR_POSITIONAL for each in signature.parameters.values())
    return inspect.isroutine(found) or inspect.isclass(found) or not passes_on
