"""From a data set, frozen networks and a recipe to a model with its card."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ..backbones.backbone import Features, Fitted
from ..backbones.frozen import FrozenModel
from ..backbones.module.wrapping import Size
from ..data.catalogue import OWN, full_of
from ..data.datasets import Dataset, load_dataset
from ..measures.metrics import correct, ece, nll
from ..measures.thresholds import Yardstick
from ..model import Lineage, Model, Quality, is_model
from ..runtime.devices import device_name, full_precision
from ..runtime.errors import DoubtscopeError
from ..training.features import FeatureFitting, FeatureTask
from ..training.hold_out import without_classes
from ..training.recipe import Recipe
from ..training.splits import (
    Split,
    describe_data,
    divide_after,
    hashes_for_card,
    places_among,
    seen_hashes,
    sets_for_card,
    split,
    split_by,
)
from ..training.task import Figures, OnProgress, Task, unreported
from . import METHODS
from .frozen_checks import check_start
from .frozen_setup import Setup, set_up
from .linear import layer_to_build_on
from .method import Method
from .networks import resolved

MOST_JUDGED = 2000  # So many test images at most go through the networks.
DRAWS = 15

Say = Callable[[str], object]
OnEpoch = Callable[[Model, Figures], None]


@torch.inference_mode(False)
def train_on_features(
    data: Any,
    recipe: Recipe,
    *,
    backbone: Any = None,
    start: Any = None,
    size: Size | None = None,
    layer: str | None = None,
    device: str = "auto",
    say: Say = str,
    on_progress: OnProgress = unreported,
    on_epoch: OnEpoch | None = None,
    test: bool = True,
    skip_check: bool = False,
    held_out: Sequence[str] = (),
) -> FrozenModel:
    """Fit the recipe's method on frozen features. The arguments are those of the public `train`, or of a LeNet's."""
    method = METHODS[recipe.method]
    check_on_features(recipe.method, borrows=backbone is not None and start is not None)
    backbone, start = (resolved(each, device, on_progress) for each in (backbone, start))
    if device == "auto":  # A network that is open already stays where it is.
        device = next((str(each.device) for each in (start, backbone) if is_model(each)), device)
    setup = set_up(data, backbone, start, size, layer, device, on_progress, held_out)
    name = setup.data if isinstance(setup.data, str) else OWN
    sources = [card.lineage for card in setup.sources if card.lineage.images]
    related = [each for each in sources if each.data == name]
    recipe = _following(recipe, setup, related)
    parts = _parts(setup, recipe, sources, held_out, say)
    tested = len(parts.test)
    if tested > MOST_JUDGED:
        say(f"The test takes {MOST_JUDGED:,} of the {tested:,} test images.")
        parts = parts._replace(test=parts.test.take(parts.test.shuffled_order(0)[:MOST_JUDGED]))
    task = FeatureTask(recipe, len(setup.card.classes), parts.training, parts.validation, setup.trunks, on_progress)
    if setup.trunks.start:
        if not skip_check:
            check_start(task)
        accuracy = _quality(task.validation_features.logits, parts.validation).accuracy  # type: ignore[arg-type]
        say(f"The start by itself is right on {accuracy:.1%} of the validation images.")
    history, found = list(related[0].history) if related else [], {}
    try:
        with full_precision(task.device):
            for fitted, figures in _fit(method, task):
                card = replace(setup.card, why_not_random=fitted.why_not_random)
                model = FrozenModel(f"{name}-{recipe.method}", card, setup.trunks, fitted)
                if "loss" not in figures:
                    found = figures
                    continue
                scores = _quality(_drawn(fitted, task.validation_features), parts.validation)._asdict()
                history.append({"epoch": len(history) + 1, **figures, **{f"validation_{k}": scores[k] for k in scores}})
                if on_epoch:
                    on_epoch(model, dict(history[-1]))
    except FloatingPointError as error:
        raise DoubtscopeError(f"Training diverged: {error}. Try a lower learning rate.") from error
    judged = {"validation": _quality(_drawn(fitted, task.validation_features), parts.validation)}
    if test:
        features = task.features_of(parts.test, "Features of the test images")
        judged["test"] = _quality(_drawn(fitted, features), parts.test)
    hashes, sets = hashes_for_card(setup.data, parts, sources), sets_for_card(sources)
    settings = recipe.for_card(len(parts.training))
    lineage = Lineage(name, settings, parts.seen, hashes, history, found, device_name(task.device), sets, tested)
    lineage = replace(lineage, held_out=list(held_out))
    # Random sampling makes the yardstick typical of any seed's draws.
    yardstick = Yardstick.of(_drawn(fitted, task.validation_features, 0).softmax(2))
    return replace(model, card=replace(card, lineage=lineage, yardstick=yardstick, figures=judged))


def check_on_features(name: str, *, borrows: bool) -> None:
    if not METHODS[name].is_on_features:
        able = [name for name, each in METHODS.items() if each.is_on_features]
        raise DoubtscopeError(f"{name} trains a whole LeNet. These fit on any network's features: {', '.join(able)}.")
    if borrows and not METHODS[name].borrows:
        able = [name for name, each in METHODS.items() if each.borrows]
        raise DoubtscopeError(f"{name} takes a backbone or a start, not both. These take both: {', '.join(able)}.")


def _following(recipe: Recipe, setup: Setup, related: list[Lineage]) -> Recipe:
    """Keep what the networks were taught, for the caveat. Keep their split too, so that none saw the validation set."""
    taught = [card.lineage.recipe for card in setup.sources]
    kept = {name: max(each.get(name, 0.0) for each in taught) for name in ("noisy", "outliers", "handwriting")}
    kept["shifts"] = recipe.shifts or [name for each in taught for name in each.get("shifts", ())]
    return replace(recipe, **kept, validation=related[0].recipe["validation"] if related else recipe.validation)


def _parts(setup: Setup, recipe: Recipe, sources: list[Lineage], held_out: Sequence[str], say: Say) -> Split:
    """Split the data, and say what was found."""
    if isinstance(setup.data, str):
        parts = _of_named(setup.data, recipe, sources, held_out)
        lines = [f"{len(parts.training):,} images for training and {len(parts.validation):,} for validation."]
    else:
        division = divide_after(sources, setup.data, recipe)
        parts, lines = split_by(setup.data, division), [*describe_data(setup.data), *division.lines]
    for line in (*lines, *setup.notes):
        say(line)
    return parts


def _of_named(name: str, recipe: Recipe, sources: list[Lineage], held_out: Sequence[str]) -> Split:
    """A network of the same set has the same split. What others saw is taken out of the held-out images."""
    training, validation, test, seen = split(name, recipe, held_out)
    # A network of a full set saw none of its sample's images.
    known = set().union(*(seen_hashes(each, but=(name, full_of(name))) for each in sources))
    if seen and sources:  # An embedded sample's test images are all that did not train, so the networks' must go too.
        theirs = (each.seen for each in sources if each.data == name)
        seen = sorted(set(seen).union(*theirs, places_among(load_dataset(name), known)))
        test = without_classes(load_dataset(name).without(seen), held_out)
    validation, test = (part.without(places_among(part, known)) for part in (validation, test))
    if not (len(validation) and len(test)):
        raise DoubtscopeError(f"The start or the backbone has seen the images of {name} that are held out.")
    return Split(training, validation, test, seen)


def _fit(method: Method, task: FeatureTask) -> FeatureFitting:
    if method.fit_features:
        return method.fit_features(task)
    assert method.fit_head
    labels = task.training.labels.to(task.device)
    of_features = Task(task.recipe.without_augmentation(), task.training_features.values, labels)
    return method.fit_head(of_features, _Passing(layer_to_build_on(task)))  # type: ignore[arg-type]


class _Passing:
    """What a `fit_head` needs of a backbone, where its task holds features already."""

    def __init__(self, last_layer: Tensor) -> None:
        self.last_layer = last_layer

    def features(self, features: Tensor) -> Tensor:
        return features


@torch.no_grad()
def _drawn(fitted: Fitted, features: Features, start: int | None = None) -> Tensor:
    """Logits [T,N,K] under the default draws, as the model's `predict` would draw them."""
    draws = min(DRAWS, fitted.members or DRAWS)
    with full_precision(features.values.device):
        return fitted.drawn_logits(features, draws, 0, None if draws == fitted.members else start)


def _quality(logits: Tensor, data: Dataset) -> Quality:
    return quality(logits.softmax(-1).reshape(-1, *logits.shape[-2:]), data.labels)


def quality(probs: Tensor, labels: Tensor) -> Quality:
    """Accuracy, NLL and ECE of the mean of probabilities [T,N,K]."""
    mean = probs.mean(0).cpu()
    right = correct(mean, labels)
    return Quality(float(right.mean()), float(nll(mean, labels).mean()), ece(mean.amax(1), right))
