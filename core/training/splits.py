"""Which images train, validate and test a model, and how its card records them."""

from dataclasses import replace
from typing import Any, NamedTuple

import torch

from ..data.catalogue import OWN, is_present, sample_of
from ..data.containers.entries import TEST, TRAINING, VALIDATION, by_reason
from ..data.containers.listings import list_images
from ..data.contents import resized_hashes
from ..data.datasets import Dataset, load_dataset
from ..data.framing import Framing
from ..data.labels import Match, classes_for_training, some
from ..data.own import OwnSet, Surveyed
from ..data.pixels import SIDE, Shape
from ..model import Lineage, Model
from ..runtime.errors import DoubtscopeError
from .recipe import Recipe
from .task import OnProgress, unreported

MIN_OWN, MAX_OWN = 30, 60_000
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
    surveyed: Surveyed, match: Match, shape: Shape, framing: Framing | None, on_progress: OnProgress
) -> OwnSet:
    if shape[0] not in (1, 3):
        raise DoubtscopeError(f"Training takes grey or colour images, not {shape[0]} channels.")
    count = len(surveyed.shapes)
    on_progress(READING, 0, count)
    data = surveyed.prepare(
        *(OWN, shape, count),
        classes=match.classes,
        indices=match.indices,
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


def split_own(data: OwnSet, recipe: Recipe) -> Split:
    """The splits that the data states. What it lacks is taken from the training images, a tenth each.

    With a validation split and no test split, half of it is the test, so that a study on it finds unseen images.
    """
    parts: dict[str, list[int]] = {TRAINING: [], VALIDATION: [], TEST: []}
    for place in data.shuffled_order(0).tolist():
        parts[data.splits[data.pixels[place]] if data.splits else TRAINING].append(place)
    training, validation, test = parts.values()
    held = min(len(training) // 10, recipe.validation)
    if not test and len(validation) > 1:
        validation, test = validation[: len(validation) // 2], validation[len(validation) // 2 :]
    if not test:
        test, training = training[:held], training[held:]
    if not validation:
        validation, training = training[:held], training[held:]
    return Split(data.take(training[: recipe.images]), data.take(validation), data.take(test), [])


def describe_split(data: OwnSet, recipe: Recipe) -> str:
    training, validation, test = (len(part) for part in split_own(data, recipe)[:3])
    sources = {
        (True, True): "as the data splits them",
        (True, False): "the last two being halves of the data's validation split",
        (False, True): "the validation images being taken from the data's training split",
        (False, False): "chosen at random",
    }
    how = sources[VALIDATION in data.splits, TEST in data.splits]
    return f"{training:,} images for training, {validation:,} for validation and {test:,} for the test, {how}."


def hashes_for_card(data: OwnSet, used: list[Dataset], start: Model | None) -> list[str]:
    """List the used images' hashes. One for each image comes first, so that a later fit can check the split by them."""
    images = [data.hashes[position] for part in used for position in part.pixels]
    earlier = start.card.lineage.seen_hashes if start else []
    differs = len(earlier) < len(images) or any(one not in own for one, own in zip(earlier, images, strict=False))
    if start and start.card.lineage.images and differs:
        raise DoubtscopeError(f"{start.name} was trained on other images than {data.title} has.")
    first = [own[0] for own in images]
    return first + sorted({*earlier, *(one for own in images for one in own)} - set(first))


def in_order_of(start: Model, data: OwnSet) -> OwnSet:
    """The data with its classes numbered as the start numbers them."""
    used = {data.classes[label] for label in data.labels.tolist()}
    if not used <= set(start.classes):
        raise DoubtscopeError(f"{start.name} does not know the classes {some(sorted(used - set(start.classes)))}.")
    labels = [start.classes.index(data.classes[label]) for label in data.labels.tolist()]
    return replace(data, classes=start.classes, labels=torch.tensor(labels))


def split(data: str | OwnSet, recipe: Recipe) -> Split:
    """Split the data. A full set's training and validation images exclude the embedded ones, which the app shows."""
    if isinstance(data, OwnSet):
        return split_own(data, recipe)
    sample = load_dataset(sample_of(data))
    if data == sample.name:
        order = sample.shuffled_order(0).tolist()
        seen = order[SAMPLE_TEST:][: recipe.images and SAMPLE_VALIDATION + recipe.images]
        training, validation = seen[SAMPLE_VALIDATION:], seen[:SAMPLE_VALIDATION]
        return Split(sample.take(training), sample.take(validation), sample.without(seen), sorted(seen))
    full, embedded = load_dataset(data, "train"), {image.tobytes() for image in sample.pixels}
    order = [index for index in full.shuffled_order(0).tolist() if full.pixels[index].tobytes() not in embedded]
    training, validation = order[recipe.validation :][: recipe.images], order[: recipe.validation]
    return Split(full.take(training), full.take(validation), load_dataset(data), [])


def seen_hashes(lineage: Lineage) -> set[str]:
    """Hashes of the images that trained or validated a model, as far as its card and this machine's sets tell."""
    if lineage.data == OWN or not is_present(lineage.data):
        return set(lineage.seen_hashes)
    parts = split(lineage.data, Recipe(**lineage.recipe))[:2]
    batches = (part.pixels[first : first + 1000] for part in parts for first in range(0, len(part), 1000))
    return {each for batch in batches for each in resized_hashes(batch)}
