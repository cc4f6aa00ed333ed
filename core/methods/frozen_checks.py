"""What stops a fit on frozen networks before it begins."""

import torch

from ..backbones.module.probing import probe_images
from ..backbones.trunk import Trunk
from ..measures.chance import chance_of, is_near_chance
from ..runtime.devices import full_precision
from ..runtime.errors import DoubtscopeError
from ..training.features import FeatureTask

CHECKED = 200  # So many training images show whether a start fits the data.
ROUNDING = 1e-3  # As a share of the distance between two images' features.


def check_start(task: FeatureTask) -> None:
    """Stop if the start does no better than guessing, as a wrong set-up would still give a plausible model."""
    some = task.training.take(list(range(min(len(task.training), CHECKED))))
    logits = task.features_of(some, "Checking the start").logits
    assert logits is not None and task.trunks.start
    predictions = logits.argmax(1).cpu()
    accuracy, chance = (
        float((predictions == some.labels).double().mean()),
        chance_of(some.labels, predictions, task.classes),
    )
    if is_near_chance(accuracy, chance, len(some)):
        raise DoubtscopeError(
            f"The start is right on {accuracy:.0%} of {len(some)} images, and chance is {chance:.0%}, so nothing was "
            "fitted. Likely causes: it numbers its classes otherwise; its preprocessing is missing, as images arrive "
            f"in 0..1 and in RGB order; the size {'x'.join(map(str, task.trunks.start.origin.shape))} is not "
            "training's; its weights were not loaded. If all that is right, add --skip-check."
        )


@torch.no_grad()
def check_hides_pixels(trunk: Trunk) -> None:
    """Refuse features that are an affine function of the pixels: those of two images' mean are then their mean."""
    noise = probe_images(trunk.origin.shape)
    dark, bright = noise[0] ** 3, 1 - noise[1] ** 3
    with full_precision(trunk.device):
        first, second, middle = trunk.features(torch.stack([dark, bright, (dark + bright) / 2]))
    if (middle - (first + second) / 2).norm() < ROUNDING * (first - second).norm():
        raise DoubtscopeError(
            f"The features of {trunk.origin.description} are only weighted sums of the pixels, so a familiarity file "
            "would hold your pictures. Give another --backbone, or choose another method."
        )
