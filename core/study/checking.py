"""Checking that a model and its data fit, and showing how: a wrong set-up gives a plausible report."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from ..analysis.matching import CHECKED_IMAGES
from ..backbones.backbone import HasBackbone
from ..data.own import SEEN, OwnSet
from ..data.pixels import fit
from ..data.rivals import Rival, find_rival
from ..measures.chance import chance_of, is_near_chance
from ..model import Model
from ..runtime.devices import full_precision
from ..runtime.errors import DoubtscopeError
from .setup import Setup

LISTED = 10  # So many labels or files are printed. The report has them all.

Say = Callable[[str], object]


class Check(NamedTuple):
    """How the network, without any draws, does on the first clean images."""

    images: Tensor  # The first eight images.
    captions: list[str]
    checked: int
    accuracy: float | None  # None without labels.
    chance: float
    rival: Rival | None  # Another reading of the labels that fits clearly better.

    @property
    def is_near_chance(self) -> bool:
        return self.accuracy is not None and is_near_chance(self.accuracy, self.chance, self.checked)

    def refuse_if_wrong(self, setup: Setup) -> None:
        if self.rival and setup.match:
            raise DoubtscopeError(
                f"Clean accuracy is {self.accuracy:.0%}, but {self.rival.accuracy:.0%} {self.rival.description}, so no "
                f"study was run. Likely causes: the labels were matched {setup.match.how}, which is not how the model "
                "numbers its classes, or the labels are wrong. Mend the labels, or name the classes in the order of "
                "the logits with wrap(module, classes=…). If both are right, add --skip-check."
            )
        if self.is_near_chance:
            how = f"the labels were matched {setup.match.how}, which may be wrong" if setup.match else "other classes"
            raise DoubtscopeError(
                f"Clean accuracy is {self.accuracy:.0%}, and chance is {self.chance:.0%}, so nothing was run. Likely "
                f"causes: {how}; the preprocessing is missing or differs from training's, as images arrive in 0..1 and "
                f"in RGB order; the size {'x'.join(map(str, setup.model.input_shape))} is not training's; the weights "
                "were not loaded. If all that is right, add --skip-check."
            )


def check(setup: Setup) -> Check:
    data, classes = setup.data, setup.model.classes
    chosen = torch.arange(min(len(data), CHECKED_IMAGES))
    parts = (fit(data.take(part).images, setup.model.input_shape) for part in chosen.split(20))
    probs = torch.cat([plain_probabilities(setup.model, images) for images in parts])
    predictions = probs.argmax(1).cpu()
    labels, first = data.labels[chosen], chosen[:8]
    captions = [
        f"{classes[label] if label >= 0 else 'no label'}\npredicted: {classes[prediction]}"
        for label, prediction in zip(labels[first].tolist(), predictions[first].tolist(), strict=True)
    ]
    accuracy, chance = None, 1 / len(classes)
    if setup.match or labels.min() >= 0:
        accuracy = float((predictions == labels).double().mean())
        chance = chance_of(labels, predictions, len(classes))
    rival = None
    if setup.match and isinstance(data, OwnSet):
        given = [data.given_labels[position] for position in data.pixels[: len(chosen)]]
        rival = find_rival(given, predictions.tolist(), setup.match.indices, classes, setup.stated)
    return Check(data.take(first).images, captions, len(chosen), accuracy, chance, rival)


def show_data(setup: Setup, say: Say) -> None:
    """Say how the user's sets were read, and how the labels were matched to classes."""
    model = setup.model
    for each in (each for each in setup.sets.values() if isinstance(each, OwnSet)):
        say(f"{each.title}: {len(each):,} of {each.found:,} images, at {'x'.join(map(str, model.input_shape))}.")
        for note in each.notes:
            say(f"  {note}")
        if unused := [f"{name}: {why}" for name, why in each.skipped if why != SEEN]:
            say(f"  Unreadable or not used: {len(unused):,}.")
            _say_some(unused, say)
    if setup.match:
        say(f"Labels, matched {setup.match.how}:")
        _say_some([f"{label} -> {index} ({model.classes[index]})" for label, index in setup.match.indices.items()], say)


def show_setup(setup: Setup, say: Say, skip_check: bool, draw: Callable[[Check], object] = id) -> None:
    """Say what a person must see before trusting any result, let `draw` show the images, and stop if it looks wrong."""
    show_data(setup, say)
    draw(checked := check(setup))
    if checked.accuracy is None:
        say("The data has no labels, so the set-up cannot be checked by its accuracy.")
    else:
        say(f"Clean accuracy: {checked.accuracy:.1%} on {checked.checked} images. Over all draws it may differ.")
    if not skip_check:
        checked.refuse_if_wrong(setup)


def _say_some(lines: list[str], say: Say) -> None:
    for line in lines[:LISTED]:
        say(f"  {line}")
    if len(lines) > LISTED:
        say(f"  and {len(lines) - LISTED:,} more")


@torch.no_grad()
def plain_probabilities(model: Model, images: Tensor) -> Tensor:
    """Probabilities [N,K] without draws where the model has such a network, and else the mean over its draws."""
    was_taught_to_disagree = model.card.lineage.method == "shift-aware"
    if isinstance(model, HasBackbone) and not (was_taught_to_disagree or model.backbone().why_not_alone):
        with full_precision(model.device):
            return model.backbone().logits(images).softmax(1)
    return model.predict(images, sampling="random" if model.card.why_not_fixed else "fixed").mean(0)
