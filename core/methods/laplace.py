"""A Kronecker-factored Laplace approximation on a trained network's last layer.

Daxberger et al., "Laplace Redux". The curvature is the sum over images of diag(p) − ppᵀ, Kronecker times the mean of
φφᵀ. The prior's precision maximises the marginal likelihood.
"""

import torch
from torch import Tensor

from ..backbones.lenet.posterior import Posterior
from ..backbones.lenet.stacked import Architecture
from ..training.loop import Fitting, Task
from .last_layer import LastLayer, extended_features, last_matrix

LOG_PRECISIONS = -4, 6, 1001  # The range searched, in powers of ten, and the number of points.


def fit(task: Task, start: Posterior) -> Fitting:
    network = start.mean
    parts = [extended_features(task.standardise(part), task.architecture, network) for part in task.images.split(500)]
    posterior, precision = around(task.architecture, network, torch.cat(parts))
    yield posterior, {"prior_precision": precision}


def around(architecture: Architecture, network: Tensor, features: Tensor) -> tuple[LastLayer, float]:
    """The posterior for the training images' features [N,85], and its prior's precision."""
    features, matrix = features.cpu().double(), last_matrix(architecture, network).cpu().double()
    probs = (features @ matrix.T).softmax(1)
    output_scales, outputs = torch.linalg.eigh(probs.sum(0).diag() - probs.T @ probs)
    input_scales, inputs = torch.linalg.eigh(features.T @ features / len(features))
    curvature = output_scales.clamp_min(0).outer(input_scales.clamp_min(0))
    precisions = torch.logspace(*LOG_PRECISIONS, dtype=torch.float64)
    # Twice the negative log marginal likelihood, without the likelihood, which the precision does not change.
    costs = precisions * matrix.square().sum() + (curvature.flatten() / precisions[:, None]).log1p().sum(1)
    precision = precisions[costs.argmin()]
    tensors = ((curvature + precision).rsqrt(), outputs, inputs)
    return LastLayer(architecture, network, *(each.contiguous().to(network) for each in tensors)), float(precision)
