"""From a data set and a recipe to a model with its card."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import torch

from . import metrics
from .data.catalogue import OWN, sample_of
from .data.datasets import Dataset, load_dataset
from .data.listings import list_images
from .data.own import OwnSet, Surveyed, image_hash
from .descent import Figures, Fitting, Task
from .devices import device_name, pick_device
from .errors import DoubtscopeError
from .lenet import SIDE, Architecture
from .model import BayesianLeNet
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
    surveyed = Surveyed.of(list_images(source, "train"))
    title, classes = surveyed.listing.title, tuple(sorted(set(surveyed.listing.labels or ())))
    if len(classes) < 2:
        raise DoubtscopeError(
            f"Training needs labels of two classes or more, and {title} has {len(classes) or 'none'}."
        )
    shape = surveyed.shape((SIDE, SIDE))
    if shape[0] not in (1, 3):
        raise DoubtscopeError(f"LeNet takes grey or colour images, not {shape[0]} channels.")
    if not MIN_OWN <= len(surveyed.shapes) <= MAX_OWN:
        raise DoubtscopeError(
            f"Training takes {MIN_OWN} to {MAX_OWN:,} images, and {title} has {len(surveyed.shapes):,}."
        )
    indices = {label: index for index, label in enumerate(classes)}
    return surveyed.prepare(OWN, shape, MAX_OWN, classes=classes, indices=indices)


def split(data: str | OwnSet, recipe: Recipe) -> Split:
    """A full set's training and validation images exclude the embedded sample's, which the app shows."""
    if isinstance(data, OwnSet):
        held, order = min(len(data) // 10, recipe.validation), data.shuffled_order(0).tolist()
        return Split(
            data.take(order[2 * held :][: recipe.images]),
            data.take(order[held : 2 * held]),
            data.take(order[:held]),
            [],
        )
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


def train(
    data: str | OwnSet,
    recipe: Recipe,
    device: str = "auto",
    on_epoch: Progress | None = None,
    start: BayesianLeNet | None = None,
    *,
    test: bool = True,
) -> BayesianLeNet:
    """Fit a model. `on_epoch` gets the model so far and that epoch's figures, and may raise to stop.

    A method that builds on a trained network takes `start`, or else trains one first. Tuning passes `test=False`.
    """
    name = data if isinstance(data, str) else OWN
    target = start.device if start else pick_device(device)
    if start:
        recipe = _inherit(recipe, name, start)
    elif first := METHODS[recipe.method].builds_on:
        start = train(data, replace(recipe, method=first), device, on_epoch, test=False)
    training, validation, testing, seen = split(data, recipe)
    hashes = [*map(image_hash, (*training.images, *validation.images))] if name == OWN else []
    if start and (start.classes, start.card.get("seen_hashes", [])) != (training.classes, hashes):
        raise DoubtscopeError(f"{start.name} was trained on other images than {training.title} has.")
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
        advice = "a lower learning rate" + ", a lower β or a wider prior" * METHODS[recipe.method].has_prior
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
    """The start's own split, so that the validation images are new to it too."""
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
    return replace(recipe, images=images, validation=validation)


def score(model: BayesianLeNet, data: Dataset) -> dict[str, float]:
    """Figures under the default draws."""
    probs = model.predict(data.images).mean(0).cpu()
    right = metrics.correct(probs, data.labels)
    return {
        "accuracy": float(right.mean()),
        "nll": float(metrics.nll(probs, data.labels).mean()),
        "ece": metrics.ece(probs.amax(1), right),
    }
