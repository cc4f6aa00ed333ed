"""A user's images as a data set. Each is decoded once and kept in a temporary file, so memory does not grow."""

import hashlib
import io
import os
import weakref
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import mkstemp
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..errors import DoubtscopeError
from ..seeds import stream
from .datasets import Dataset
from .images import prepare, read_header, read_picture
from .listings import Listing, Skipped
from .pixels import MAX_SIDE, Shape, fit

UNLABELLED = -1
SURVEYED_ARRAYS = 100


def _exact_bytes(image: Tensor) -> Tensor | None:
    """The image in 8 bits, if that loses nothing."""
    small = (255 * image).round().byte()
    return small if (small / 255).equal(image) else None


class PixelFile:
    """Images one after another: as bytes where that loses nothing, else as floats. A copy reads the same file."""

    def __init__(self, shape: Shape, in_memory: bool) -> None:
        self.shape, self.digest, self.path = shape, b"", ""
        self.places: list[np.ndarray | tuple[int, str]] = []  # The values themselves, or their offset and type.
        if not in_memory:
            handle, self.path = mkstemp(prefix="doubtscope-")
            os.close(handle)
            weakref.finalize(self, Path(self.path).unlink, missing_ok=True)

    def append(self, image: Tensor) -> None:
        small = _exact_bytes(image)
        values = (image if small is None else small).contiguous().numpy()
        self.digest = hashlib.sha256(self.digest + values.tobytes()).digest()
        if not self.path:
            self.places.append(values)
            return
        with Path(self.path).open("ab") as file:
            self.places.append((file.tell(), values.dtype.str))
            file.write(values.data)

    def read(self, index: int) -> Tensor:
        place = self.places[index]
        if isinstance(place, tuple):
            place = np.fromfile(self.path, place[1], int(np.prod(self.shape)), offset=place[0])
        values = torch.from_numpy(place).view(self.shape)
        return values if values.is_floating_point() else values / 255


@dataclass(frozen=True, eq=False)
class OwnSet(Dataset):
    """`pixels` holds positions in `file`."""

    file: PixelFile = field(repr=False)
    files: tuple[str, ...] = field(repr=False)  # The name of the image at each position.
    skipped: tuple[Skipped, ...]
    found: int  # Images in the whole set.

    @cached_property
    def images(self) -> Tensor:
        return torch.stack([self.file.read(position) for position in self.pixels])

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.file.digest + self.pixels.tobytes() + self.labels.numpy().tobytes()).hexdigest()


def image_hash(image: Tensor) -> str:
    return hashlib.blake2b(image.contiguous().numpy().data, digest_size=6).hexdigest()


def as_image(content: Any, shape: Shape, find_ink: bool | None = None) -> Tensor:
    """What a listing reads → [C,H,W] in 0..1."""
    if isinstance(content, Image.Image):
        content.save(file := io.BytesIO(), "TIFF")  # It holds every mode, so that one reader handles them all.
        content = file.getvalue()
    if isinstance(content, bytes):
        return prepare(read_picture(content, blank=True), shape, find_ink).image
    image = _array_image(content)
    if find_ink is None and len(image) in (1, 3) and (small := _exact_bytes(image)) is not None:
        # Then it is resized as its file would be.
        return prepare(Image.fromarray(small.permute(1, 2, 0).squeeze(2).numpy()), shape, None).image
    return fit(image, shape)


def _array_image(values: Any) -> Tensor:
    """A tensor has its channels first. An array has them on its shorter end."""
    channels_first = isinstance(values, Tensor)
    array = np.array(values.numpy(force=True) if channels_first else values)
    if array.ndim not in (2, 3) or array.dtype.kind not in "uifb":
        raise DoubtscopeError(f"It is {array.dtype} of shape {list(array.shape)}, not an image.")
    array, channels_first = (array[None], True) if array.ndim == 2 else (array, channels_first)
    image = torch.from_numpy(array.astype(np.float32)) / (255 if array.dtype.kind in "ui" else 1)
    if not (image.min() >= -1e-4 and image.max() <= 1 + 1e-4):
        raise DoubtscopeError(
            f"Its values run from {array.min():g} to {array.max():g}. Give integers to 255 or floats to 1, and leave "
            "normalising to wrap's preprocess=."
        )
    return (image if channels_first or image.shape[0] <= image.shape[2] else image.permute(2, 0, 1)).clamp(0, 1)


