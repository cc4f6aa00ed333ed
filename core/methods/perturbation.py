"""θ* + σε around a trained network: Proposition 3.1 in Ma's report."""

import torch

from ..backbones.lenet.posterior import Posterior
from ..training.loop import Fitting, Task
from .variational import Gaussian

SIGMAS = [1e-3 * 2 ** (step / 3) for step in range(28)]
TOLERANCE = 1.05


def fit(task: Task, start: Posterior) -> Fitting:
    """σ grows until the validation NLL is 5% above the lowest so far: the most spread that costs next to nothing."""
    network = start.mean
    lowest = torch.inf
    for sigma in SIGMAS:
        posterior = Gaussian(task.architecture, network, torch.full_like(network, sigma))
        nll = task.validate(posterior)["nll"]
        if nll > TOLERANCE * lowest:
            return
        lowest = min(lowest, nll)
        yield posterior, {"sigma": sigma}
