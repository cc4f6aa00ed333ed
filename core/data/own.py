"""A user's images as a data set. Each is decoded once and kept in a temporary file, so memory does not grow."""

import hashlib
import io
import math
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
import torch
from torch import Tensor

from ..runtime.errors import DoubtscopeError
from ..runtime.seeds import stream
from .containers.entries import Listing, Skipped
from .contents import as_image, check_not_normalised, content_hashes, measure, prepared_hash
from .datasets import Dataset
from .framing import Framing
from .pixels import MAX_SIDE, Shape
from .scales import Extent, Scale, shared_scales

UNLABELLED = -1
SURVEYED_ARRAYS = 100
SEEN = "The model saw it in training."
_PLAIN_SCALES: tuple[dict[str, Scale], ...] = ({}, {"integer": Scale(0, 255)}, {"float": Scale(0, 1)})


def narrowed(image: Tensor) -> Tensor:
    """The image as bytes where that loses nothing, and else as it is."""
    small = (255 * image).round().byte()
    return (small if (small / 255).equal(image) else image).contiguous()


def widened(values: Tensor) -> Tensor:
    return values if values.is_floating_point() else values / 255


class PixelFile:
    """Images one after another: as bytes where that loses nothing, else as floats.

    The system removes the file when the process ends, however it ends. As no other process can open it, a pickle
    carries the pixels themselves, and the copy keeps them in memory.
    """

    def __init__(self, shape: Shape, in_memory: bool) -> None:
        self.shape, self.digest = shape, b""
        self._places: list[tuple[int, np.dtype]] = []  # Each image's offset and type.
        self._use(io.BytesIO() if in_memory else TemporaryFile(prefix="doubtscope-"))  # noqa: SIM115

    def _use(self, file: IO[bytes]) -> None:
        self._file, self._lock = file, threading.Lock()
        weakref.finalize(self, file.close)

    def __getstate__(self) -> tuple[Any, ...]:
        with self._lock:
            self._file.seek(0)
            return self.shape, self.digest, self._places, self._file.read()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.shape, self.digest, self._places, content = state
        self._use(io.BytesIO(content))

    def append(self, image: Tensor) -> None:
        values = narrowed(image).numpy()
        self.digest = hashlib.sha256(self.digest + values.tobytes()).digest()
        with self._lock:
            self._places.append((self._file.seek(0, io.SEEK_END), values.dtype))
            self._file.write(values.data)

    def read(self, index: int) -> Tensor:
        offset, dtype = self._places[index]
        with self._lock:
            self._file.seek(offset)
            content = self._file.read(math.prod(self.shape) * dtype.itemsize)
        return widened(torch.tensor(np.frombuffer(content, dtype)).view(self.shape))


@dataclass(frozen=True, eq=False, repr=False)
class OwnSet(Dataset):
    """A user's prepared images. `pixels` holds positions in `file`, and a tuple is empty or has an entry for each."""

    file: PixelFile = field(repr=False)
    files: tuple[str, ...] = field(repr=False)  # The images' names.
    skipped: tuple[Skipped, ...]
    found: int  # How many images the whole set has.
    notes: tuple[str, ...] = ()  # How the set was read and prepared.
    given_labels: tuple[str, ...] = field(default=(), repr=False)  # The labels as the data spells them.
    splits: tuple[str, ...] = field(default=(), repr=False)
    hashes: tuple[list[str], ...] = field(default=(), repr=False)  # Only for training. The last is `prepared_hash`.

    @cached_property
    def images(self) -> Tensor:
        return torch.stack([self.file.read(position) for position in self.pixels])

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.file.digest + self.pixels.tobytes() + self.labels.numpy().tobytes()).hexdigest()


