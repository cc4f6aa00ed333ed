"""A Kronecker-factored Laplace approximation on a trained network's last layer.

Daxberger et al., "Laplace Redux". The curvature is the sum over images of diag(p) − ppᵀ, Kronecker times the mean of
φφᵀ. The prior's precision maximises the marginal likelihood.
"""

import torch
from torch import Tensor

from ..backbones.backbone import Backbone
from ..training.task import HeadFitting, Task
from . import point
from .last_layer import GaussianHead
from .method import Method

LOG_PRECISIONS = -4, 6, 1001  # The range searched, in powers of ten, and the number of points.


def fit_head(task: Task, backbone: Backbone) -> HeadFitting:
    head, precision = around(backbone.last_layer, task.features(backbone))
    yield head, {"prior_precision": precision}


def around(layer: Tensor, features: Tensor) -> tuple[GaussianHead, float]:
    """The posterior around a last layer for the training images' features [N,D+1], and its prior's precision."""
    features, matrix = features.cpu().double(), layer.cpu().double()
    probs = (features @ matrix.T).softmax(1)
    output_scales, outputs = torch.linalg.eigh(probs.sum(0).diag() - probs.T @ probs)
    input_scales, inputs = torch.linalg.eigh(features.T @ features / len(features))
    curvature = output_scales.clamp_min(0).outer(input_scales.clamp_min(0))
    precisions = torch.logspace(*LOG_PRECISIONS, dtype=torch.float64)
    # Twice the negative log marginal likelihood, without the likelihood, which the precision does not change.
    costs = precisions * matrix.square().sum() + (curvature.flatten() / precisions[:, None]).log1p().sum(1)
    precision = precisions[costs.argmin()]
    tensors = ((curvature + precision).rsqrt(), outputs, inputs)
    return GaussianHead(layer, *(each.contiguous().to(layer) for each in tensors)), float(precision)


ABOUT = "a Gaussian from the last layer's curvature"
METHOD = Method(ABOUT, point.RECIPES, (GaussianHead,), fit_head=fit_head, builds_on="point")
