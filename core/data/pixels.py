"""Conversions between stored pixels and what a model takes."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import DoubtscopeError
from ..lenet import SIDE

LUMINANCE = (0.299, 0.587, 0.114)


def to_images(pixels: np.ndarray) -> Tensor:
    """uint8 [N,H,W] or [N,H,W,3] → float [N,C,32,32] in 0..1, resized bilinearly."""
    images = torch.tensor(pixels)
    images = images[:, None] if images.ndim == 3 else images.permute(0, 3, 1, 2).contiguous()
    images = images.float().div_(255)
    if images.shape[2:] == (SIDE, SIDE):
        return images
    return F.interpolate(images, (SIDE, SIDE), mode="bilinear").clamp_(0, 1)


def check_pixels(images: Tensor) -> None:
    """Unclipped noise leaves 0..1, but never gets as far as 8-bit values do."""
    low, high = (float(bound) for bound in images.detach().aminmax()) if images.numel() else (0, 0)
    if not (images.is_floating_point() and low >= -64 and high <= 64):
        raise DoubtscopeError(f"Pixels must be floats in 0..1, not {images.dtype} from {low:g} to {high:g}.")


def match_channels(images: Tensor, channels: int) -> Tensor:
    """Colour becomes luminance for a one-channel model; grey is repeated for a colour model."""
    if images.shape[-3] == channels:
        return images
    if channels == 1:
        return (images * images.new_tensor(LUMINANCE).view(3, 1, 1)).sum(-3, keepdim=True)
    return images.repeat_interleave(channels, dim=-3)
