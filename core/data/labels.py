"""Turning a data set's labels into classes. What is guessed here, `rivals` checks against the model's answers."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from ..runtime.errors import DoubtscopeError


class Match(NamedTuple):
    indices: dict[str, int]  # For each label, the index of its class.
    how: str  # Words that complete "The labels were matched …".
    classes: tuple[str, ...]  # The model's own names, or the data's where it had none.


def whole_number(label: str) -> int | None:
    """The whole number that a label stands for, if any. Spreadsheets and NumPy write 3 as 3.0, 3,00 or 3.0e+00."""
    if not re.fullmatch(r"[0-9]{1,9}([.,]0+)?|[0-9]([.,][0-9]+)?[eE]\+0[0-8]", label):
        return None
    number = float(label.replace(",", "."))
    return int(number) if number.is_integer() else None


def whole_numbers(labels: Collection[str]) -> dict[str, int]:
    """Each label's whole number. The result is empty unless all the labels are whole numbers."""
    numbers = {label: number for label in labels if (number := whole_number(label)) is not None}
    return numbers if numbers.keys() == set(labels) else {}


def label_key(label: str) -> str:
    """What all spellings of a label share. A single letter keeps its case, as handwritten a and A are two classes."""
    if (number := whole_number(label)) is not None:
        return str(number)
    return label if len(label) == 1 else _folded(label)


def _folded(label: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", label).casefold().replace("_", " ").split())


def usual_spellings(labels: Iterable[str]) -> dict[str, str]:
    """For each label, the name of its class: the most frequent of its spellings, and 3 for 3.0."""
    counts, names = Counter(labels), dict[str, str]()
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        key = label_key(label)
        names.setdefault(key, label if label.isdecimal() or whole_number(label) is None else key)
    return {label: names[label_key(label)] for label in sorted(counts)}


def classes_for_training(labels: Sequence[str], stated: Mapping[str, int]) -> Match:
    """The classes in the order that the data states, or else by their numbers, or else sorted as torchvision does."""
    names = usual_spellings(labels)
    if stated and stated.keys() >= names.keys():
        names, numbers, how = {label: label for label in names}, dict(stated), "as the data numbers them"
    elif numbers := whole_numbers(names.values()):
        how = "by their numbers"
    else:
        numbers, how = {name: index for index, name in enumerate(sorted(set(names.values())))}, "in sorted order"
    named = {number: name for name, number in numbers.items()}
    # Numbers from 0 with a few gaps are indices, and a class without images keeps its place.
    are_indices = min(named) == 0 and max(named) < 2 * len(named)
    classes = tuple(
        named.get(number, str(number)) for number in (range(max(named) + 1) if are_indices else sorted(named))
    )
    places = {name: index for index, name in enumerate(classes)}
    return Match({label: places[name] for label, name in names.items()}, how, classes)


def match_labels(
    labels: Sequence[str],
    classes: tuple[str, ...],
    named: bool,
    stated: Mapping[str, int] | None = None,
    in_folders: bool = False,
    other_names: Sequence[Sequence[str]] = (),
) -> Match:
    """Match by the model's names, or else by the indices that the data states, or else by the labels' own order."""
    found = sorted(set(labels))
    by_name = _classes_named(found, classes, other_names) if named else {}
    if named and all(len(indices) == 1 for indices in by_name.values()):
        return Match({label: indices[0] for label, indices in by_name.items()}, "by name", classes)
    if stated and stated.keys() >= set(found) and (match := _by_stated_index(found, stated, classes, by_name)):
        return match
    if twice := next((label for label, indices in by_name.items() if len(indices) > 1), None):
        meant = [classes[index] for index in by_name[twice]]
        advice = f"Call it one of {some(meant)}." if other_names else "Give them distinct names."
        raise DoubtscopeError(f"The label {twice!r} is the name of several classes. {advice}")
    numbers = whole_numbers(found)
    # Where a model's names are numbers, a label that is none of them is a mistake and not an index.
    numbered = [name == str(index) for index, name in enumerate(classes) if named and name.isdecimal()]
    if numbers and max(numbers.values()) < len(classes) and all(numbered):
        return Match(numbers, "as class indices", classes)
    names = usual_spellings(labels)
    in_order = sorted(set(names.values()))
    if not named and len(in_order) == len(classes):
        how = "in sorted order, as torchvision does"
        if numbers and not in_folders:
            in_order, how = sorted(in_order, key=int), "in the order of their numbers"
        return Match({label: in_order.index(names[label]) for label in found}, how, tuple(in_order))
    from_one = bool(numbers) and min(numbers.values()) >= 1 and max(numbers.values()) == len(classes)
    if from_one and not numbered:
        return Match({label: number - 1 for label, number in numbers.items()}, "as indices counted from 1", classes)
    if named:
        unknown = [label for label in found if not by_name[label]]
        hint = " The labels seem to be counted from 1." if from_one else ""
        raise DoubtscopeError(f"The model has no class named {some(unknown)}. Its classes are {some(classes)}.{hint}")
    raise DoubtscopeError(
        f"The model has {len(classes):,} classes without names, and the data has {len(in_order):,} labels that are not "
        f"their indices: {some(in_order)}. Check the number of classes, or list their names as the `classes` of wrap "
        "or of write-images."
    )


def _by_stated_index(
    found: list[str], stated: Mapping[str, int], classes: tuple[str, ...], by_name: dict[str, list[int]]
) -> Match | None:
    """The match that the data's indices give, unless they do not fit the model or its names speak against them."""
    if len(stated) != len(classes) and whole_numbers(stated):
        return None  # Folders for some of the classes, named by their indices, which torchvision numbers afresh.
    first = 1 if min(stated.values()) >= 1 and max(stated.values()) == len(classes) else 0
    indices = {name: index - first for name, index in stated.items()}
    if max(indices[label] for label in found) >= len(classes):
        return None
    how = "by the indices that the data gives them" + (", counted from 1" if first else "")
    if not by_name:
        names = {index: name for name, index in indices.items()}
        classes = tuple(names.get(index, name) for index, name in enumerate(classes))
    elif len(stated) != len(classes) or any(own and indices[label] not in own for label, own in by_name.items()):
        return None
    return Match({label: indices[label] for label in found}, how, classes)


def _classes_named(
    labels: Sequence[str], classes: Sequence[str], other_names: Sequence[Sequence[str]]
) -> dict[str, list[int]]:
    """For each label, the classes that have exactly its name, or else another spelling of it.

    In each spelling, the classes' own names come before their other names.
    """
    found: dict[str, list[int]] = {label: [] for label in labels}
    spellings: list[Callable[[str], str]] = [str, label_key, _folded]
    for spell, all_names in product(spellings, ([[name] for name in classes], other_names)):
        indices = defaultdict(list)
        for index, names in enumerate(all_names):
            for spelt in set(map(spell, names)):
                indices[spelt].append(index)
        found = {label: earlier or indices[spell(label)] for label, earlier in found.items()}
    return found


def some(names: Sequence[str], most: int = 5) -> str:
    """The first few names and a count of the others, for a message."""
    return ", ".join(map(repr, names[:most])) + (f" and {len(names) - most:,} more" if len(names) > most else "")
