"""Images that are arrays already: an .npz, tensors, Doubtscope's own data sets, and torch's data sets and loaders."""

import re
import shutil
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, RandomSampler, Subset, WeightedRandomSampler, default_collate

from ..errors import DoubtscopeError
from .datasets import Dataset
from .entries import LIMITS, Listing, check_limits, clean_text, read_split
from .files import open_zip
from .images import read_bytes
from .labels import whole_number
from .pixels import fit, to_floats

IMAGE_NAMES = ("x", "images", "image", "imgs", "img", "data", "pixel_values", "arr_0")
LABEL_NAMES = ("y", "labels", "label", "targets", "target", "class", "category", "arr_1")
CLASS_NAMES = ("classes", "class_names", "label_names")
SPOT_CHECKS = 8


def as_array(values: Any) -> np.ndarray:
    if isinstance(values, Tensor):
        return (values.float() if values.dtype == torch.bfloat16 else values).numpy(force=True)
    return np.asarray(values)


def of_arrays(title: str, count: int, read: Callable[[int], Any], labels: Any, classes: Any = ()) -> Listing:
    """`labels` are names, numbers or one-hot rows, or None. Numbers are indices of `classes`, if there are any."""
    names = _class_names(classes)
    texts = None if labels is None else _label_texts(title, as_array(labels), count, names)
    stated = {name: index for index, name in enumerate(names)}
    return Listing(title, [f"image {index}" for index in range(count)], texts, read, are_files=False, stated=stated)


def _text(value: Any) -> str:
    return clean_text(value.decode(errors="replace") if isinstance(value, bytes) else str(value))


def _class_names(classes: Any) -> list[str]:
    """torchvision calls MNIST's classes "0 - zero" and so on. ImageNet's have synonyms, and two are called "crane"."""
    names = [re.sub(r"^(\d) - \w+$", r"\1", _text(each[0] if isinstance(each, tuple) else each)) for each in classes]
    counts = Counter(names)
    return [f"{name} ({index})" if counts[name] > 1 else name for index, name in enumerate(names)]


def _label_texts(title: str, labels: np.ndarray, count: int, classes: list[str]) -> list[str]:
    if labels.ndim == 0 or len(labels) != count or labels.ndim > 2:
        raise DoubtscopeError(f"{title} has {count:,} images, but labels of shape {list(labels.shape)}.")
    if labels.size > count:
        if labels.dtype.kind not in "uifb" or not np.isin(labels, (0, 1)).all() or labels.sum(1).max() > 1:
            raise DoubtscopeError(f"{title} has several labels an image that are not one-hot. Give each one class.")
        labels = np.where(labels.any(1), labels.argmax(1), np.nan)
    values = (labels.astype(int) if labels.dtype == bool else labels).reshape(count).tolist()
    texts = ["" if value is None or value != value else _text(value) for value in values]  # NaN is no label.
    if classes or set(texts) == {"-1"}:  # torchvision's mark for an image without a label.
        texts = ["" if text in ("-1", "-1.0") else text for text in texts]

    def spelled(text: str) -> str:
        index = whole_number(text)
        if index is None or (text in classes and labels.dtype.kind not in "uifb"):
            return text
        if classes and index >= len(classes):
            raise DoubtscopeError(
                f"{title} names {len(classes):,} classes, so {index} is none of their indices, which count from 0."
            )
        return classes[index] if classes else str(index) if labels.dtype.kind == "f" else text

    spellings = {text: spelled(text) for text in sorted(set(texts))}
    return [spellings[text] for text in texts]


def list_npz(path: Path, labelled: bool, in_memory: bool) -> Listing:
    """Images are unpacked when they are first read: to a nameless temporary file, unless they are to stay in memory."""
    title, archive = clean_text(path.name), open_zip(path, path.name, LIMITS)
    members = {read_split(name.removesuffix(".npy")): name for name in archive.namelist()}

    def member(split: str, names: Sequence[str]) -> str | None:
        return next((members[split, name] for name in names if (split, name) in members), None)

    def load(name: str) -> np.ndarray:
        with _reading(title), archive.open(name) as file:
            return np.lib.format.read_array(file)

    @cache
    def images(name: str) -> np.ndarray:
        if in_memory:
            return load(name)
        with _reading(title), archive.open(name) as file:
            return _mapped(file)

    found = {split: name for split in sorted({split for split, _ in members}) if (name := member(split, IMAGE_NAMES))}
    found = {split: name for split, name in found.items() if split} or found
    label_names = {
        split: member(split, LABEL_NAMES) or member("", LABEL_NAMES if len(found) == 1 else ()) for split in found
    }
    if not found or (labelled and not any(label_names.values()) and len(members) > len(found)):
        listed = ", ".join(name.removesuffix(".npy") for name in members.values())
        raise DoubtscopeError(f"{title} has the arrays {listed}. Name them “images” and “labels”.")
    classes = load(name).ravel().tolist() if labelled and (name := member("", CLASS_NAMES)) else []
    names, labels, splits, places, stated = [], list[str](), [], [], {}
    for split, name in found.items():
        with _reading(title), archive.open(name) as file:
            count = _header(file)[0][0]
        given = load(label_name) if labelled and (label_name := label_names[split]) else None
        part = of_arrays(title, count, int, given, classes)
        names += [f"{split} {each}" if len(found) > 1 else each for each in part.names]
        labels += part.labels or [""] * count
        splits += [split] * count
        places += [(name, index) for index in range(count)]
        stated = dict(part.stated)

    def read(index: int) -> np.ndarray:
        name, place = places[index]
        return images(name)[place]

    return Listing(title, names, labels, read, are_files=False, stated=stated, splits=splits)


