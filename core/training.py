"""From a data set and a recipe to a model with its card."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import torch

from . import metrics
from .data.catalogue import OWN, is_present, sample_of
from .data.contents import resized_hashes
from .data.datasets import Dataset, load_dataset
from .data.entries import TEST, TRAINING, VALIDATION
from .data.labels import classes_for_training, some
from .data.listings import is_named, list_images
from .data.own import OwnSet, Surveyed
from .descent import Figures, Fitting, Task
from .devices import device_name, pick_device
from .errors import DoubtscopeError
from .lenet import SIDE, Architecture
from .model import BayesianLeNet, Model
from .posteriors import (
    Posterior,
    attention,
    closed_form,
    dropout,
    ensemble,
    laplace,
    last_layer,
    perturbation,
    point,
    sgmcmc,
    shift_aware,
    variational,
)
from .recipes import METHODS, Recipe
from .uncertainty import percentiles

Progress = Callable[[BayesianLeNet, Figures], None]

FITS: dict[str, Callable[..., Fitting]] = {
    "variational": variational.fit,
    "thesis": variational.fit,
    "point": point.fit,
    "last-layer": last_layer.fit,
    "dropout": dropout.fit,
    "laplace": laplace.fit,
    "sgmcmc": sgmcmc.fit,
    "ensemble": ensemble.fit,
    "perturbation": perturbation.fit,
    "closed-form": closed_form.fit,
    "shift-aware": shift_aware.fit,
    "attention": attention.fit,
}
SAMPLE_TEST, SAMPLE_VALIDATION = 300, 100
MIN_OWN, MAX_OWN = 30, 60_000


class Split(NamedTuple):
    training: Dataset
    validation: Dataset
    test: Dataset
    seen: list[int]  # Of an embedded sample, the images that studies must leave out.


def own_data(source: Any) -> OwnSet:
    """A user's labelled images at LeNet's size, from anything that `list_images` takes."""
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
    surveyed = Surveyed.of(listing)
    shape = surveyed.shape((SIDE, SIDE))
    if shape[0] not in (1, 3):
        raise DoubtscopeError(f"LeNet takes grey or colour images, not {shape[0]} channels.")
    data = surveyed.prepare(OWN, shape, len(labels), classes=match.classes, indices=match.indices, for_training=True)
    _check_count(title, data.splits.count(TRAINING) if data.splits else len(data))
    return data


def _check_count(title: str, count: int) -> None:
    if not MIN_OWN <= count <= MAX_OWN:
        raise DoubtscopeError(f"Training takes {MIN_OWN} to {MAX_OWN:,} images, and {title} has {count:,} to train on.")


def _split_own(data: OwnSet, recipe: Recipe) -> Split:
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


def split(data: str | OwnSet, recipe: Recipe) -> Split:
    """A full set's training and validation images exclude the embedded sample's, which the app shows."""
    if isinstance(data, OwnSet):
        return _split_own(data, recipe)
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


def describe_split(data: OwnSet, recipe: Recipe) -> str:
    training, validation, test = (len(part) for part in split(data, recipe)[:3])
    sources = {
        (True, True): "as the data splits them",
        (True, False): "the last two being halves of the data's validation split",
        (False, True): "the validation images being taken from the data's training split",
        (False, False): "chosen at random",
    }
    how = sources[VALIDATION in data.splits, TEST in data.splits]
    return f"{training:,} images for training, {validation:,} for validation and {test:,} for the test, {how}."


def seen_hashes(model: Model) -> set[str]:
    """Hashes of the images that trained or validated a model, as far as its card and this machine's sets tell."""
    card = model.card
    if card["data"] == OWN:
        return set(card.get("seen_hashes", ()))
    if not is_present(card["data"]):
        return set()
    parts = split(card["data"], Recipe(**card["recipe"]))[:2]
    batches = (part.pixels[first : first + 1000] for part in parts for first in range(0, len(part), 1000))
    return {each for batch in batches for each in resized_hashes(batch)}


def _hashes_for_card(data: OwnSet, used: list[Dataset], start: BayesianLeNet | None) -> list[str]:
    """First one hash for each image in order, by which a later start's split is checked, and then all the others."""
    images = [data.hashes[position] for part in used for position in part.pixels]
    earlier = start.card.get("seen_hashes", []) if start else []
    if start and (len(earlier) < len(images) or any(one not in own for one, own in zip(earlier, images, strict=False))):
        raise DoubtscopeError(f"{start.name} was trained on other images than {data.title} has.")
    first = [own[0] for own in images]
    return first + sorted({*earlier, *(one for own in images for one in own)} - set(first))


def _in_order_of(start: BayesianLeNet, data: OwnSet) -> OwnSet:
    """The data with its classes numbered as the start numbers them."""
    used = {data.classes[label] for label in data.labels.tolist()}
    if not used <= set(start.classes):
        raise DoubtscopeError(f"{start.name} does not know the classes {some(sorted(used - set(start.classes)))}.")
    labels = [start.classes.index(data.classes[label]) for label in data.labels.tolist()]
    return replace(data, classes=start.classes, labels=torch.tensor(labels))


