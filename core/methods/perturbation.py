"""Gaussian noise of one size σ on all of a trained network's weights, after Proposition 3.1 in Ma's report."""

import torch

from ..backbones.lenet.posterior import Posterior
from ..training.task import Fitting, LeNetTask
from . import point
from .method import Method
from .variational import Gaussian

SIGMAS = [1e-3 * 2 ** (step / 3) for step in range(28)]
TOLERANCE = 1.05


def fit(task: LeNetTask, start: Posterior) -> Fitting:
    """σ grows until the validation NLL is 5% above the lowest so far: the most spread that costs next to nothing."""
    network = start.mean
    lowest = torch.inf
    for sigma in SIGMAS:
        posterior = Gaussian(task.architecture, network, torch.full_like(network, sigma))
        nll = task.validate(posterior).nll
        if nll > TOLERANCE * lowest:
            return
        lowest = min(lowest, nll)
        yield posterior, {"sigma": sigma}


METHOD = Method("one network with Gaussian noise on its weights", point.RECIPES, (Gaussian,), fit, builds_on="point")
