"""Networks whose two uncertainties separate, because both are trained in.

Every member learns the labels of damaged images too, so the members agree that those are ambiguous: aleatoric.
On synthetic outliers member k learns to answer class k, so they disagree off the data: epistemic.
"""

from dataclasses import replace

import torch
from torch import Tensor

from ..backbones.lenet.posterior import Members
from ..backbones.lenet.stacked import Architecture, logits
from ..data.shifts import SHIFTS
from ..runtime.errors import DoubtscopeError
from ..training.loop import descend, mean_nll
from ..training.muon import Muon
from ..training.recipe import varied
from ..training.task import Fitting, LeNetTask
from ..training.teaching import Teaching
from . import point
from .method import Method

MAX_CLASSES = 50


def fit(task: LeNetTask) -> Fitting:
    """Train one member for each class. They are last layers on `recipe.members` separate trunks."""
    recipe, classes = task.recipe, task.architecture.classes
    if classes > MAX_CLASSES:
        raise DoubtscopeError(f"shift-aware stores a network for each class, and takes at most {MAX_CLASSES} classes.")
    heads = classes // recipe.members
    branched = Architecture(task.architecture.channels, heads * classes)
    networks = task.initial_weights(recipe.members, branched).requires_grad_()
    teaching = Teaching(task)
    clean, own = task.batch_size, task.batch_size + teaching.written + teaching.noisy

    def objective(
        images: Tensor, labels: Tensor, networks: Tensor, extra: Tensor, extra_labels: Tensor
    ) -> tuple[Tensor, Tensor]:
        outputs = logits(task.standardise(torch.cat([images, extra])), branched.unflatten(networks)).float()
        outputs = outputs.unflatten(2, (heads, classes)).transpose(1, 2).flatten(0, 1)
        loss = mean_nll(outputs[:, :own], torch.cat([labels, extra_labels]))
        if teaching.foreign:
            targets = outlier_targets(outputs[:, :clean].detach().softmax(2))
            disagreement = -(targets[:, None] * outputs[:, own:].log_softmax(2)).sum(2).mean()
            loss = loss + teaching.foreign / own * disagreement
        return loss, outputs[:, :clean]

    update = Muon(networks, branched, recipe, task.steps).step
    for figures in descend(task, [networks], objective, update, teaching.batch):
        yield Members.rounded(task.architecture, separate(networks.detach(), branched, classes)), figures


def outlier_targets(clean: Tensor) -> Tensor:
    """The targets [K,K] on outliers. Member k favours class k, as surely as it answers the clean images [K,N,K].

    A fully sure member would make the aleatoric part fall on foreign images, where it should not move.
    """
    classes = clean.shape[2]
    sureness = ((clean.square().sum(2).mean() * classes - 1) / (classes - 1)).clamp_min(0).sqrt()
    return sureness * torch.eye(classes, device=clean.device) + (1 - sureness) / classes


def separate(networks: Tensor, branched: Architecture, classes: int) -> Tensor:
    """Turn trunks with several last layers each into one whole LeNet for each last layer."""
    weight, bias = branched.unflatten(networks)[-1]
    trunks = networks[:, : -sum(branched.sizes[-2:])].repeat_interleave(branched.classes // classes, dim=0)
    return torch.cat([trunks, weight.reshape(len(trunks), -1), bias.reshape(len(trunks), -1)], dim=1)


_POINT = varied(point.RECIPES, shifts=tuple(SHIFTS))
RECIPES = {
    "mnist": replace(_POINT["mnist"], noisy=0.75, outliers=1.0, decay=0.02),
    "cifar10": replace(_POINT["cifar10"], epochs=60, members=2, noisy=0.375, outliers=0.25, decay=0.03),
}
METHOD = Method("networks taught to agree on noise and to disagree on synthetic outliers", RECIPES, (Members,), fit)
