"""The images that a guard is asked about, all of them and in their own order, as its model takes them."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from ...analysis.matching import reads_digits
from ...data.containers.arrays import as_array, list_stack
from ...data.containers.entries import Listing
from ...data.containers.listings import list_images
from ...data.contents import as_image, check_not_normalised
from ...data.images import SUFFIXES, read_bytes
from ...data.own import Surveyed
from ...data.pixels import as_batch
from ...data.scales import Extent, Scale
from ...model import Model
from ...runtime.errors import DoubtscopeError

VALUES_PER_CHUNK, IMAGES_PER_CHUNK = 2**22, 500


def chunk_size(model: Model) -> int:
    return min(max(VALUES_PER_CHUNK // torch.Size(model.input_shape).numel(), 1), IMAGES_PER_CHUNK)


def read_images(source: Any, model: Model) -> tuple[Sequence[str], Iterator[Tensor]]:
    """The images' names, and the images in chunks. One that cannot be read is an error, so that no answer moves up."""
    _check_axes(getattr(source, "shape", ()), model)
    if _is_prepared(source, model):
        images = as_batch(source, model.input_shape)
        if len(images):  # `predict` allows more, for unclipped noise. The promises do not hold for such pixels.
            check_not_normalised("The tensor", Extent.of(as_array(images)), Scale(0, 1))
        return [f"image {index}" for index in range(len(images))], iter(images.split(chunk_size(model)))
    listing = Surveyed.of(_listed(source)).listing

    def image(index: int) -> Tensor:
        try:
            content, find_ink = listing.read(index), reads_digits(model) or None
            return as_image(content, listing.scales, model.input_shape, find_ink, model.card.framing).image
        except DoubtscopeError as error:
            raise DoubtscopeError(f"{listing.names[index]}: {error}") from error

    chunks = torch.arange(len(listing.names)).split(chunk_size(model))
    return listing.names, (torch.stack([image(index) for index in chunk.tolist()]) for chunk in chunks)


def _check_axes(shape: Sequence[int], model: Model) -> None:
    """Three axes are one colour picture or a stack of grey ones, and the stack's length must not decide which."""
    if len(shape) != 3 or shape[0] == 1:
        return
    is_grey, may_be_one = model.input_shape[0] == 1, shape[2] in (1, 3)
    if not may_be_one and (shape[0] == 3 if is_grey else shape[0] != model.input_shape[0]):
        raise DoubtscopeError(
            f"An array of shape {list(shape)} may be one picture or several grey ones. Give it four axes, [N,C,H,W]."
        )


def _is_prepared(source: Any, model: Model) -> bool:
    """Whether it is what `predict` takes. Three axes may also be a stack of grey images."""
    if not (isinstance(source, Tensor) and source.is_floating_point() and source.shape[-2:] == model.input_shape[1:]):
        return False
    return source.ndim == 4 or (source.ndim == 3 and len(source) == model.input_shape[0])


def _listed(source: Any) -> Listing:
    """List one picture, a list of pictures' files, or anything that a study takes."""
    is_one = isinstance(source, bytes | Image.Image) or hasattr(source, "seekable") or _is_picture_file(source)
    items = [source] if is_one or _is_one_array(source) else source
    if not (isinstance(items, list | tuple) and items and all(map(_is_file, items))):
        return list_images(items, for_training=True, labelled=False)
    names = [str(each) if isinstance(each, str | os.PathLike) else f"image {place}" for place, each in enumerate(items)]
    return replace(list_stack(items, None), names=names, read=lambda index: read_bytes(items[index]), are_files=True)


def _is_file(item: Any) -> bool:
    return isinstance(item, str | os.PathLike | bytes) or hasattr(item, "seekable")


def _is_picture_file(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).suffix[1:].lower() in SUFFIXES


def _is_one_array(source: Any) -> bool:
    """An array of three axes is one picture if an end of it can be the channels, and otherwise a stack of grey ones."""
    shape: Sequence[int] = getattr(source, "shape", ())
    return len(shape) == 2 or (len(shape) == 3 and bool({shape[0], shape[2]} & {1, 3}))
