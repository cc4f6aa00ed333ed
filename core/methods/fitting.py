"""From a data set and a recipe to a model with its card."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import torch

from ..backbones.lenet.posterior import Posterior
from ..backbones.lenet.stacked import Architecture
from ..data.catalogue import OWN, is_present, sample_of
from ..data.containers.listings import is_named
from ..data.contents import resized_hashes
from ..data.datasets import Dataset, load_dataset
from ..data.own import OwnSet
from ..measures import metrics
from ..measures.uncertainty import percentiles
from ..model import BayesianLeNet, Model
from ..runtime.devices import device_name, pick_device
from ..runtime.errors import DoubtscopeError
from ..training.loop import Figures, Fitting, Task
from ..training.recipe import METHODS, Recipe
from ..training.splits import Split, hashes_for_card, in_order_of, own_data, split_own
from . import (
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


def split(data: str | OwnSet, recipe: Recipe) -> Split:
    """A full set's training and validation images exclude the embedded sample's, which the app shows."""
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
        data = in_order_of(start, data) if name == OWN else data
    elif first := METHODS[recipe.method].builds_on:
        start = train(data, replace(recipe, method=first), device, on_epoch, test=False)
    training, validation, testing, seen = split(data, recipe)
    hashes = hashes_for_card(data, [training, validation], start) if name == OWN else []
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