def train(
    data: Any,
    recipe: Recipe,
    device: str = "auto",
    on_epoch: Progress | None = None,
    start: BayesianLeNet | None = None,
    *,
    test: bool = True,
) -> BayesianLeNet:
    """Fit a model. `on_epoch` gets the model so far and that epoch's figures, and may raise to stop.

    `data` is a set's name, what `own_data` gives, or anything that it takes.
    A method that builds on a trained network takes `start`, or else trains one first. Tuning passes `test=False`.
    """
    if not (is_named(data) or (isinstance(data, OwnSet) and data.hashes)):
        data = own_data(data)
    name = data if isinstance(data, str) else OWN
    target = start.device if start else pick_device(device)
    if start:
        recipe = _inherit(recipe, name, start)
        data = _in_order_of(start, data) if name == OWN else data
    elif first := METHODS[recipe.method].builds_on:
        start = train(data, replace(recipe, method=first), device, on_epoch, test=False)
    training, validation, testing, seen = split(data, recipe)
    hashes = _hashes_for_card(data, [training, validation], start) if name == OWN else []
    images = training.images.to(target)
    pixel_std, pixel_mean = (moment[0] for moment in torch.std_mean(images, dim=(0, 2, 3), keepdim=True))
    # A network that is built on keeps its own scale. A constant channel has none.
    pixel_mean, pixel_std = (start.pixel_mean, start.pixel_std) if start else (pixel_mean, pixel_std.clamp_min(1e-3))

    def as_model(posterior: Posterior) -> BayesianLeNet:
        return BayesianLeNet(f"{name}-{recipe.method}", training.classes, posterior, pixel_mean, pixel_std)

    def validate(posterior: Posterior) -> Figures:
        return score(as_model(posterior), validation)

    architecture = Architecture(images.shape[1], len(training.classes))
    task = Task(recipe, architecture, images, training.labels.to(target), pixel_mean, pixel_std, validate)
    history, fitted = list(start.card["history"]) if start else [], {}
    try:
        for posterior, figures in FITS[recipe.method](task, *([start.posterior] if start else [])):
            if "loss" not in figures:
                fitted = figures
                continue
            scores = {f"validation_{key}": value for key, value in validate(posterior).items()}
            history.append({"epoch": len(history) + 1, **figures, **scores})
            _check_collapse([epoch["validation_accuracy"] for epoch in history], 1 / architecture.classes)
            if on_epoch:
                on_epoch(as_model(posterior), history[-1])
    except FloatingPointError as error:
        advice = "a lower learning rate" + (", a lower β or a wider prior" if METHODS[recipe.method].has_prior else "")
        raise DoubtscopeError(f"Training diverged in epoch {len(history) + 1}: {error}. Try {advice}.") from error
    model = as_model(posterior)
    card = {
        "data": name,
        "seen": seen,
        "seen_hashes": hashes,
        "recipe": asdict(recipe) | {"images": len(training)},
        "trained_on": device_name(target),
        "history": history,
        "fitted": fitted,
        "figures": {"validation": validate(posterior)} | ({"test": score(model, testing)} if test else {}),
        "percentiles": percentiles(model.predict(validation.images, sampling="random")),  # Typical of any seed's draws.
    }
    return replace(model, card=card)


def _check_collapse(accuracies: list[float], chance: float) -> None:
    if max(accuracies) > min(5 * chance, (2 + chance) / 3) and accuracies[-1] < chance + 0.05:
        raise FloatingPointError(f"validation accuracy fell from {max(accuracies):.0%} to chance")


def _inherit(recipe: Recipe, data: str, start: BayesianLeNet) -> Recipe:
    """The start's own split, so that the validation images are new to it too, and what the start was taught."""
    if not METHODS[recipe.method].builds_on:
        able = [name for name, method in METHODS.items() if method.builds_on]
        raise DoubtscopeError(f"{recipe.method} trains from scratch. These start from a model: {', '.join(able)}.")
    if start.card["data"] != data:
        raise DoubtscopeError(f"{start.name} was trained on {start.card['data']}, not on {data}.")
    images, validation = (start.card["recipe"][name] for name in ("images", "validation"))
    if recipe.images not in (None, images):
        raise DoubtscopeError(f"{start.name} was trained on {images:,} images, and what builds on it uses the same.")
    if not recipe.second_share:  # It trains no further, so the start's recipe is the whole story.
        return Recipe(**start.card["recipe"] | {"method": recipe.method})
    taught = Recipe(**start.card["recipe"])
    return replace(recipe, images=images, validation=validation, noisy=taught.noisy, outliers=taught.outliers)


def score(model: BayesianLeNet, data: Dataset) -> dict[str, float]:
    """Figures under the default draws."""
    probs = model.predict(data.images).mean(0).cpu()
    right = metrics.correct(probs, data.labels)
    return {
        "accuracy": float(right.mean()),
        "nll": float(metrics.nll(probs, data.labels).mean()),
        "ece": metrics.ece(probs.amax(1), right),
    }