def _shape_of(content: Any) -> Shape:
    if isinstance(content, bytes):
        return read_header(content)
    if isinstance(content, Image.Image):
        return 1 if Image.getmodebase(content.mode) == "L" else 3, content.height, content.width
    channels, height, width = _array_image(content).shape
    return channels, height, width


@dataclass(frozen=True, eq=False)
class Surveyed:
    """A listing with the shape of every readable image. Files' headers are read, and the first few arrays."""

    listing: Listing
    shapes: dict[int, Shape]
    unreadable: list[Skipped]

    @classmethod
    def of(cls, listing: Listing) -> "Surveyed":
        shapes, unreadable, count = {}, [], len(listing.names)
        for index in range(count if listing.are_files else min(count, SURVEYED_ARRAYS)):
            try:
                shapes[index] = _shape_of(listing.read(index))
            except DoubtscopeError as error:
                unreadable.append((listing.names[index], str(error)))
        if not shapes:
            raise DoubtscopeError(f"No image of {listing.title} can be read. {': '.join(unreadable[0])}")
        rest = dict.fromkeys(range(len(shapes) + len(unreadable), count), next(iter(shapes.values())))
        return cls(listing, shapes | rest, unreadable)

    def shape(self, size: tuple[int, ...] | None) -> Shape:
        """The stated height and width, or else the images' own. They are grey only if all are."""
        channels, advice = max(shape[0] for shape in self.shapes.values()), "Give one with --size, or wrap's size=."
        examples = {shape[1:]: self.listing.names[index] for index, shape in self.shapes.items()}
        height, width = size[-2:] if size else next(iter(examples))
        if not size and len(examples) > 1:
            mixed = " and ".join(f"{name} is {sides[0]}x{sides[1]}" for sides, name in list(examples.items())[:2])
            raise DoubtscopeError(f"The images have mixed sizes: {mixed}. {advice}")
        if max(height, width) > MAX_SIDE:
            raise DoubtscopeError(f"The images' own size is over {MAX_SIDE:,} pixels a side. {advice}")
        return channels, height, width

    def _shuffled(self, seed: int) -> Iterator[int]:
        readable = list(self.shapes)
        return (readable[place] for place in torch.randperm(len(readable), generator=stream(seed, "shuffle")).tolist())

    def prepare(
        self,
        name: str,
        shape: Shape,
        count: int,
        seed: int = 0,
        *,
        classes: tuple[str, ...] = (),
        indices: Mapping[str, int] | None = None,
        find_ink: bool | None = None,
        seen: Collection[str] = (),
        on_image: Callable[[int], object] = int,
        in_memory: bool = False,
    ) -> OwnSet:
        """Up to `count` images by a seeded shuffle. Those whose hash is in `seen` are passed over."""
        listing, file, kept = self.listing, PixelFile(shape, in_memory), list[int]()
        skipped = [*listing.skipped, *self.unreadable]
        for index in self._shuffled(seed):
            if len(kept) == count:
                break
            try:
                image = as_image(listing.read(index), shape, find_ink)
                if seen and image_hash(image) in seen:
                    raise DoubtscopeError("The model saw it in training.")
            except DoubtscopeError as error:
                skipped.append((listing.names[index], str(error)))
                continue
            file.append(image)
            kept.append(index)
            on_image(len(kept))
        if len(kept) < 2:
            raise DoubtscopeError(
                f"{listing.title} has fewer than two usable images. {': '.join(skipped[-1]) if skipped else ''}".strip()
            )
        labels = [indices[listing.labels[index]] if indices and listing.labels else UNLABELLED for index in kept]
        files = tuple(listing.names[index] for index in kept)
        about = file, files, tuple(sorted(skipped)), len(listing.names)
        return OwnSet(name, listing.title, classes, np.arange(len(kept)), torch.tensor(labels), *about)
