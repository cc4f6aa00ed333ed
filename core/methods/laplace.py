"""A Kronecker-factored Laplace approximation on a trained network's last layer.

Daxberger et al., "Laplace Redux". The curvature is the sum over images of diag(p) − ppᵀ, Kronecker times the mean of
φφᵀ. The prior's precision maximises the marginal likelihood.

That presumes that the layer was trained on these very images, and that they are many. With a few hundred photos and
thousands of weights it gives draws that are mostly noise. So on frozen features the precision is then raised until the
draws cost next to nothing on the validation images.
"""

from bisect import bisect_left
from dataclasses import replace

import torch
from torch import Tensor

from ..backbones.backbone import Backbone, Features
from ..training.features import FeatureFitting, FeatureTask
from ..training.task import HeadFitting, Task
from . import point
from .last_layer import GaussianHead
from .linear import cautious_nll, layer_to_build_on, lowest_among
from .method import Method

PRECISIONS = torch.logspace(-4, 6, 1001, dtype=torch.float64).tolist()
RISES = [10 ** (step / 8) for step in range(81)]  # The factors by which the precision may be raised.
TOLERANCE = 1.05  # The draws' validation NLL may be this many times the layer's own.
DRAWS = 30


def fit_head(task: Task, backbone: Backbone) -> HeadFitting:
    head, precision = around(backbone.last_layer, task.features(backbone))
    yield head, {"prior_precision": precision}


def fit_features(task: FeatureTask) -> FeatureFitting:
    widest, precision = around(layer_to_build_on(task), task.training_features.values)
    held, labels = Features(task.validation_features.values), task.validation.labels
    limit = TOLERANCE * cautious_nll(widest.plain_logits(held), labels)

    def narrowed(rise: float) -> GaussianHead:
        return replace(widest, std=(widest.std**-2 + (rise - 1) * precision).rsqrt())

    def is_cheap(rise: float) -> bool:
        logits = narrowed(rise).drawn_logits(held, DRAWS, task.recipe.seed, 0)
        return cautious_nll(logits.log_softmax(2).logsumexp(0), labels) <= limit

    rise = RISES[bisect_left(RISES[:-1], True, key=is_cheap)]
    yield narrowed(rise), {"prior_precision": rise * precision}


def around(layer: Tensor, features: Tensor) -> tuple[GaussianHead, float]:
    """The posterior around a last layer for the training images' features [N,D+1], and its prior's precision."""
    features, matrix = features.cpu().double(), layer.cpu().double()
    probs = (features @ matrix.T).softmax(1)
    output_scales, outputs = torch.linalg.eigh(probs.sum(0).diag() - probs.T @ probs)
    input_scales, inputs = torch.linalg.eigh(features.T @ features / len(features))
    curvature, size = output_scales.clamp_min(0).outer(input_scales.clamp_min(0)), matrix.square().sum()
    # Twice the negative log marginal likelihood, without the likelihood, which the precision does not change.
    precision = lowest_among(PRECISIONS, lambda each: float(each * size + (curvature / each).log1p().sum()))
    tensors = ((curvature + precision).rsqrt(), outputs, inputs)
    return GaussianHead(layer, *(each.contiguous().to(layer) for each in tensors)), precision


ABOUT = "a Gaussian from the last layer's curvature"
METHOD = Method(
    ABOUT, point.WITH_FEATURES, (GaussianHead,), fit_head=fit_head, builds_on="point", fit_features=fit_features
)
