"""Conversions between stored pixels and what a model takes."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..runtime.errors import DoubtscopeError

LUMINANCE = (0.299, 0.587, 0.114)
SIDE = 32  # Of the images in Doubtscope's own sets, which is also what LeNet takes.
MAX_SIDE = 1024

Shape = tuple[int, int, int]  # C, H, W


def to_floats(pixels: np.ndarray) -> Tensor:
    """uint8 [N,H,W] or [N,H,W,3] → float [N,C,H,W] in 0..1."""
    images = torch.tensor(pixels)
    return (images[:, None] if images.ndim == 3 else images.permute(0, 3, 1, 2).contiguous()).float().div_(255)


def to_images(pixels: np.ndarray) -> Tensor:
    """Stored pixels as floats [N,C,32,32] in 0..1."""
    return resize(to_floats(pixels), SIDE, SIDE)


def resize(images: Tensor, height: int, width: int) -> Tensor:
    """Images [N,C,H,W] at another size, interpolated bilinearly."""
    if images.shape[2:] == (height, width):
        return images
    return F.interpolate(images, (height, width), mode="bilinear", antialias=images.shape[2] > height).clamp_(0, 1)


def fit(images: Tensor, shape: Shape) -> Tensor:
    """The centre of an image [C,H,W] or of a batch, in another shape."""
    channels, height, width = shape
    batch = images if images.ndim == 4 else images[None]
    scale = min(batch.shape[2] / height, batch.shape[3] / width)
    rows, columns = max(round(scale * height), 1), max(round(scale * width), 1)
    centre = batch.narrow(2, (batch.shape[2] - rows) // 2, rows).narrow(3, (batch.shape[3] - columns) // 2, columns)
    fitted = match_channels(resize(centre, height, width), channels)
    return fitted if images.ndim == 4 else fitted[0]


def as_batch(images: Tensor, shape: Shape | None = None) -> Tensor:
    """Check what a caller gives to a model of that input shape, and add the image axis if it is missing."""
    images = torch.as_tensor(images)
    if images.ndim not in (3, 4) or (shape and images.shape[-2:] != shape[1:]):
        wanted = "[N,C,{1},{2}]".format(*shape) if shape else "[N,C,H,W]"
        raise DoubtscopeError(f"Expected images {wanted}, not {list(images.shape)}. load_image prepares a file.")
    if shape and images.shape[-3] != shape[0]:
        match_channels(images[..., :1, :1], shape[0])
    check_pixels(images)
    return images if images.ndim == 4 else images[None]


def check_pixels(images: Tensor) -> None:
    """Unclipped noise leaves 0..1, but never gets as far as 8-bit values do."""
    low, high = (float(bound) for bound in images.detach().aminmax()) if images.numel() else (0, 0)
    if not (images.is_floating_point() and low >= -64 and high <= 64):
        raise DoubtscopeError(f"Pixels must be floats in 0..1, not {images.dtype} from {low:g} to {high:g}.")


def match_channels(images: Tensor, channels: int) -> Tensor:
    """Colour becomes luminance for a one-channel model; grey is repeated for a colour model."""
    if images.shape[-3] == channels:
        return images
    if images.shape[-3] != 1 and (images.shape[-3], channels) != (3, 1):
        raise DoubtscopeError(f"Images of {images.shape[-3]} channels do not fit a model of {channels}.")
    if channels == 1:
        return (images * images.new_tensor(LUMINANCE).view(3, 1, 1)).sum(-3, keepdim=True)
    return images.repeat_interleave(channels, dim=-3)
