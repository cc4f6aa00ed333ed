"""Familiarity tells a bad picture of a known class from a good picture of an unknown one, on frozen features.

Yang, Zhou and Liu call this "Full-Spectrum Out-of-Distribution Detection". The usual detectors fail at it, as noise
is stranger to them than a new class is. Familiarity also knows damaged copies of the training images, and so can ask
which of the two explains an image better. docs/familiarity.md describes the steps.
"""

from dataclasses import asdict, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from ...runtime.errors import check_range
from ...training.features import FeatureFitting, FeatureTask
from ...training.recipe import FEATURES, Recipe
from ..frozen_checks import check_hides_pixels
from ..linear import best_linear, layer_to_build_on, minimise
from ..method import Method
from .examples import Examples, features_of_graphics, with_copies
from .head import Familiarity, Odds, mean_of
from .landmarks import Landmarks
from .rehearsal import rehearse, standardising, weights_for

COPIES, VALIDATION_COPIES = 4000, 500
MAX_FEATURES = 4096  # It keeps two matrices of this side.
PENALTY = 3.0  # On the cues' weights in the sharpness, against the sum of the validation examples' losses.
SHIFTS = ("gaussian", "poisson", "box", "rotation", "translation", "blur", "contrast", "salt-and-pepper", "jpeg")


def fit_features(task: FeatureTask) -> FeatureFitting:
    check_hides_pixels(task.trunks.backbone)
    held_out = task.validation_features
    check_range("For familiarity, the number of features", held_out.values.shape[1] - 1, 2, MAX_FEATURES)
    clean = task.training_features
    training = with_copies(task, task.training, clean, COPIES, "Features of damaged copies")
    validation = with_copies(
        task, task.validation, held_out, VALIDATION_COPIES, "Features of damaged validation images"
    )
    graphics, layers = features_of_graphics(task), [layer_to_build_on(task)]
    if not task.trunks.start:
        judge = validation.features.values, validation.labels
        layers.append(best_linear(training.features.values, training.labels, task.classes, judge).layer)
    rehearsed = rehearse(training, graphics, lambda done, total: task.progress("Rehearsing new classes", done, total))
    landmarks = Landmarks.of(training, graphics)
    weights = weights_for(rehearsed, landmarks.cues(held_out))
    yield calibrated(Familiarity(**asdict(landmarks), weights=weights, layers=torch.stack(layers)), validation), {}


def calibrated(fitted: Familiarity, validation: Examples) -> Familiarity:
    """Fit the sharpness, so that the mean of the draws is as sure as it is right. Clean examples count for half."""
    cues, is_clean = fitted.cues(validation.features), validation.is_clean
    odds, scaling = Odds.of(cues, fitted.weights), standardising(cues)
    logits = fitted.head_logits(validation.features, odds)
    shares = torch.where(is_clean, 0.5 / is_clean.sum(), 0.5 / (~is_clean).sum())

    def loss(row: Tensor) -> Tensor:
        sharpness = F.pad(cues, (0, 1), value=1) @ (row @ scaling)
        mean = mean_of(logits, odds._replace(sharpness=sharpness)).clamp_min(1e-30)
        losses = F.cross_entropy(mean.log(), validation.labels, reduction="none")
        return shares @ losses + PENALTY * row.square().sum() / len(cues) / 2

    (row,) = minimise(loss, torch.zeros_like(scaling[0]))
    return replace(fitted, weights=torch.cat([fitted.weights[:-1], (row @ scaling)[None]]))


ABOUT = "on any network's features, tells a bad picture from something never seen"
RECIPE = Recipe(shifts=SHIFTS, validation=1000)
METHOD = Method(ABOUT, {FEATURES: RECIPE, "mnist": RECIPE}, (Familiarity,), fit_features=fit_features, borrows=True)
