"""The stored results of the checks that docs/checks.md describes. Each model or method has a file of its own."""

import json
from pathlib import Path
from typing import Any

from ..runtime.folders import ASSETS, staged

CHECKS = ASSETS / "checks"
PEOPLE, MORE_DATA, TRIAGE = "people", "more-data", "triage"  # The first has a file a model, the others one a method.


def check_file(check: str, name: str) -> Path:
    return CHECKS / check / f"{name}.json"


def stored_checks(check: str) -> dict[str, Any]:
    """A check's results, by the name of the model or the method."""
    return {path.stem: json.loads(path.read_bytes()) for path in sorted((CHECKS / check).glob("*.json"))}


def store_check(check: str, name: str, result: dict[str, Any]) -> None:
    with staged(check_file(check, name)) as scratch:
        scratch.write_text(json.dumps(result, allow_nan=False) + "\n", newline="\n")
