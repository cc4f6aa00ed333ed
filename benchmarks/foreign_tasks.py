"""The tasks on which familiarity is measured: own images, and foreign ones that look just like them.

They are read from one folder. It holds `flowers`, which is TensorFlow's flower photos split into train/ and val/,
`imagenette` with its ten synset folders, and `cifar100.npz` with CIFAR-100's test images as `x_test`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from core import load_dataset
from core.data.containers.listings import list_images
from core.data.own import Surveyed
from core.data.pixels import fit, to_images
from core.training.splits import own_data

SHAPE = 3, 112, 112
FAR = 300  # Images of each far set.
IMAGENETTE_HELD_OUT = 2, 5, 8  # The cassette player, the French horn and the golf ball.
IMAGENETTE_TRAINING = 100  # The first photos of each class by name.
CIFAR_TRAINING, CIFAR_TESTED, CIFAR_FOREIGN = 5000, 3000, 1000


@dataclass(frozen=True)
class Fold:
    data: Any  # What is trained on.
    labels: Tensor  # For each of the task's images, its class in this fold, or −1 if it is foreign.


@dataclass(frozen=True)
class ForeignTask:
    images: Tensor  # The test images, own and near foreign, in random order.
    far: dict[str, Tensor]
    folds: list[Fold]
    training_images: int | None = None


def _photos(folder: Path) -> tuple[Tensor, Tensor, Tensor]:
    """The photos in random order, their labels, and the place of each among its class's file names."""
    data = own_data(folder, SHAPE)
    labelled = [*zip(data.labels.tolist(), data.files, strict=True)]
    places = [sum(other == label and name < file for other, name in labelled) for label, file in labelled]
    return data.images, data.labels, torch.tensor(places)


def _some(folder: Path, shape: Any) -> Tensor:
    return Surveyed.of(list_images(folder, labelled=False)).prepare("far", shape, FAR).images


def _far(shape: Any, **photos: Path) -> dict[str, Tensor]:
    sets = {name: load_dataset(name) for name in ("notmnist", "mnist")}
    graphics = {name: fit(each.take(each.shuffled_order(0)[:FAR]).images, shape) for name, each in sets.items()}
    return graphics | {name: _some(folder, shape) for name, folder in photos.items()}


def _without(held_out: list[int], images: Tensor, labels: Tensor, tested: Tensor) -> Fold:
    kept = ~torch.isin(torch.arange(int(labels.max()) + 1), torch.tensor(held_out))
    renumbered = torch.where(kept, kept.cumsum(0) - 1, -1)
    own = kept[labels]
    return Fold(((255 * images[own]).round().byte(), renumbered[labels[own]]), renumbered[tested])


def tasks(photos: Path) -> dict[str, Callable[[], ForeignTask]]:
    """For each task's name, a function that reads it."""
    flowers, imagenette, cifar100 = (photos / name for name in ("flowers", "imagenette", "cifar100.npz"))

    def of_flowers() -> ForeignTask:
        (images, labels, _), (tested, truth, _) = _photos(flowers / "train"), _photos(flowers / "val")
        folds = [_without([each], images, labels, truth) for each in labels.unique().tolist()]
        return ForeignTask(tested, _far(SHAPE, imagenette=imagenette), folds)

    def of_cifar() -> ForeignTask:
        own, other = load_dataset("cifar10").take(list(range(CIFAR_TESTED))), np.load(cifar100)["x_test"]
        images = torch.cat([own.images, to_images(other[:CIFAR_FOREIGN])])
        labels = torch.cat([own.labels, torch.full((CIFAR_FOREIGN,), -1)])
        order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(0))
        return ForeignTask(images[order], _far(images.shape[1:]), [Fold("cifar10", labels[order])], CIFAR_TRAINING)

    def of_imagenette() -> ForeignTask:
        images, labels, places = _photos(imagenette)
        trains = places < IMAGENETTE_TRAINING
        tested = ~trains | torch.isin(labels, torch.tensor(IMAGENETTE_HELD_OUT))
        fold = _without([*IMAGENETTE_HELD_OUT], images[trains], labels[trains], labels[tested])
        return ForeignTask(images[tested], _far(SHAPE, flowers=flowers / "val"), [fold])

    return {"flowers": of_flowers, "cifar10": of_cifar, "imagenette": of_imagenette}
