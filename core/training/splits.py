"""Which images train, validate and test a model, and how its card records them."""

from collections.abc import Sequence, Set
from dataclasses import replace
from typing import Any, NamedTuple

import torch

from ..data.catalogue import OWN, is_present, sample_of
from ..data.containers.entries import TRAINING, by_reason
from ..data.containers.listings import list_images
from ..data.contents import resized_hashes
from ..data.datasets import Dataset, load_dataset
from ..data.framing import Framing
from ..data.labels import Match, classes_for_training, some
from ..data.own import OwnSet, Surveyed
from ..data.pixels import SIDE, Shape
from ..model import Lineage, Model
from ..runtime.errors import DoubtscopeError
from .hold_out import places_of, without_classes
from .own_split import MIN_OWN, Division, divide, division_of
from .recipe import Recipe
from .task import OnProgress, unreported

MAX_OWN = 60_000
READING = "Reading images"
LISTED = 10
SAMPLE_TEST, SAMPLE_VALIDATION = 300, 100


class Split(NamedTuple):
    training: Dataset
    validation: Dataset
    test: Dataset
    seen: list[int]  # Which images of an embedded sample studies must leave out.


def own_data(source: Any, shape: Shape | None = None, on_progress: OnProgress = unreported) -> OwnSet:
    """A user's labelled images in that shape or else at LeNet's size, from anything that `list_images` takes."""
    surveyed, match = surveyed_for_training(source)
    return prepared_for_training(surveyed, match, shape or surveyed.shape((SIDE, SIDE)), None, on_progress)


def surveyed_for_training(source: Any) -> tuple[Surveyed, Match]:
    """Check that the source has enough labelled images, and give their sizes and their own classes."""
    listing = list_images(source, for_training=True)
    title, labels = listing.title, listing.labels or []
    match = classes_for_training(labels, listing.stated) if labels else None
    if not match or len(set(match.indices.values())) < 2:
        raise DoubtscopeError(
            f"Training needs labels of two classes or more, and {title} has {1 if match else 'none'}."
        )
    if listing.splits:
        trained = {match.indices[label] for label, part in zip(labels, listing.splits, strict=True) if part == TRAINING}
        if untrained := [label for label, index in match.indices.items() if index not in trained]:
            raise DoubtscopeError(f"{title} has no images of {some(untrained)} in a training split.")
    _check_count(title, listing.splits.count(TRAINING) if listing.splits else len(labels))
    return Surveyed.of(listing), match


def prepared_for_training(
    surveyed: Surveyed,
    match: Match,
    shape: Shape,
    framing: Framing | None,
    on_progress: OnProgress,
    find_ink: bool = False,
) -> OwnSet:
    if shape[0] not in (1, 3):
        raise DoubtscopeError(f"Training takes grey or colour images, not {shape[0]} channels.")
    count = len(surveyed.shapes)
    on_progress(READING, 0, count)
    data = surveyed.prepare(
        *(OWN, shape, count),
        classes=match.classes,
        indices=match.indices,
        find_ink=find_ink or None,
        framing=framing,
        for_training=True,
        on_image=lambda done: on_progress(READING, done, count),
    )
    _check_count(data.title, data.splits.count(TRAINING) if data.splits else len(data))
    return data


def describe_data(data: OwnSet) -> list[str]:
    """Lines on what was read, and on what was not."""
    return [
        f"{data.title}: {len(data):,} images of {len(data.labels.unique()):,} classes.",
        *(f"  {line}" for line in data.notes),
        *(f"  Not used: {some(names, LISTED)}: {why}" for why, names in by_reason(data.skipped).items()),
    ]


def _check_count(title: str, count: int) -> None:
    if not MIN_OWN <= count <= MAX_OWN:
        raise DoubtscopeError(f"Training takes {MIN_OWN} to {MAX_OWN:,} images, and {title} has {count:,} to train on.")


def split_by(data: OwnSet, division: Division) -> Split:
    return Split(data.take(division.training), data.take(division.validation), data.take(division.test), [])


def split_of(start: Model, data: OwnSet) -> Split:
    """The split that a LeNet was trained by, which whatever trains it further must keep."""
    if not (division := division_of(start.card.lineage, data)):
        raise DoubtscopeError(f"{start.name} was trained on other images than {data.title} has.")
    return split_by(data, division)


