"""Data sets and loaders in torch's manner."""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch.utils import data as torch_data
from torch.utils.data import ConcatDataset, DataLoader, IterableDataset, Subset, default_collate

from ...runtime.errors import DoubtscopeError
from ..images import read_bytes
from .arrays import IMAGE_NAMES, LABEL_NAMES, as_array, label_texts, of_arrays
from .entries import LIMITS, Listing, check_limits

SPOT_CHECKS = 8


def list_torch(source: Any, labelled: bool) -> Listing:
    """A torch data set or loader, or any sequence, of images or of (image, label) pairs."""
    loader = source if isinstance(source, DataLoader) else None
    dataset: Any = loader.dataset if loader is not None else source
    title = type(dataset).__name__
    if isinstance(dataset, IterableDataset):
        dataset = list(islice(dataset, LIMITS.files + 1))
        check_limits(title, len(dataset), 0, LIMITS)
    elif loader is not None:
        dataset = Subset(dataset, _sampled(loader))
    if isinstance(dataset, Mapping | bytes) or not (hasattr(dataset, "__getitem__") and hasattr(dataset, "__len__")):
        raise DoubtscopeError(f"Expected a path, a data set, a loader, images or (images, labels), not {title}.")

    def item(index: int) -> tuple[Any, Any]:
        if loader is None or loader.batch_sampler is None or loader.collate_fn is default_collate:
            return _image_and_label(dataset[index])
        images, labels = _image_and_label(loader.collate_fn([dataset[index]]))
        return images[0], None if labels is None else labels[0]

    def original(index: int) -> Any:
        whole, place = origins[index]
        return read_bytes(whole.samples[place][0]) if _is_image_folder(whole) else item(index)[0]

    origins = [_origin(dataset, index) for index in range(len(dataset))]
    labels, classes = None, ()
    if labelled and origins and item(0)[1] is not None:
        labels, classes = _torch_labels(title, lambda index: item(index)[1], origins)
    listing = of_arrays(title, len(origins), lambda index: item(index)[0], labels, classes)
    return replace(listing, original=original) if any(_is_image_folder(whole) for whole, _ in origins) else listing


def _origin(dataset: Any, index: int) -> tuple[Any, int]:
    """The data set that holds an item, under all subsets and concatenations, and the item's place in it."""
    if isinstance(dataset, Subset):
        return _origin(dataset.dataset, int(dataset.indices[index]) % len(dataset.dataset))  # type: ignore[arg-type]
    if isinstance(dataset, ConcatDataset):
        part = bisect_right(dataset.cumulative_sizes, index)
        return _origin(dataset.datasets[part], index - [0, *dataset.cumulative_sizes][part])
    return dataset, index


def _is_image_folder(dataset: Any) -> bool:
    return hasattr(dataset, "class_to_idx") and hasattr(dataset, "samples")


def _classes(dataset: Any) -> list[Any]:
    """A data set's class names in the order of their indices, which `class_to_idx` gives where the two differ."""
    classes, indices = getattr(dataset, "classes", None), getattr(dataset, "class_to_idx", None)
    names = list(classes) if isinstance(classes, list | tuple | np.ndarray) else []
    if not isinstance(indices, Mapping) or set(map(str, names)) != set(indices):
        return names
    fits = set(indices.values()) == set(range(len(names)))  # Not where classes were merged, or indices have gaps.
    return sorted(names, key=lambda name: indices[str(name)]) if fits else []


def _sampled(loader: DataLoader[Any]) -> list[int]:
    """The images that a loader draws from, in the data set's order, so that shuffling does not change a study."""
    if isinstance(loader.sampler, torch_data.RandomSampler | torch_data.WeightedRandomSampler):
        return list(range(len(loader.dataset)))  # type: ignore[arg-type]
    with torch.random.fork_rng(devices=[]):
        has_own_batches = loader.batch_size is None and loader.batch_sampler is not None
        batches: Any = loader.batch_sampler if has_own_batches else [loader.sampler]
        return sorted({int(index) for batch in batches for index in batch})


def _image_and_label(item: Any) -> tuple[Any, Any]:
    if isinstance(item, Mapping):
        image, label = (
            next((item[name] for name in names if name in item), None) for names in (IMAGE_NAMES, LABEL_NAMES)
        )
        if image is None:
            raise DoubtscopeError(f"The data's items have the keys {', '.join(map(str, item))}, and none is “image”.")
        return image, label
    if isinstance(item, tuple | list):
        return item[0], item[1] if len(item) > 1 else None
    return item, None


def _torch_labels(title: str, label: Callable[[int], Any], origins: list[tuple[Any, int]]) -> tuple[Any, Any]:
    """The labels that the items carry, and the data set's classes if those labels still index them.

    Its list of targets saves reading every image, where a few items agree with it and nothing transforms it.
    """

    def read(indices: Sequence[int]) -> np.ndarray:
        values = [as_array(label(index)) for index in indices]
        if len({value.shape for value in values}) > 1:
            raise DoubtscopeError(f"The labels of {title} differ in shape. Give each image one class.")
        return np.stack(values)

    def agree(labels: np.ndarray, targets: np.ndarray) -> bool:
        return label_texts(title, labels, len(labels), []) == label_texts(title, targets, len(targets), [])

    whole, places, everything = origins[0][0], [place for _, place in origins], range(len(origins))
    if any(each is not whole for each, _ in origins):  # The parts of a concatenation may number their classes apart.
        return read(everything), ()
    classes = _classes(whole)
    if getattr(whole, "targets", None) is None or len(whole.targets) != len(whole):
        return read(everything), classes
    targets, some = as_array(whole.targets)[places], everything[:: max(len(places) // SPOT_CHECKS, 1)]
    # An ImageFolder takes its labels from `samples`, and one that was edited there leaves `targets` as they were.
    is_edited = _is_image_folder(whole) and [whole.samples[place][1] for place in places] != targets.tolist()
    if not (is_edited or getattr(whole, "target_transform", None)) and agree(read(some), targets[some]):
        return targets, classes
    labels = read(everything)
    return labels, classes if agree(labels, targets) else ()
