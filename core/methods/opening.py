"""Running the user's own file, which only a command line or a program can name."""

import re
import runpy
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..backbones.module.draws import seeded
from ..backbones.module.network import Network, Size, one_line, parse_size, wrap
from ..model import AnyModel
from ..runtime.errors import DoubtscopeError, is_out_of_memory
from .model_files import load_model


def open_model(name: str, device: str = "auto", size: Size | str | None = None, method: str | None = None) -> AnyModel:
    """A model by name or path, or the network that `file.py:function` builds."""
    if not (found := re.fullmatch(r"(.+\.py)(?::(.*))?", name)):
        if size or method:
            raise DoubtscopeError("--size and --method are for a network of your own, given as file.py:function.")
        return load_model(name, device)
    path, function = Path(found[1]).expanduser(), found[2] or "build"
    built = _build(path, function)
    # By name: an installed `doubtscope.core` and a checkout's `core` can be two imports of this package.
    stated: Any = built if type(built).__name__ == Network.__name__ and hasattr(built, "preprocess") else None
    if stated:
        built, size, method = stated.modules, size or stated.size, method or stated.method
    preprocess, names = (stated.preprocess, stated.names) if stated else (None, None)
    network = wrap(
        built,
        None,
        preprocess,
        names,
        method=method,
        device=device,
        name=path.stem + f".{function}" * (function != "build"),
    )
    return replace(network, size=parse_size(size))


def _build(path: Path, function: str) -> Any:
    if not path.is_file():
        raise DoubtscopeError(f"{path} does not exist.")
    if (folder := str(path.resolve().parent)) not in sys.path:  # As when Python runs it, so that it finds its siblings.
        sys.path.append(folder)
    try:
        with seeded(0, "building"):
            names = runpy.run_path(str(path))
            if not callable(names.get(function)):
                raise DoubtscopeError(f"{path} has no function named {function!r}.")
            return names[function]()
    except DoubtscopeError:
        raise
    except (Exception, SystemExit) as error:
        if is_out_of_memory(error):
            raise
        raise DoubtscopeError(f"{path}:{function} failed. {one_line(error)}") from error