def divide_after(sources: Sequence[Lineage], data: OwnSet, recipe: Recipe) -> Division:
    """Divide the data so that these networks have seen none of the held-out images.

    A network that was fitted on the same division is no hindrance: its validation images only validate again.
    """
    fresh = divide(data, recipe)

    def held_out_the_same(source: Lineage) -> bool:
        theirs = division_of(source, data) if source.data == OWN else None
        return bool(theirs and (theirs.validation, theirs.test) == (fresh.validation, fresh.test))

    others = [each for each in sources if not held_out_the_same(each)]
    return divide(data, recipe, set().union(*map(seen_hashes, others)))


def hashes_for_card(data: str | OwnSet, parts: Split, sources: Sequence[Lineage]) -> list[str]:
    """The hashes of the user's images that trained or validated the model or its `sources`.

    One for each of its own images comes first, so that a later fit can check the split by them.
    """
    images = [] if isinstance(data, str) else [data.hashes[position] for part in parts[:2] for position in part.pixels]
    first, earlier = [own[0] for own in images], (each.seen_hashes for each in sources)
    return first + sorted(set().union(*earlier, *images) - set(first))


def sets_for_card(sources: Sequence[Lineage]) -> list[dict[str, Any]]:
    """What tells which images of named sets these networks saw. Their hashes would take megabytes."""
    sets = [each for source in sources for each in source.named_sets]
    return [each for place, each in enumerate(sets) if each not in sets[:place]]


def in_order_of(start: Model, data: OwnSet) -> OwnSet:
    """The data with its classes numbered as the start numbers them."""
    used = {data.classes[label] for label in data.labels.tolist()}
    if not used <= set(start.classes):
        raise DoubtscopeError(f"{start.name} does not know the classes {some(sorted(used - set(start.classes)))}.")
    labels = [start.classes.index(data.classes[label]) for label in data.labels.tolist()]
    return replace(data, classes=start.classes, labels=torch.tensor(labels))


def split(data: str | OwnSet, recipe: Recipe, held_out: Sequence[str] = ()) -> Split:
    """Split the data. A full set's training and validation images exclude the embedded ones, which the app shows.

    A named set loses its `held_out` classes here, and no other image changes its part. The user's data lacks them.
    """
    if isinstance(data, OwnSet):
        return split_by(data, divide(data, recipe))
    sample = load_dataset(sample_of(data))
    if data == sample.name:
        source, order, count = sample, sample.shuffled_order(0).tolist()[SAMPLE_TEST:], SAMPLE_VALIDATION
    else:
        source, embedded = load_dataset(data, "train"), {image.tobytes() for image in sample.pixels}
        order = [at for at in source.shuffled_order(0).tolist() if source.pixels[at].tobytes() not in embedded]
        count = recipe.validation
    held = set(places_of(source, held_out))
    training, validation = ([at for at in part if at not in held] for part in (order[count:], order[:count]))
    training = training[: recipe.images]
    seen = sorted(training + validation) if source is sample else []
    parts = source.take(training), source.take(validation), load_dataset(data).without(seen)
    training_set, validation_set, test_set = (without_classes(part, held_out) for part in parts)
    return Split(training_set, validation_set, test_set, seen)


def seen_hashes(lineage: Lineage, but: Sequence[str] = ()) -> set[str]:
    """Hashes of the images that any of a model's networks saw, as far as its card and this machine's sets tell.

    The named sets in `but` are passed over.
    """
    hashes = set(lineage.seen_hashes)
    for each in (each for each in lineage.named_sets if each["data"] not in but and is_present(each["data"])):
        recipe = Recipe(images=each["images"], validation=each["validation"])
        for part in split(each["data"], recipe, each.get("held_out", ()))[:2]:
            hashes.update(_hashes_of(part))
    return hashes


def places_among(data: Dataset, seen: Set[str]) -> list[int]:
    """Which images of a named set have one of these hashes."""
    return [place for place, each in enumerate(_hashes_of(data)) if each in seen] if seen else []


def _hashes_of(data: Dataset) -> list[str]:
    return [each for first in range(0, len(data), 1000) for each in resized_hashes(data.pixels[first : first + 1000])]
