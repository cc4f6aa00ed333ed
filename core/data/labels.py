"""Matching a data set's labels to a model's classes. A wrong guess would give a plausible report, so none is made."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..errors import DoubtscopeError


class Match(NamedTuple):
    indices: dict[str, int]  # Of each label's class.
    how: str
    classes: tuple[str, ...]  # The model's own names, or the labels where it had none.
    rival: dict[str, int] | None = None  # Another order that the labels allow.


def match_labels(labels: Sequence[str], classes: tuple[str, ...], named: bool) -> Match:
    found = sorted(set(labels))
    by_name = {label: _classes_named(label, classes) for label in found} if named else {}
    if named and all(by_name.values()):
        if twice := next((label for label in found if len(by_name[label]) > 1), None):
            raise DoubtscopeError(f"The label {twice!r} is the name of several classes. Give them distinct names.")
        return Match({label: indices[0] for label, indices in by_name.items()}, "by name", classes)
    numbers = {label: int(whole[1]) for label in found if (whole := re.fullmatch(r"([0-9]{1,9})(?:[.,]0+)?", label))}
    # Where a model's names are numbers, a label that is none of them is a mistake and not an index.
    numbered = named and any(name.isdecimal() and name != str(index) for index, name in enumerate(classes))
    if len(numbers) == len(found) and max(numbers.values()) < len(classes) and not numbered:
        in_order = {label: index for index, label in enumerate(found)}
        return Match(
            numbers, "as class indices", classes, in_order if len(found) == len(classes) and not named else None
        )
    if named:
        unknown = [label for label in found if not by_name[label]]
        raise DoubtscopeError(f"The model has no class named {_some(unknown)}. Its classes are {_some(classes)}.")
    if len(found) == len(classes):
        return Match(
            {label: index for index, label in enumerate(found)}, "in sorted order, as torchvision does", tuple(found)
        )
    raise DoubtscopeError(
        f"The model has {len(classes):,} classes without names, and the data has {len(found):,} labels that are not "
        f"their indices: {_some(found)}. Name the classes with wrap(module, classes=…)."
    )


def _classes_named(label: str, classes: Sequence[str]) -> list[int]:
    """Exactly, or else whatever the case, and with an underscore for a space."""
    for spell in (str, lambda name: name.casefold().replace("_", " ").strip()):
        if indices := [index for index, name in enumerate(classes) if spell(name) == spell(label)]:
            return indices
    return []


def _some(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:5])) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")