@contextmanager
def _reading(title: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise DoubtscopeError(f"{title} cannot be read as images with one label each: {error}.") from error


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    major, _ = np.lib.format.read_magic(file)
    read = np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
    shape, fortran, dtype = read(file)
    if dtype.kind not in "uifb" or len(shape) not in (3, 4):
        raise ValueError(f"its images are {dtype} of shape {list(shape)}, not numbers [N,H,W] or [N,H,W,C]")
    return shape, fortran, dtype


def _mapped(member: IO[bytes]) -> np.ndarray:
    shape, fortran, dtype = _header(member)
    with TemporaryFile() as file:
        shutil.copyfileobj(member, file)
        file.flush()
        return np.memmap(file, dtype, "r", shape=shape, order="F" if fortran else "C")


def is_pair(source: Any) -> bool:
    """Whether it is (images, labels)."""
    if not (isinstance(source, tuple | list) and len(source) == 2):
        return False
    images, labels = source
    are_labels = isinstance(labels, list | tuple | range) or getattr(labels, "ndim", 3) < 3
    return isinstance(images, Tensor | np.ndarray) and images.ndim >= 3 and are_labels


def list_stack(images: Tensor | np.ndarray, labels: Any) -> Listing:
    if images.ndim not in (3, 4):
        raise DoubtscopeError(f"Expected images [N,H,W], [N,C,H,W] or [N,H,W,C], not {list(images.shape)}.")
    return of_arrays("The array", len(images), images.__getitem__, labels)


def list_dataset(data: Dataset, labelled: bool, size: Sequence[int]) -> Listing:
    """One of Doubtscope's own. Published pixels are resized once, and as `Dataset.images` does it."""
    published = data.pixels.ndim > 1  # Otherwise it holds a user's images that were prepared already.

    def read(index: int) -> Tensor:
        if not published:
            return data.take([index]).images[0]
        image = to_floats(data.pixels[index : index + 1])[0]
        return fit(image, (len(image), size[-2], size[-1]))

    listing = of_arrays(data.title, len(data), read, data.labels if labelled else None, data.classes)
    return replace(listing, original=data.pixels.__getitem__) if published else listing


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

    whole, places = dataset, list(range(len(dataset)))
    while isinstance(whole, Subset):
        whole, places = whole.dataset, [int(whole.indices[place]) for place in places]
    labels, classes = None, ()
    if labelled and places and item(0)[1] is not None:
        labels, classes = _torch_labels(title, lambda index: item(index)[1], whole, places)
    listing = of_arrays(title, len(places), lambda index: item(index)[0], labels, classes)
    if hasattr(whole, "class_to_idx") and hasattr(whole, "samples"):  # torchvision's ImageFolder.
        return replace(listing, original=lambda index: read_bytes(whole.samples[places[index]][0]))
    return listing


def _sampled(loader: DataLoader[Any]) -> list[int]:
    """The images that a loader draws from, in the data set's order, so that shuffling does not change a study."""
    if isinstance(loader.sampler, RandomSampler | WeightedRandomSampler):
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


def _torch_labels(title: str, label: Callable[[int], Any], whole: Any, places: list[int]) -> tuple[Any, Any]:
    """The labels that the items carry, and the data set's classes if those labels still index them.

    Its list of targets saves reading every image, where a few items agree with it and nothing transforms it.
    """

    def read(indices: Sequence[int]) -> np.ndarray:
        values = [as_array(label(index)) for index in indices]
        if len({value.shape for value in values}) > 1:
            raise DoubtscopeError(f"The labels of {title} differ in shape. Give each image one class.")
        return np.stack(values)

    def agree(labels: np.ndarray, targets: np.ndarray) -> bool:
        return _label_texts(title, labels, len(labels), []) == _label_texts(title, targets, len(targets), [])

    classes, everything = getattr(whole, "classes", None), range(len(places))
    classes = classes if isinstance(classes, list | tuple | np.ndarray) else ()
    if getattr(whole, "targets", None) is None or len(whole.targets) != len(whole):
        return read(everything), classes
    targets, some = as_array(whole.targets)[places], everything[:: max(len(places) // SPOT_CHECKS, 1)]
    if not getattr(whole, "target_transform", None) and agree(read(some), targets[some]):
        return targets, classes
    labels = read(everything)
    return labels, classes if agree(labels, targets) else ()
