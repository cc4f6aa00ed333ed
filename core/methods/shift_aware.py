"""Networks whose two uncertainties separate, because both are trained in.

Every member learns the labels of noisy images too, so the members agree that those are ambiguous: aleatoric.
On synthetic outliers member k learns to answer class k, so they disagree off the data: epistemic.
"""

from dataclasses import replace

import torch
from torch import Tensor

from ..backbones.lenet.posterior import Members
from ..backbones.lenet.stacked import Architecture, logits
from ..data.pixels import SIDE
from ..data.shifts import NOISES
from ..data.shifts.applying import shift
from ..runtime.errors import DoubtscopeError
from ..runtime.seeds import MAX_SEED, stream
from ..training.augmentation import augment
from ..training.loop import descend, mean_nll
from ..training.muon import Muon
from ..training.outliers import TRAINING, outliers
from ..training.task import Fitting, LeNetTask
from . import point
from .method import Method

MAX_OUTLIERS, MAX_CLASSES = 30_000, 50


def fit(task: LeNetTask) -> Fitting:
    """Train one member for each class. They are last layers on `recipe.members` separate trunks."""
    recipe, classes = task.recipe, task.architecture.classes
    if classes > MAX_CLASSES:
        raise DoubtscopeError(f"shift-aware stores a network for each class, and takes at most {MAX_CLASSES} classes.")
    heads = classes // recipe.members
    branched = Architecture(task.architecture.channels, heads * classes)
    networks = task.initial_weights(recipe.members, branched).requires_grad_()
    generator = stream(recipe.seed, "noise and outliers")
    clean, noisy, foreign = (round(share * task.batch_size) for share in (1, recipe.noisy, recipe.outliers))
    count = min(MAX_OUTLIERS, 10 * len(task.images)) if foreign else 1
    pool = outliers(count, branched.channels, TRAINING, generator).to(task.device)

    def pick(source: Tensor, count: int) -> tuple[Tensor, Tensor]:
        chosen = torch.randint(len(source), (count,), generator=task.generator, device=task.device)
        return augment(source.index_select(0, chosen), recipe, task.jitter(count)), chosen

    def randomness() -> list[Tensor]:
        parts, labels = [task.images[:0]], task.labels[:0]
        if noisy:
            images, chosen = pick(task.images, noisy)
            parts, labels = [add_noise(images, generator)], task.labels[chosen]
        return [torch.cat([*parts, *([pick(pool, foreign)[0]] if foreign else [])]), labels]

    def objective(
        images: Tensor, labels: Tensor, networks: Tensor, extra: Tensor, extra_labels: Tensor
    ) -> tuple[Tensor, Tensor]:
        outputs = logits(task.standardise(torch.cat([images, extra])), branched.unflatten(networks)).float()
        outputs = outputs.unflatten(2, (heads, classes)).transpose(1, 2).flatten(0, 1)
        loss = mean_nll(outputs[:, : clean + noisy], torch.cat([labels, extra_labels]))
        if foreign:
            targets = outlier_targets(outputs[:, :clean].detach().softmax(2))
            disagreement = -(targets[:, None] * outputs[:, clean + noisy :].log_softmax(2)).sum(2).mean()
            loss = loss + foreign / (clean + noisy) * disagreement
        return loss, outputs[:, :clean]

    for figures in descend(task, [networks], objective, Muon(networks, branched, recipe, task.steps).step, randomness):
        yield Members.rounded(task.architecture, separate(networks.detach(), branched, classes)), figures


def add_noise(images: Tensor, generator: torch.Generator) -> Tensor:
    """Give a third of the images each Gaussian noise, Poisson noise and a box. A third of the boxes are not black."""
    parts = []
    for part, name in zip(images.tensor_split(len(NOISES)), NOISES, strict=True):
        strength, tone, seed = torch.rand(3, generator=generator, dtype=torch.float64).tolist()
        level = 1 + int(strength * SIDE) if name == "box" else strength
        colour = "black" if tone < 2 / 3 else "grey" if tone < 5 / 6 else "white"
        parts.append(shift(part, name, level, int(seed * MAX_SEED), colour=colour))
    return torch.cat(parts)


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


RECIPES = {
    "mnist": replace(point.RECIPES["mnist"], noisy=0.5, outliers=1.0, decay=0.02),
    "cifar10": replace(point.RECIPES["cifar10"], epochs=50, members=2, noisy=0.25, outliers=0.25, decay=0.03),
}
METHOD = Method("networks taught to agree on noise and to disagree on synthetic outliers", RECIPES, (Members,), fit)
