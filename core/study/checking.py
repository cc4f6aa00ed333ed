"""Checking that a model and its data fit, and showing how: a wrong set-up gives a plausible report."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from ..data.own import OwnSet
from ..errors import DoubtscopeError
from ..folders import staged
from ..model import AnyModel
from .setup import Setup

CHECKED_IMAGES = 200
CHECK_SHEET = "setup-check.png"
LISTED = 10  # Labels or files that are named aloud. The report has them all.

Say = Callable[[str], object]


class Check(NamedTuple):
    """The network as it is, on the first clean images."""

    images: Tensor  # The first eight
    captions: list[str]
    checked: int
    accuracy: float | None  # None without labels.
    chance: float
    rival_accuracy: float  # Under the other order of the labels, where there is one.

    @property
    def is_near_chance(self) -> bool:
        """Within a tenth of the way to perfect, or within what luck gives."""
        luck = 2.33 * math.sqrt(self.chance * (1 - self.chance) / self.checked)
        margin = min(max(0.1 * (1 - self.chance), luck), 0.5 * (1 - self.chance))
        return self.accuracy is not None and self.accuracy < self.chance + margin

    def refuse_if_wrong(self, setup: Setup) -> None:
        if self.accuracy is not None and self.rival_accuracy > self.accuracy + 0.1:
            raise DoubtscopeError(
                f"Clean accuracy is {self.accuracy:.0%} with the labels as class indices, but "
                f"{self.rival_accuracy:.0%} in torchvision's order (0, 1, 10, 2 and so on), so no study was run. "
                "Name the classes in the order of the network's logits, with wrap(module, classes=…)."
            )
        if self.is_near_chance:
            how = f"the labels were matched {setup.match.how}, which may be wrong" if setup.match else "other classes"
            raise DoubtscopeError(
                f"Clean accuracy is {self.accuracy:.0%}, and chance is {self.chance:.0%}, so no study was run. Likely "
                f"causes: {how}; the preprocessing is missing or differs from training's, as images arrive in 0..1 and "
                f"in RGB order; the size {'x'.join(map(str, setup.model.input_shape))} is not training's; the weights "
                "were not loaded. If all that is right, add --skip-check."
            )


def check(setup: Setup) -> Check:
    data, classes = setup.data, setup.model.classes
    chosen = torch.arange(min(len(data), CHECKED_IMAGES))
    predictions = torch.cat([setup.model.plain(data.take(part).images).argmax(1).cpu() for part in chosen.split(20)])
    labels, first = data.labels[chosen], chosen[:8]
    captions = [
        f"{classes[label] if label >= 0 else 'no label'}\npredicted: {classes[prediction]}"
        for label, prediction in zip(labels[first].tolist(), predictions[first].tolist(), strict=True)
    ]
    accuracy, chance = None, 1 / len(classes)
    if setup.match or labels.min() >= 0:
        accuracy = float((predictions == labels).double().mean())
        if len(labels.unique()) > 1:  # What guessing with the network's own preferences would get.
            shares = [each.bincount(minlength=len(classes)).double() / len(each) for each in (labels, predictions)]
            chance = max(chance, float(shares[0] @ shares[1]))
    rival = 0.0
    if setup.match and setup.match.rival:
        other = {setup.match.indices[label]: index for label, index in setup.match.rival.items()}
        rival = float((predictions == torch.tensor([other[label] for label in labels.tolist()])).double().mean())
    return Check(data.take(first).images, captions, len(chosen), accuracy, chance, rival)


def show_setup(setup: Setup, sheet: Path | None, say: Say, skip_check: bool) -> None:
    """What a person must see before trusting any result."""
    from ..figures.sheet import check_png

    model: AnyModel = setup.model
    for each in (each for each in setup.sets.values() if isinstance(each, OwnSet)):
        say(f"{each.title}: {len(each):,} of {each.found:,} images, at {'x'.join(map(str, model.input_shape))}.")
        if each.skipped:
            say(f"  Unreadable or not used: {len(each.skipped):,}.")
            _say_some([f"{name}: {why}" for name, why in each.skipped], say)
    if setup.match:
        say("Labels:")
        _say_some([f"{label} -> {index} ({model.classes[index]})" for label, index in setup.match.indices.items()], say)
    checked = check(setup)
    if sheet:
        with staged(sheet) as scratch:
            scratch.write_bytes(check_png(checked.images, checked.captions))
        say(f"The first images, as the model gets them, are in {sheet}.")
    if checked.accuracy is None:
        say("The data has no labels, so the set-up cannot be checked by its accuracy.")
    else:
        say(f"Clean accuracy: {checked.accuracy:.1%} on {checked.checked} images.")
    if not skip_check:
        checked.refuse_if_wrong(setup)


def _say_some(lines: list[str], say: Say) -> None:
    for line in lines[:LISTED] + [f"and {len(lines) - LISTED:,} more"] * (len(lines) > LISTED):
        say(f"  {line}")
