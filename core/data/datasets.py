"""Loading a data set that is on this machine."""

import hashlib
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ..runtime.errors import DoubtscopeError, check_choice
from ..runtime.seeds import stream
from ..runtime.showing import brief
from .catalogue import CATALOGUE, HUMAN_COUNTS, TITLES, describe, location, sample_of
from .pixels import to_images


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    title: str
    classes: tuple[str, ...]
    pixels: np.ndarray = field(repr=False)  # The uint8 pixels as they were published.
    labels: Tensor = field(repr=False)  # [N]

    def __repr__(self) -> str:
        return brief("Data set", self.title, f"{len(self):,} images", f"{len(self.classes):,} classes")

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def images(self) -> Tensor:
        """The images as floats [N,C,32,32] in 0..1."""
        return to_images(self.pixels)

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(np.ascontiguousarray(self.pixels).data)
        digest.update(self.labels.numpy().tobytes())
        return digest.hexdigest()

    def caption(self, index: int) -> str:
        return f"label {self.classes[label]}" if (label := int(self.labels[index])) >= 0 else "no label"

    def take(self, indices: Tensor | list[int]) -> Self:
        return replace(self, pixels=self.pixels[np.asarray(indices)], labels=self.labels[indices])

    def without(self, indices: Collection[int]) -> Self:
        return self.take(self.others(indices)) if indices else self

    def others(self, indices: Collection[int]) -> Tensor:
        """The indices that `without` keeps."""
        return torch.from_numpy(np.delete(np.arange(len(self)), list(indices)))

    def partners(self, indices: Tensor | list[int]) -> Self:
        """What a blend mixes into these images: for each, the next image of another class."""
        changes = (self.labels != self.labels.roll(1)).nonzero()[:, 0]
        changes = changes if len(changes) else torch.arange(len(self))  # One class, or no labels: the next image.
        return self.take(changes[torch.searchsorted(changes, torch.as_tensor(indices), right=True) % len(changes)])

    def shuffled_order(self, seed: int) -> Tensor:
        return torch.randperm(len(self), generator=stream(seed, "shuffle"))


def load_dataset(name: str, split: str = "test") -> Dataset:
    """Open a data set that is on this machine. It never starts a download.

    The result has `.images`, which are floats [N,C,32,32] in 0..1 on the CPU, `.labels` [N], which are class indices,
    and `.classes`, which are the classes' names.

    The sets "mnist-sample", "cifar10-sample", "letters-sample", "fashion-mnist-sample" and "characters-sample" come
    with Doubtscope. `name` may also be "mnist", "cifar10", "notmnist", "fashion-mnist", "omniglot" or "cifar100" once
    `download` has fetched that set. `split` is "test" or "train", but the samples, notMNIST and CIFAR-100 have a test
    split only. Omniglot's "train" split holds the two alphabets on which settings are chosen, and is never trained on.
    """
    check_choice("data set", name, CATALOGUE)
    check_choice("split", split, ("train", "test"))
    with _opened(name) as arrays:
        if split == "train" and "x_train" not in arrays:
            raise DoubtscopeError(f"{name} has a test split only.")
        pixels, labels = arrays[f"x_{split}"], arrays[f"y_{split}"]
    return Dataset(name, describe(name, split), CATALOGUE[name].classes, pixels, torch.tensor(labels).long())


def load_human_counts() -> Tensor:
    """How many people chose each class for each of CIFAR-10's test images, as integers [10000,10] in that set's order.

    They are from Peterson, Battleday, Griffiths and Russakovsky, "Human uncertainty makes classification more robust".
    """
    with _opened(HUMAN_COUNTS) as arrays:
        return torch.tensor(arrays["counts"]).long()


@contextmanager
def _opened(name: str) -> Iterator[Mapping[str, np.ndarray]]:
    path = location(name)
    if not path.is_file():
        instead = f", or use the embedded {sample_of(name)}" if sample_of(name) != name else ""
        raise DoubtscopeError(f"{TITLES[name]} is not on this machine. Run `doubtscope download {name}`{instead}.")
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            yield arrays
    except DoubtscopeError:
        raise
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise DoubtscopeError(f"{path} is damaged. Run `doubtscope download {name}` to get it again.") from error