@dataclass(frozen=True, eq=False)
class Surveyed:
    """A listing with its pixels' scale, and the shape of every readable image."""

    listing: Listing
    shapes: dict[int, Shape]
    unreadable: list[Skipped]

    @classmethod
    def of(cls, listing: Listing) -> "Surveyed":
        """Read every file's header. Of arrays a sample will do, if its values plainly run to 1 or to 255."""
        everything = range(len(listing.names))
        sample = everything if listing.are_files else everything[:: math.ceil(len(everything) / SURVEYED_ARRAYS)]
        shapes, unreadable, scales = _survey(listing, sample)
        if len(sample) < len(everything) and (not shapes or scales not in _PLAIN_SCALES):
            shapes, unreadable, scales = _survey(listing, everything)
        if listing.whole and scales not in _PLAIN_SCALES:  # The other splits are of the same set.
            scales = _survey(listing.whole, range(len(listing.whole.names)))[2]
        if shapes:
            usual = next(iter(shapes.values()))
            shapes = {index: shapes.get(index, usual) for index in everything if index not in unreadable}
        for kind, (black, white) in scales.items():
            listing = listing.noting(
                f"{kind.title()} pixels are read with {black:,.6g} as black and {white:,.6g} as white."
            )
        return cls(replace(listing, scales=scales), shapes, list(unreadable.values()))

    def _readable(self) -> dict[int, Shape]:
        """The readable images' shapes. It is an error if there are none."""
        if not self.shapes:
            raise DoubtscopeError(f"No image of {self.listing.title} can be read. {': '.join(self.unreadable[0])}")
        return self.shapes

    def shape(self, size: tuple[int, ...] | None) -> Shape:
        """The shape [C,H,W] with the stated height and width, or else the images' own. It is grey if they all are."""
        shapes, advice = self._readable(), "Give one with --size, or wrap's size=."
        examples = {shape[1:]: self.listing.names[index] for index, shape in reversed(shapes.items())}
        height, width = size[-2:] if size else next(iter(examples))
        if not size and len(examples) > 1:
            mixed = " and ".join(f"{name} is {sides[0]}x{sides[1]}" for sides, name in list(examples.items())[:2])
            raise DoubtscopeError(f"The images have mixed sizes: {mixed}. {advice}")
        if max(height, width) > MAX_SIDE:
            raise DoubtscopeError(f"The images' own size is over {MAX_SIDE:,} pixels a side. {advice}")
        return max(shape[0] for shape in shapes.values()), height, width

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
        framing: Framing | None = None,
        seen: Set[str] = frozenset(),
        for_training: bool = False,
        on_image: Callable[[int], object] = int,
        in_memory: bool = False,
    ) -> OwnSet:
        """Up to `count` images by a seeded shuffle. Those that have a hash in `seen` are passed over."""
        listing, file, kept, hashes = self.listing, PixelFile(shape, in_memory), dict[int, str](), []
        skipped = [*listing.skipped, *self.unreadable]
        readable = torch.tensor(list(self._readable()))
        for index in readable[torch.randperm(len(readable), generator=stream(seed, "shuffle"))].tolist():
            if len(kept) == count:
                break
            try:
                content = listing.read(index)
                own = self._hashes(index, content, shape[0]) if seen or for_training else []
                if not seen.isdisjoint(own):
                    raise DoubtscopeError(SEEN)
                image, how = as_image(content, listing.scales, shape, find_ink, framing)
                if own and (last := prepared_hash(image)) in seen:
                    raise DoubtscopeError(SEEN)
            except DoubtscopeError as error:
                skipped.append((listing.names[index], str(error)))
                continue
            kept[index] = how
            file.append(image)
            hashes += [[*own, last]] if for_training else []
            on_image(len(kept))
        left_out = sum(why == SEEN for _, why in skipped)
        notes = [f"Left out: {left_out:,} images that the model saw in training or validation."] if left_out else []
        if len(kept) < 2:
            why = notes[0] if notes else ": ".join(skipped[-1]) if skipped else ""
            raise DoubtscopeError(f"{listing.title} has fewer than two usable images. {why}".strip())

        def of_kept(values: Any) -> tuple[str, ...]:
            return tuple(values[index] for index in kept) if values else ()

        given = of_kept(listing.labels) if indices else ()
        labels = torch.tensor([indices[label] for label in given] if indices and given else [UNLABELLED] * len(kept))
        return OwnSet(
            *(name, listing.title, classes, np.arange(len(kept)), labels),
            file=file,
            files=of_kept(listing.names),
            skipped=tuple(sorted(skipped)),
            found=len(listing.names),
            notes=(*listing.notes, *notes, *self._preparations(kept, shape, framing)),
            given_labels=given,
            splits=of_kept(listing.splits),
            hashes=tuple(hashes),
        )

    def _hashes(self, index: int, content: Any, channels: int) -> list[str]:
        hashes = content_hashes(content, self.listing.scales, channels)
        if self.listing.original:
            with suppress(DoubtscopeError):  # A data set may load files that are no pictures.
                hashes += content_hashes(self.listing.original(index), {}, channels)
        return hashes

    def _preparations(self, kept: dict[int, str], shape: Shape, framing: Framing | None) -> Iterator[str]:
        """What was done to the images, other than resizing. `kept` has `Prepared.how` for each."""
        _, height, width = shape
        counts = Counter(kept.values())
        if searched := counts["ink"] + counts["photo"]:
            yield (
                f"{searched:,} pictures were searched for ink. In {counts['ink']:,} a digit was found, and was cropped "
                f"and centred as in MNIST; {counts['photo']:,} went in whole."
            )
        if framing and counts["framed"]:
            yield f"{counts['framed']:,} pictures were {framing.description}, as the pretrained network expects."
        sides = (self.shapes[index][1:] for index, how in kept.items() if how == "cropped")
        if cropped := sum(rows * width != columns * height for rows, columns in sides):
            yield f"{cropped:,} images have other proportions than {height}x{width}, and were cropped to their centre."


def _survey(listing: Listing, indices: Iterable[int]) -> tuple[dict[int, Shape], dict[int, Skipped], dict[str, Scale]]:
    """These images' shapes, why the others among them cannot be read, and the scales that hold their values."""
    shapes, unreadable, extents = {}, {}, list[Extent]()
    for index in indices:
        try:
            shapes[index], extent = measure(listing.read(index))
        except DoubtscopeError as error:
            unreadable[index] = listing.names[index], str(error)
        else:
            extents += [extent] if extent else []
    scales = shared_scales(listing.title, extents)
    if extents and not listing.are_files:
        lowest = min(extents, key=lambda extent: extent.low)
        check_not_normalised(f"An image of {listing.title}", lowest, scales[lowest.kind])
    return shapes, unreadable, scales
