"""One number that divides all logits, chosen on validation images. It changes no label, and has no epistemic part.

Guo et al., "On Calibration of Modern Neural Networks".
"""

from torch import Tensor

from ..training.features import FeatureFitting, FeatureTask
from . import point
from .linear import cautious_nll, layer_to_build_on, lowest_among
from .method import Method
from .point import OneLayer

TEMPERATURES = [10 ** (step / 1000) for step in range(-2000, 2001)]


def best_temperature(logits: Tensor, labels: Tensor) -> float:
    return lowest_among(TEMPERATURES, lambda temperature: cautious_nll(logits / temperature, labels))


def fit_features(task: FeatureTask) -> FeatureFitting:
    layer = layer_to_build_on(task)
    logits = (task.validation_features.values @ layer.T).cpu().double()
    temperature = best_temperature(logits, task.validation.labels)
    yield OneLayer(layer / temperature), {"temperature": temperature}


ABOUT = "one network whose confidence is calibrated, with no epistemic part"
METHOD = Method(ABOUT, point.WITH_FEATURES, (OneLayer,), fit_features=fit_features, builds_on="point")
