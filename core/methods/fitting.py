"""From a data set and a recipe to a LeNet with its card."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch

from ..backbones.lenet.model import BayesianLeNet, HasPosterior
from ..backbones.lenet.posterior import Posterior
from ..backbones.lenet.stacked import Architecture
from ..data.catalogue import OWN, full_of
from ..data.containers.listings import is_named
from ..data.datasets import Dataset
from ..data.own import OwnSet
from ..measures.thresholds import Yardstick
from ..model import Card, Lineage, Model, Quality
from ..runtime.devices import device_name, pick_device
from ..runtime.errors import DoubtscopeError
from ..training.hold_out import check_no_output, held_out_after
from ..training.recipe import TEACHING, Recipe
from ..training.splits import hashes_for_card, in_order_of, own_data, split, split_of
from ..training.task import Figures, LeNetTask, Task
from . import METHODS
from .frozen_fitting import OnEpoch, quality, train_on_features
from .method import Method


def train(
    data: Any,
    recipe: Recipe,
    device: str = "auto",
    on_epoch: OnEpoch | None = None,
    start: Model | None = None,
    *,
    test: bool = True,
    held_out: Sequence[str] = (),
) -> Model:
    """Fit a model. `on_epoch` gets the model so far and that epoch's figures, and may raise to stop.

    `data` is a set's name, what `own_data` gives, or anything that it takes.
    A method that builds on a trained network takes `start`, or else trains one first. Tuning passes `test=False`.
    Where the result is no LeNet, the work goes to `train_on_features`.

    `held_out` has classes as the data spells them, besides the start's. The user's data must lack them already.
    """
    method = METHODS[recipe.method]
    held_out = held_out_after(start, held_out)
    options: dict[str, Any] = {"test": test, "skip_check": True, "held_out": held_out}
    if not (start or method.fit or method.builds_on):
        raise DoubtscopeError(f"{recipe.method} is fitted on a network's features. Give it a --backbone or a --start.")
    if start and not stays_lenet(method, start):
        return train_on_features(data, recipe, start=start, on_epoch=on_epoch, **options)
    if not (is_named(data) or (isinstance(data, OwnSet) and data.hashes)):
        data = own_data(data, start.input_shape if start else None)
    name = data if isinstance(data, str) else OWN
    target = start.device if start else pick_device(device)
    if start:
        check_no_output(start.name, start.card, held_out, start.classes)
        recipe = continuing(recipe, name, start)
        data = in_order_of(start, data) if name == OWN else data
    elif method.builds_on:
        start = train(data, replace(recipe, method=method.builds_on), device, on_epoch, test=False, held_out=held_out)
        if not stays_lenet(method, start):
            return train_on_features(data, recipe, start=start, **options)
    training, validation, testing, seen = parts = (
        split_of(start, data) if start and name == OWN else split(data, recipe, held_out)
    )
    hashes = hashes_for_card(data, parts, [start.card.lineage] if start else [])
    task = Task(recipe, training.images.to(target), training.labels.to(target))
    shape: Any = tuple(task.images.shape[1:])
    card = Card(training.classes, shape, runs_users_code=False, reads_digits=full_of(name) == "mnist")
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
    settings, judged = recipe.for_card(len(training)), {"validation": validation, "test": testing}
    lineage = Lineage(name, settings, seen, hashes, history, fitted, device_name(target), [], len(testing), held_out)
    card = replace(
        model.card,
        lineage=lineage,
        # Random sampling makes the yardstick typical of any seed's draws.
        yardstick=Yardstick.of(model.predict(validation.images, sampling="random")),
        figures={part: quality_of(model, images) for part, images in judged.items() if test or part != "test"},
    )
    return replace(model, name=f"{name}-{recipe.method}", card=card)


def stays_lenet(method: Method, start: object) -> bool:
    """Whether the method makes another LeNet of this start, and not a model on its frozen features."""
    return isinstance(start, HasPosterior) and bool(method.fit_head or not method.fit_features)


def _fit(
    method: Method, task: Task, card: Card, start: Model | None, validation: Dataset
) -> Iterator[tuple[Any, Figures]]:
    """The model so far, after each step of the method's fit. A network that is built on keeps its own pixel scale."""
    if method.fit_head and isinstance(start, HasPosterior):
        backbone = start.backbone()
        return ((backbone.with_head(head, card), figures) for head, figures in method.fit_head(task, backbone))
    if isinstance(start, HasPosterior):
        mean, std, starts = start.pixel_mean, start.pixel_std, [start.posterior]
    else:
        std, mean = (moment[0] for moment in torch.std_mean(task.images, dim=(0, 2, 3), keepdim=True))
        std, starts = std.clamp_min(1e-3), list[Posterior]()  # A constant channel has no spread.
    assert method.fit

    def as_model(posterior: Posterior) -> BayesianLeNet:
        return BayesianLeNet(task.recipe.method, card, posterior, mean, std)

    def validate(posterior: Posterior) -> Quality:
        return quality_of(as_model(posterior), validation)

    architecture = Architecture(card.input_shape[0], len(card.classes))
    task = LeNetTask(task.recipe, task.images, task.labels, card.classes, architecture, mean, std, validate)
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
    taught = Recipe(**lineage.recipe)
    if recipe.images not in (None, taught.images):
        raise DoubtscopeError(f"{start.name} was trained on {taught.images:,} images, and what builds on it is too.")
    if not recipe.second_share:  # It trains no further, so the start's recipe is the whole story.
        return replace(taught, method=recipe.method)
    return replace(recipe, **{name: getattr(taught, name) for name in ("images", "validation", *TEACHING)})


def quality_of(model: Model, data: Dataset) -> Quality:
    """Accuracy, NLL and ECE under the default draws."""
    return quality(model.predict(data.images), data.labels)
