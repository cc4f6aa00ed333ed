"""From a data set and a recipe to a model with its card."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from typing import Any

import torch

from ..backbones.backbone import HasBackbone
from ..backbones.lenet.model import BayesianLeNet, HasPosterior
from ..backbones.lenet.posterior import Posterior
from ..backbones.lenet.stacked import Architecture
from ..data.catalogue import OWN
from ..data.containers.listings import is_named
from ..data.datasets import Dataset
from ..data.own import OwnSet
from ..measures.metrics import correct, ece, nll
from ..measures.thresholds import Yardstick
from ..model import Card, Lineage, Model, Quality
from ..runtime.devices import device_name, pick_device
from ..runtime.errors import DoubtscopeError
from ..training.recipe import Recipe
from ..training.splits import hashes_for_card, in_order_of, own_data, split
from ..training.task import Figures, LeNetTask, Task
from . import METHODS
from .method import Method

Progress = Callable[[Model, Figures], None]


def train(
    data: Any,
    recipe: Recipe,
    device: str = "auto",
    on_epoch: Progress | None = None,
    start: Model | None = None,
    *,
    test: bool = True,
) -> Model:
    """Fit a model. `on_epoch` gets the model so far and that epoch's figures, and may raise to stop.

    `data` is a set's name, what `own_data` gives, or anything that it takes.
    A method that builds on a trained network takes `start`, or else trains one first. Tuning passes `test=False`.
    """
    if not (is_named(data) or (isinstance(data, OwnSet) and data.hashes)):
        data = own_data(data, start.input_shape if start else None)
    name, method = data if isinstance(data, str) else OWN, METHODS[recipe.method]
    target = start.device if start else pick_device(device)
    if start:
        recipe = continuing(recipe, name, start)
        data = in_order_of(start, data) if name == OWN else data
    elif method.builds_on:
        start = train(data, replace(recipe, method=method.builds_on), device, on_epoch, test=False)
    training, validation, testing, seen = split(data, recipe)
    hashes = hashes_for_card(data, [training, validation], start) if name == OWN else []
    task = Task(recipe, training.images.to(target), training.labels.to(target))
    card = Card(training.classes, tuple(task.images.shape[1:]), runs_users_code=False)  # type: ignore[arg-type]
    history, fitted = list(start.card.lineage.history) if start else [], {}
    try:
        for model, figures in _fit(method, task, card, start, validation):
            if "loss" not in figures:
                fitted = figures
                continue
            scores = {f"validation_{key}": value for key, value in quality_of(model, validation)._asdict().items()}
            history.append(figures := {"epoch": len(history) + 1, **figures, **scores})
            _check_collapse([epoch["validation_accuracy"] for epoch in history], 1 / len(card.classes))
            if on_epoch:
                on_epoch(model, figures)
    except FloatingPointError as error:
        advice = "a lower learning rate, a lower β or a wider prior" if method.has_prior else "a lower learning rate"
        raise DoubtscopeError(f"Training diverged in epoch {len(history) + 1}: {error}. Try {advice}.") from error
    settings, judged = asdict(recipe) | {"images": len(training)}, {"validation": validation, "test": testing}
    card = replace(
        model.card,
        lineage=Lineage(name, settings, seen, hashes, history, fitted, device_name(target)),
        # Random sampling makes the yardstick typical of any seed's draws.
        yardstick=Yardstick.of(model.predict(validation.images, sampling="random")),
        figures={part: quality_of(model, images) for part, images in judged.items() if test or part != "test"},
    )
    return replace(model, name=f"{name}-{recipe.method}", card=card)


def _fit(
    method: Method, task: Task, card: Card, start: Model | None, validation: Dataset
) -> Iterator[tuple[Any, Figures]]:
    """The model so far, after each step of the method's fit. A network that is built on keeps its own pixel scale."""
    if method.fit_head and isinstance(start, HasBackbone):
        backbone = start.backbone()
        return ((backbone.with_head(head, card), figures) for head, figures in method.fit_head(task, backbone))
    if isinstance(start, HasPosterior):
        mean, std, starts = start.pixel_mean, start.pixel_std, [start.posterior]
    else:
        std, mean = (moment[0] for moment in torch.std_mean(task.images, dim=(0, 2, 3), keepdim=True))
        std, starts = std.clamp_min(1e-3), list[Posterior]()  # A constant channel has no spread.
    if start and method.fit_head:
        raise DoubtscopeError(f"{start.name} has no last layer to replace. Start from the network that it was made of.")
    if not method.fit or (start and not starts):
        able = [name for name, each in METHODS.items() if each.fit_head]
        raise DoubtscopeError(f"{task.recipe.method} cannot start from this model. On any network: {', '.join(able)}.")

    def as_model(posterior: Posterior) -> BayesianLeNet:
        return BayesianLeNet(task.recipe.method, card, posterior, mean, std)

    def validate(posterior: Posterior) -> Quality:
        return quality_of(as_model(posterior), validation)

    architecture = Architecture(card.input_shape[0], len(card.classes))
    task = LeNetTask(task.recipe, task.images, task.labels, architecture, mean, std, validate)
    return ((as_model(posterior), figures) for posterior, figures in method.fit(task, *starts))


def _check_collapse(accuracies: list[float], chance: float) -> None:
    if max(accuracies) > min(5 * chance, (2 + chance) / 3) and accuracies[-1] < chance + 0.05:
        raise FloatingPointError(f"validation accuracy fell from {max(accuracies):.0%} to chance")


def continuing(recipe: Recipe, data: str, start: Model) -> Recipe:
    """Adapt a recipe to a start. It keeps the start's caveat, and its split, so that neither saw the validation set."""
    method, lineage = METHODS[recipe.method], start.card.lineage
    if not method.takes_a_start:
        able = [name for name, each in METHODS.items() if each.takes_a_start]
        raise DoubtscopeError(f"{recipe.method} trains from scratch. These start from a model: {', '.join(able)}.")
    if lineage.data != data:
        before, now = ("images of your own" if each == OWN else each for each in (lineage.data, data))
        raise DoubtscopeError(f"{start.name} was trained on {before}, not on {now}.")
    recipe = replace(recipe, **method.on_start)
    if not lineage.images:  # It was trained elsewhere, and the recipes' warps were chosen for LeNet.
        return recipe.without_augmentation()
    taught = Recipe(**lineage.recipe)
    if recipe.images not in (None, taught.images):
        raise DoubtscopeError(f"{start.name} was trained on {taught.images:,} images, and what builds on it is too.")
    if not recipe.second_share:  # It trains no further, so the start's recipe is the whole story.
        return replace(taught, method=recipe.method)
    return replace(recipe, **{name: getattr(taught, name) for name in ("images", "validation", "noisy", "outliers")})


def quality_of(model: Model, data: Dataset) -> Quality:
    """Accuracy, NLL and ECE under the default draws."""
    probs = model.predict(data.images).mean(0).cpu()
    right = correct(probs, data.labels)
    return Quality(float(right.mean()), float(nll(probs, data.labels).mean()), ece(probs.amax(1), right))
