"""A guard's file: a JSON object whose key "guard" holds it. A study's threshold.json has other keys beside that one."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...runtime.errors import DoubtscopeError
from ...runtime.folders import staged
from ...runtime.outputs import check_output

FORMAT_VERSION = 1
MAX_BYTES = 2**24
COMMAND = "Run `doubtscope guard --model MODEL --data FOLDER` with labelled images that the model never saw."
EARLIER = "An earlier Doubtscope made the study, and set no guard."


def entries(guard: dict[str, Any]) -> dict[str, Any]:
    """What makes a JSON object a guard's file."""
    body = {"format_version": FORMAT_VERSION, **guard}
    return {"guard": body | {"checksum": _checksum(body)}}


def lacking(reason: str) -> dict[str, Any]:
    """What a study's file says in place of a guard."""
    return {"guard": None, "why_no_guard": reason}


def _checksum(body: dict[str, Any]) -> str:
    """One changed digit would break the promise unseen. Spacing, the keys' order and 1 for 1.0 do not count."""
    plain = json.loads(json.dumps(body), parse_int=float)
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:16]


def guard_text(guard: dict[str, Any]) -> str:
    return json.dumps(entries(guard), indent=1, allow_nan=False) + "\n"


def check_replaceable(path: Path, force: bool) -> None:
    """Refuse to write over anything but a guard. A study's threshold.json holds more than that."""
    check_output(path, force=True)
    if path.exists() and not force and not _holds_only_a_guard(path):
        raise DoubtscopeError(f"{path} exists, and is not a guard's file. Choose another name, or give force=True.")


def _holds_only_a_guard(path: Path) -> bool:
    with suppress(ValueError, TypeError, RecursionError):
        document = _document(path)
        return list(document) == ["guard"] and "checksum" in document["guard"]
    return False


def _document(path: Path) -> Any:
    with path.open("rb") as file:
        return json.loads(file.read(MAX_BYTES))


def write_guard(guard: dict[str, Any], path: Path, force: bool) -> Path:
    check_replaceable(path, force)
    with staged(path) as scratch:
        scratch.write_text(guard_text(guard), encoding="utf-8")
    return path


def read_guard(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise DoubtscopeError(f"{path} is no file. Give a guard's file, or a study's threshold.json.")
    damaged = DoubtscopeError(f"{path.name} is damaged or was edited, or it is not a guard's file. {COMMAND}")
    try:
        document = _document(path)
        if not document.get("guard") and "refuse_above" in document:
            raise DoubtscopeError(f"{path.name} promises nothing. {document.get('why_no_guard', EARLIER)} {COMMAND}")
        body = document["guard"]
        if body["format_version"] > FORMAT_VERSION:
            raise DoubtscopeError(f"{path.name} was written by a newer Doubtscope. Upgrade to open it.")
        if body.pop("checksum") != _checksum(body):
            raise damaged
    except DoubtscopeError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise damaged from error
    return body
