"""What `file.py:name` names. Only a command line or a program can name code to run, never a page or a stored file."""

import inspect
import re
import runpy
import sys
from pathlib import Path
from typing import Any

from .errors import DoubtscopeError, running_users_code

_CODE = re.compile(r"(.+\.py)(?::(.*))?")


def names_code(name: object) -> bool:
    return isinstance(name, str | Path) and bool(_CODE.fullmatch(str(name)))


def parts_of(name: str | Path) -> tuple[Path, str]:
    """The file and the name in `file.py:name`."""
    found: Any = _CODE.fullmatch(str(name))
    return Path(found[1]).expanduser(), found[2] or "build"


def found_in(path: Path, name: str) -> Any:
    """Run the file, and give what it calls `name`. A function that needs no argument is called, as it builds that."""
    from .seeds import seeded  # The command line asks `names_code` before it needs torch.

    if not path.is_file():
        raise DoubtscopeError(f"{path} does not exist.")
    if (folder := str(path.resolve().parent)) not in sys.path:  # As when Python runs it, so that it finds its siblings.
        sys.path.append(folder)
    with running_users_code(f"{path}:{name} failed."), seeded(0, "building"):
        found: Any = runpy.run_path(str(path)).get(name)
        if not (callable(found) or hasattr(found, "predict")):
            raise DoubtscopeError(f"{path} has no function named {name!r}.")
        return found() if _builds(found) else found


def _builds(found: Any) -> bool:
    """Whether it can be called with nothing. An object that passes `*args` on, as a module does, only seems so."""
    try:
        (signature := inspect.signature(found)).bind()
    except (TypeError, ValueError):
        return False
    passes_on = any(each.kind == each.VAR_POSITIONAL for each in signature.parameters.values())
    return inspect.isroutine(found) or inspect.isclass(found) or not passes_on
