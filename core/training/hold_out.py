"""Holding classes out. A model that never trained on a class has that class's images as a near foreign set."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import torch

from ..data.catalogue import CATALOGUE
from ..data.containers.entries import Listing
from ..data.datasets import Dataset
from ..data.labels import classes_for_training, label_key, match_labels, some, whole_numbers
from ..model import Card, Lineage, is_model, lineage_of
from ..runtime.errors import DoubtscopeError

HELD_OUT = " (held out)"  # The end of such a class's title.
LISTED = 20  # A message names so many of the data's classes.

HoldOut = str | int | Sequence[str | int] | None  # What a caller may give: a class's name, or several.


class Parted(NamedTuple):
    kept: Listing  # Its classes are numbered without gaps, as the outputs of a model that was trained on it are.
    others: list[str]  # The names of those classes.
    held: dict[str, Listing]  # Each held-out class's images from every split, without labels, by the class's name.


def names_of(hold_out: HoldOut) -> list[str]:
    return [] if hold_out is None else [*map(str, [hold_out] if isinstance(hold_out, str | int) else hold_out)]


def among(names: Iterable[str], classes: Iterable[str]) -> list[str]:
    """Those of the `classes` that one of the `names` stands for, in any spelling."""
    keys = set(map(label_key, names))
    return [each for each in classes if label_key(each) in keys]


def held_out_after(start: Any, names: Sequence[str] = ()) -> list[str]:
    """These classes, and those that a start was trained without, as what builds on it has no output for them either."""
    return list(dict.fromkeys([*names, *(lineage_of(start).held_out if is_model(start) else ())]))


def chosen_classes(title: str, classes: Sequence[str], asked: Sequence[str], recorded: Sequence[str] = ()) -> list[str]:
    """The classes to hold out. The data must have those that are `asked` for, but not those `recorded` on a card."""
    if unknown := [name for name in asked if not among([name], classes)]:
        known = f"Its classes are {some(classes, LISTED)}." if classes else "It has no labels."
        raise DoubtscopeError(f"{title} has no class {some(unknown)} to hold out. {known}")
    held = among([*asked, *recorded], classes)
    if held and (left := len(classes) - len(held)) < (2 if asked else 1):
        raise DoubtscopeError(
            f"Holding out {some(held)} leaves {'one class' if left else 'no class'} of {title}, and two are needed."
        )
    return held


def parted(listing: Listing, asked: Sequence[str], recorded: Sequence[str] = ()) -> Parted:
    """Take classes out of a listing. `asked` and `recorded` are as for `chosen_classes`."""
    whole = listing.whole or listing
    labels = [label for label in whole.labels or () if label]
    match = classes_for_training(labels, whole.stated) if labels and (asked or recorded) else None
    class_of = {label: match.classes[index] for label, index in match.indices.items()} if match else {}
    present = set(class_of.values())
    classes = match.classes if match else ()
    names = chosen_classes(whole.title, [each for each in classes if each in present], asked, recorded)
    others = [each for each in classes if each not in names]
    if not names:
        return Parted(listing, others, {})

    def images_of(name: str) -> Listing:
        part = whole.only([place for place, label in enumerate(whole.labels or ()) if class_of.get(label) == name])
        title = (f"class {name}" if name.isdecimal() else name) + HELD_OUT
        return replace(part, title=title, labels=None, skipped=[], notes=(), whole=whole)

    kept = listing.only([place for place, label in enumerate(listing.labels or ()) if class_of.get(label) not in names])
    if whole.stated or whole_numbers(classes):  # The classes after a held-out one move up.
        spelt = [class_of.get(label, label) for label in kept.labels or ()]
        kept = replace(kept, labels=spelt, stated={name: index for index, name in enumerate(others)})
    return Parted(kept, others, {name: images_of(name) for name in names})


def places_of(data: Dataset, names: Sequence[str]) -> list[int]:
    """Which of a set's images are of these classes."""
    indices = torch.tensor([index for index, name in enumerate(data.classes) if name in names], dtype=torch.long)
    return torch.isin(data.labels, indices).nonzero()[:, 0].tolist()


def without_classes(data: Dataset, names: Sequence[str]) -> Dataset:
    """A set without these classes. The others are numbered afresh."""
    if not names:
        return data
    kept, stays = data.without(places_of(data, names)), torch.tensor([each not in names for each in data.classes])
    classes = tuple(each for each in data.classes if each not in names)
    return replace(kept, classes=classes, labels=(stays.cumsum(0) - 1)[kept.labels])


def names_class(card: Card, label: str) -> bool:
    """Whether the label is the name of one of a model's classes, and not just a possible index."""
    with suppress(DoubtscopeError):
        return match_labels([label], card.classes, card.has_names, other_names=card.other_names).how == "by name"
    return False


def check_no_output(who: str, card: Card, held: Sequence[str], others: Sequence[str]) -> None:
    """Stop if a model answers with a held-out class. Where names do not tell, its outputs must be just the `others`."""
    advice = "A class can be held out only for a network that was trained without it."
    if known := [name for name in held if names_class(card, name)]:
        raise DoubtscopeError(f"{who} has an output for {some(known)}. {advice}")
    if held and len(card.classes) != len(others) and not any(names_class(card, name) for name in others):
        raise DoubtscopeError(
            f"{who} has {len(card.classes):,} outputs, and the data has {len(others):,} classes besides {some(held)}, "
            f"so the outputs are not just those classes. {advice}"
        )


def check_not_trained(who: str, lineage: Lineage, held: Sequence[str], classes: Sequence[str] = ()) -> None:
    """Stop if a card shows that a network trained on a held-out class: on one of its `classes`, or of a named set's."""
    sets: list[Any] = lineage.named_sets
    taught = [name for each in sets for name in CATALOGUE[each["data"]].classes if name not in each.get("held_out", ())]
    if trained := among([*taught, *(classes if lineage.images else ())], held):
        raise DoubtscopeError(f"{who}'s card shows that it was trained on {some(trained)}, so that cannot be held out.")
