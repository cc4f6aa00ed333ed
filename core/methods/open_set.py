"""A variational LeNet that knows when an image belongs to none of its classes.

A few units of the last hidden layer are alarms. They are taught to fire on made-up outliers and to be silent on the
data, clean or damaged. The data therefore says nothing about their weights in the last layer, which keep a wide prior.
When an alarm fires, each draw adds other large numbers to the logits, and the draws disagree: epistemic.
"""

import math
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from ..backbones.lenet.stacked import CONVOLUTIONS, Architecture, Weights, dense, features
from ..data.catalogue import OWN
from ..data.shifts import SHIFTS
from ..training.loop import adam, descend, mean_nll
from ..training.muon import Muon
from ..training.recipe import Recipe
from ..training.task import Fitting, LeNetTask
from ..training.teaching import Teaching
from .method import Method
from .variational import Gaussian, kl, softplus

ALARMS = 12  # Of the 84 units.
ALARM_STD = 2.0  # The width of the prior on their weights in the last layer.
LOOK_ALIKES = 0.03  # Some outliers happen to look like the data. None costs more than −log of this.
MODESTY = 0.05  # The weight of the loss that makes the other units unsure about outliers.
DAMAGED_OUTLIERS, PILED = 0.25, 0.2


def fit(task: LeNetTask) -> Fitting:
    """Fit the Gaussian on the ELBO, with the alarms' loss added. Muon moves its means, and Adam its widths."""
    recipe, architecture, teaching = task.recipe, task.architecture, Teaching(task, DAMAGED_OUTLIERS, PILED)
    mean = task.initial_weights().requires_grad_()
    rho = torch.full_like(mean, recipe.initial_rho).requires_grad_()

    def objective(
        images: Tensor, labels: Tensor, mean: Tensor, rho: Tensor, noise: Tensor, extra: Tensor, extra_labels: Tensor
    ) -> tuple[Tensor, Tensor]:
        std, labels = softplus(rho), torch.cat([labels, extra_labels])
        weights = architecture.unflatten(torch.addcmul(mean, std, noise))
        logits, odds = logits_and_odds(task.standardise(torch.cat([images, extra])), weights)
        own = len(labels)
        missed = -torch.logaddexp(F.logsigmoid(odds[own:]), odds.new_full((), math.log(LOOK_ALIKES)))
        boldness = -logits[0, own:].log_softmax(1).mean(1)
        taught = (F.softplus(odds[:own]).sum() + missed.sum() + MODESTY * boldness.sum()) / own
        prior = recipe.beta / len(task.images) * kl(mean, std, recipe.prior_std)
        return mean_nll(logits[:, :own], labels) + taught + prior, logits[:, : len(images)]

    steps = Muon(mean, architecture, recipe, task.steps).step, adam([rho], task)
    for figures in descend(
        task,
        [mean, rho],
        objective,
        lambda: [step() for step in steps],
        lambda: [task.normals(*mean.shape), *teaching.batch()],
    ):
        std = softplus(rho.detach())
        yield with_alarms(architecture, mean.detach().clone(), std.clone()), figures | {"sigma": float(std.mean())}


def logits_and_odds(images: Tensor, weights: Weights) -> tuple[Tensor, Tensor]:
    """One network's logits [1,N,K] without the alarms, and the alarms' log odds [N] that an image is an outlier."""
    first, second, last = weights[CONVOLUTIONS:]
    alarms, others = dense(dense(features(images, weights), first).relu(), second).tensor_split([ALARMS], 2)
    return dense(F.pad(others.relu(), (ALARMS, 0)), last).float(), alarms[0].float().logsumexp(1)


def with_alarms(architecture: Architecture, mean: Tensor, std: Tensor) -> Gaussian:
    """Connect the alarms to the last layer. It writes to the means and the widths [1,P] that training has found."""
    architecture.unflatten(mean)[-1].weight[..., :ALARMS] = 0
    architecture.unflatten(std)[-1].weight[..., :ALARMS] = ALARM_STD
    return Gaussian(architecture, mean[0], std[0])


_ANY_DATA = Recipe(
    epochs=40,
    beta=0.002,
    prior_std=0.2,
    learning_rate=0.02,
    decay=0.02,
    translate=2,
    noisy=0.5,
    outliers=0.5,
    shifts=tuple(SHIFTS),
)
RECIPES = {
    "mnist": replace(
        _ANY_DATA, epochs=80, validation=5000, translate=1, warp=0.12, handwriting=0.3125, noisy=0.375, outliers=0.875
    ),
    "cifar10": replace(_ANY_DATA, mirror=True),
    OWN: _ANY_DATA,
}
ABOUT = "a Gaussian for every weight, taught to agree on noise and to disagree on made-up characters and shapes"
METHOD = Method(ABOUT, RECIPES, (Gaussian,), fit, has_prior=True)
