"""The one way from what any container holds to the image that a model gets, and to hashes that recognise it."""

import hashlib
import io
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..runtime.errors import DoubtscopeError
from .containers.arrays import as_array
from .framing import Framing
from .images import Prepared, prepare, read_extent, read_header, read_picture
from .pixels import SIDE, Shape, fit, resize, to_floats
from .scales import OVERSHOOT, STRAY, Extent, Scale, least_usual_scale

Scales = Mapping[str, Scale]

ROUNDING = 0.07  # A share of one 8-bit step. Half precision moves a value by less.


def measure(content: Any) -> tuple[Shape, Extent | None]:
    """An image's shape and the values that it holds. Of an 8-bit picture only the header is read."""
    content = _file_or_array(content)
    if isinstance(content, bytes):
        return read_header(content), read_extent(content)
    return content.shape, Extent.of(content)


def as_image(
    content: Any, scales: Scales, shape: Shape, find_ink: bool | None = None, framing: Framing | None = None
) -> Prepared:
    """What a listing reads, prepared for a model. `find_ink` is None for a model that does not read digits.

    An array that has the model's size already is not framed again, as it may be what `load_image` gave.
    """
    content = _file_or_array(content)
    if isinstance(content, bytes):
        return prepare(read_picture(content, blank=True, scales=scales), shape, find_ink, framing)
    image = _scaled(content, scales)
    steps, framing = 255 * image, None if image.shape[1:] == shape[1:] else framing
    if find_ink is None and len(image) in (1, 3) and (framing or (steps - steps.round()).abs().max() < ROUNDING):
        return prepare(_picture(image), shape, None, framing)  # It is resized as its file would be.
    return Prepared(fit(image, shape), "cropped")


def content_hashes(content: Any, scales: Scales, channels: int) -> list[str]:
    """Hashes for a LeNet of so many channels. The same image in two containers shares at least one of them.

    They are taken in 8 bits, under the set's scale and under one that does not depend on the set. One kind is of the
    prepared image. The other is the same for an image of Doubtscope's sets as published and as `load_dataset` gives it.
    """
    content, shape, hashes = _file_or_array(content), (channels, SIDE, SIDE), []
    for reading in _readings(content, scales):
        if isinstance(content, bytes):
            picture, unrounded = read_picture(content, blank=True, scales=reading), None
        else:
            image = _scaled(content, reading)
            picture, unrounded = _picture(image), image if content.dtype.kind == "f" else None
        hashes += [_hash(prepare(picture, shape, None).image.numpy()), *resized_hashes(np.asarray(picture)[None])]
        if unrounded is not None:  # Stored models know an image that has more than 8 bits by this one.
            hashes.append(_hash(fit(unrounded, shape).numpy()))
    return list(dict.fromkeys(hashes))


def _readings(content: bytes | np.ndarray, scales: Scales) -> list[Scales]:
    """The set's scale, and those that the image would have by itself."""
    if isinstance(content, bytes):
        if not (extent := read_extent(content)):
            return [scales]
        alone = [least_usual_scale(extent)]
    else:
        extent = Extent.of(content)
        alone = [least_usual_scale(extent._replace(low=0)), *([Scale(0, 255)] if extent.kind == "integer" else [])]
        alone = [scale for scale in alone if _fits(extent, scale)]
    return [scales, *({extent.kind: scale} for scale in dict.fromkeys(alone) if scale != scales.get(extent.kind))]


def resized_hashes(pixels: np.ndarray) -> list[str]:
    """A hash of each 8-bit image [N,H,W] or [N,H,W,3], taken at LeNet's size. Grey stored as colour counts as grey."""
    images = to_floats(pixels)
    small = (255 * resize(images, SIDE, SIDE)).round().byte().numpy()
    return [_hash(image[:1] if (image == image[:1]).all() else image) for image in small]


def prepared_hash(image: Tensor) -> str:
    """A hash of the image [C,H,W] that a model gets. For a LeNet, it is the first of the `content_hashes`."""
    return _hash(image.numpy())


def pixel_key(image: Tensor) -> int:
    """A number of 60 bits that an image shares only with its copies, as far as 8 bits can tell them apart."""
    return int(hashlib.sha256((255 * image).round().byte().numpy(force=True).tobytes()).hexdigest()[:15], 16)


def _hash(values: np.ndarray) -> str:
    return hashlib.blake2b(np.ascontiguousarray(values).data, digest_size=6).hexdigest()


def _file_or_array(content: Any) -> bytes | np.ndarray:
    """A picture as its file's bytes, and anything else as numbers [C,H,W]."""
    if isinstance(content, bytes):
        return content
    if isinstance(content, Image.Image):
        content.save(file := io.BytesIO(), "TIFF", compression="raw")  # It holds every mode.
        return file.getvalue()
    array = as_array(content)
    if array.ndim not in (2, 3) or array.dtype.kind not in "uifb" or not array.size:
        raise DoubtscopeError(f"It is {array.dtype} of shape {list(array.shape)}, not an image.")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise DoubtscopeError("Some of its values are NaN or infinite.")
    if array.ndim == 2:
        return array[None]
    # An array has its channels on its shorter end. A tensor has them first, unless it plainly does not.
    first, _, last = array.shape
    channels_last = (first > 4 and last in (1, 3)) if isinstance(content, Tensor) else first > last
    return array.transpose(2, 0, 1) if channels_last else array


def _fits(extent: Extent, scale: Scale) -> bool:
    return extent.low >= -OVERSHOOT * scale.white and extent.high <= STRAY * scale.white


def check_not_normalised(subject: str, extent: Extent, scale: Scale) -> None:
    if not _fits(extent, scale):
        raise DoubtscopeError(
            f"{subject} has values from {extent.low:g} to {extent.high:g}. Give pixels from 0 up, all on one scale, "
            "and leave normalising to wrap's preprocess=."
        )


def _scaled(array: np.ndarray, scales: Scales) -> Tensor:
    extent = Extent.of(array)
    scale = scales.get(extent.kind) or least_usual_scale(extent)
    check_not_normalised("It", extent, scale)
    values = torch.from_numpy(array.astype(np.float32, order="C"))
    return ((values - scale.black) / (scale.white - scale.black)).clamp_(0, 1)


def _picture(image: Tensor) -> Image.Image:
    if len(image) not in (1, 3):
        raise DoubtscopeError(f"It has {len(image)} channels, so it is neither grey nor colour.")
    return Image.fromarray((255 * image).round().byte().permute(1, 2, 0).squeeze(2).numpy())
