"""Whether a classifier does no better than guessing, which nearly always means that it was set up wrongly."""

import math

from torch import Tensor


def chance_of(labels: Tensor, predictions: Tensor, classes: int) -> float:
    """The accuracy of guessing: evenly, or with the classifier's own preferences if that gets more."""
    if len(labels.unique()) < 2:
        return 1 / classes
    shares = [each.bincount(minlength=classes).double() / len(each) for each in (labels, predictions)]
    return max(1 / classes, float(shares[0] @ shares[1]))


def is_near_chance(accuracy: float, chance: float, images: int) -> bool:
    """Whether accuracy is above chance by no more than luck gives, or than a tenth of the way to perfect."""
    luck = 2.33 * math.sqrt(chance * (1 - chance) / images)
    return accuracy < chance + min(max(0.1 * (1 - chance), luck), 0.5 * (1 - chance))
