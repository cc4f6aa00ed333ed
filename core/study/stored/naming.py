"""Which stored outputs belong to which method, and to which of its sets."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...data.labels import some
from ...runtime.errors import DoubtscopeError

UNNAMED = "model"

Sets = dict[str, Any]  # The source of each set's probabilities, by the set's name.


def methods_in(probs: Any) -> dict[str, Any]:
    """Each method's source by its name. A lone file is named after itself."""
    if isinstance(probs, Mapping):
        return {str(name): source for name, source in probs.items()}
    return {Path(probs).stem if isinstance(probs, str | Path) else UNNAMED: probs}


def sets_in(given: Any, kind: str, methods: list[str]) -> dict[str, Sets]:
    """Each method's sets of one `kind`. Only where there is one method may `given` leave its name out."""
    if given is None:
        return {}
    if not (isinstance(given, Mapping) and {*map(str, given)} <= {*methods}):
        if len(methods) > 1:
            raise DoubtscopeError(
                f"With several methods, the {kind} outputs must be given by method, for any of {some(methods)}."
            )
        given = {methods[0]: given}
    return {str(method): _named(sets, kind) for method, sets in given.items() if sets is not None}


def _named(sets: Any, kind: str) -> Sets:
    if isinstance(sets, Mapping):
        return {str(name): source for name, source in sets.items()}
    if isinstance(sets, list | tuple) and all(isinstance(each, str | Path) for each in sets):
        return {f"{kind} {number}": source for number, source in enumerate(sets, start=1)}
    return {kind: sets}
