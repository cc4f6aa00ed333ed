"""Images that are arrays already, with labels that are names, indices or one-hot rows."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ...runtime.errors import DoubtscopeError
from ..datasets import Dataset
from ..labels import whole_number
from ..pixels import fit, to_floats
from .entries import Listing, clean_text

IMAGE_NAMES = ("images", "image", "imgs", "img", "x", "data", "pixel_values", "arr_0")
LABEL_NAMES = ("labels", "label", "targets", "target", "y", "class", "category", "arr_1")


def as_array(values: Any) -> np.ndarray:
    if isinstance(values, Tensor):
        return (values.float() if values.dtype == torch.bfloat16 else values).numpy(force=True)
    return np.asarray(values)


def of_arrays(title: str, count: int, read: Callable[[int], Any], labels: Any, classes: Any = ()) -> Listing:
    """List images whose `labels` are names, numbers, one-hot rows or None. Numbers index `classes`, if given."""
    names = _class_names(classes)
    texts = None if labels is None else label_texts(title, as_array(labels), count, names)
    stated = {name: index for index, name in enumerate(names)}
    return Listing(title, [f"image {index}" for index in range(count)], texts, read, are_files=False, stated=stated)


def _text(value: Any) -> str:
    return clean_text(value.decode(errors="replace") if isinstance(value, bytes) else str(value))


def _class_names(classes: Any) -> list[str]:
    """Give each class one distinct name. torchvision has "0 - zero", tuples of synonyms, and "crane" twice."""
    names = [re.sub(r"^(\d) - \w+$", r"\1", _text(each[0] if isinstance(each, tuple) else each)) for each in classes]
    counts = Counter(names)
    return [f"{name} ({index})" if counts[name] > 1 else name for index, name in enumerate(names)]


def label_texts(title: str, labels: np.ndarray, count: int, classes: list[str]) -> list[str]:
    """Each image's label as text, which is empty for an image without one."""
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


def is_pair(source: Any) -> bool:
    """Whether it is (images, labels), rather than one image and its label, or two images, samples or sets."""
    if not (isinstance(source, tuple | list) and len(source) == 2):
        return False
    images, labels = source
    are_images = all(map(_is_image, images)) if isinstance(images, list | tuple) else getattr(images, "ndim", 0) >= 3
    if isinstance(labels, list | tuple | range):
        return are_images and not any(_is_image(each) or isinstance(each, tuple | dict) for each in labels)
    return are_images and getattr(labels, "ndim", 0) in (1, 2)


def _is_image(item: Any) -> bool:
    return isinstance(item, Image.Image) or getattr(item, "ndim", 0) >= 2


def list_stack(images: Tensor | np.ndarray | Sequence[Any], labels: Any) -> Listing:
    if isinstance(images, Tensor | np.ndarray) and images.ndim not in (3, 4):
        raise DoubtscopeError(f"Expected images [N,H,W], [N,C,H,W] or [N,H,W,C], not {list(images.shape)}.")
    return of_arrays("The array", len(images), images.__getitem__, labels)


def list_dataset(data: Dataset, size: Sequence[int]) -> Listing:
    """List one of Doubtscope's own sets. Published pixels are resized once, in the way of `Dataset.images`."""
    published = data.pixels.ndim > 1  # Otherwise it holds a user's images that were prepared already.

    def read(index: int) -> Tensor:
        if not published:
            return data.take([index]).images[0]
        image = to_floats(data.pixels[index : index + 1])[0]
        return fit(image, (len(image), size[-2], size[-1]))

    listing = of_arrays(data.title, len(data), read, data.labels, data.classes)
    return replace(listing, original=data.pixels.__getitem__) if published else listing
