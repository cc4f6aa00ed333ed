"""Dividing a user's images into those for training, for validation and for the test."""

from collections import Counter
from collections.abc import Set
from typing import NamedTuple

from ..data.containers.entries import TEST, TRAINING, VALIDATION
from ..data.labels import some
from ..data.own import OwnSet
from ..model import Lineage
from ..runtime.errors import DoubtscopeError
from .recipe import Recipe

MIN_OWN = 30
FEW = 5  # A class with fewer training images is named.
SOURCES = {  # By whether the data states images for validation, and for the test.
    (True, True): "as the data splits them",
    (True, False): "the last two being halves of the data's validation split",
    (False, True): "the validation images being taken from the data's training split",
    (False, False): "chosen at random",
}


class Division(NamedTuple):
    """Places in the data."""

    training: list[int]
    validation: list[int]
    test: list[int]
    lines: list[str]  # What the user is told of it.


def divide(data: OwnSet, recipe: Recipe, seen: Set[str] = frozenset()) -> Division:
    """Count each image once, and leave every class one to train on. An image with a hash in `seen` can only train."""
    stated, labels, hashes = _stated(data), data.labels.tolist(), [data.hashes[each] for each in data.pixels]
    firsts = {hashes[place][-1]: place for place in reversed([each for part in stated for each in part])}
    distinct = set(firsts.values())  # Of an image's copies, one in the training split comes first.
    known = {place for place in distinct if not seen.isdisjoint(hashes[place])}
    training, validation, test = ([place for place in part if place in distinct] for part in stated)
    if len(training) < MIN_OWN:
        raise DoubtscopeError(
            f"Training takes {MIN_OWN} images or more, and {data.title} has {len(training)} without copies."
        )
    training += [place for place in validation + test if place in known]
    validation, test = ([place for place in part if place not in known] for part in (validation, test))
    how = SOURCES[bool(validation), bool(test)]
    lasts = {labels[place]: place for place in [*training, *known]}  # Each class keeps one, if possible a known one.
    if lost := [data.classes[label] for label in sorted(set(labels) - set(lasts))]:
        raise DoubtscopeError(f"Every training image of {some(lost)} is a copy of an image of another class.")
    training, validation, test = _completed(training, validation, test, recipe, known | set(lasts.values()))
    if not (validation and test):
        why = "the start or the backbone has seen the others" if known else "each class needs one for training"
        raise DoubtscopeError(f"{data.title} leaves no images for validation and the test, as {why}. Add new images.")
    training = _first(training, labels, recipe.images or len(training))
    sizes = f"{len(training):,} images for training, {len(validation):,} for validation and {len(test):,} for the test"
    lines = [f"{sizes}, {how}."]
    if copies := len(data) - len(distinct):
        lines.append(f"Left out as copies of other images: {copies:,}.")
    if known:
        lines.append(
            f"The start or the backbone has seen {len(known):,} of the images, so those are only for training."
        )
    counts = Counter(labels[place] for place in training)
    if small := [data.classes[label] for label in sorted(counts) if counts[label] < FEW]:
        lines.append(f"These classes have fewer than {FEW} training images, so expect little of them: {some(small)}.")
    return Division(training, validation, test, lines)


def division_of(lineage: Lineage, data: OwnSet) -> Division | None:
    """The division that a model was trained by, if that was one of these very images.

    Earlier versions kept every copy and did not look at the classes, so a stored model may have such a division.
    """
    recipe, earlier = Recipe(**lineage.recipe), lineage.seen_hashes

    def fits(division: Division) -> bool:
        used = [data.hashes[data.pixels[place]] for place in division.training + division.validation]
        are_listed = len(used) <= len(earlier) and all(one in own for one, own in zip(earlier, used, strict=False))
        return are_listed and len(division.training) == lineage.images

    training, validation, test = _completed(*_stated(data), recipe, set())
    plain = Division(training[: recipe.images], validation, test, [])
    if fits(plain):
        return plain
    return division if fits(division := divide(data, recipe)) else None


def _stated(data: OwnSet) -> tuple[list[int], list[int], list[int]]:
    """The splits that the data states, each in random order."""
    parts: dict[str, list[int]] = {TRAINING: [], VALIDATION: [], TEST: []}
    for place in data.shuffled_order(0).tolist():
        parts[data.splits[data.pixels[place]] if data.splits else TRAINING].append(place)
    return parts[TRAINING], parts[VALIDATION], parts[TEST]


def _completed(
    training: list[int], validation: list[int], test: list[int], recipe: Recipe, staying: Set[int]
) -> tuple[list[int], list[int], list[int]]:
    """Take what is lacking from the training images that are not `staying`, a tenth each.

    With a validation split and no test split, half of it is the test, so that a study on it finds unseen images.
    """
    if not test and len(validation) > 1:
        validation, test = validation[: len(validation) // 2], validation[len(validation) // 2 :]
    free = [place for place in training if place not in staying]
    held = min(len(training) // 10, recipe.validation, len(free) // (1 if validation or test else 2))
    if not test:
        test, free = free[:held], free[held:]
    validation = validation or free[:held]
    taken = {*validation, *test}
    return [place for place in training if place not in taken], validation, test


def _first(places: list[int], labels: list[int], count: int) -> list[int]:
    """The first `count` places, except that every class's first is among them."""
    firsts = set({labels[place]: place for place in reversed(places)}.values())
    others = [place for place in places if place not in firsts]
    chosen = firsts.union(others[: max(count - len(firsts), 0)])
    return [place for place in places if place in chosen]
