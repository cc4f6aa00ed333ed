"""Shifts beyond the thesis. Studies report them, but they enter no verdict."""

import io
import math
from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from ...runtime.errors import DoubtscopeError
from .applying import Shift, ShiftOptions, even_steps, whole_pixels


def _rotation(images: Tensor, degrees: float, options: ShiftOptions) -> Tensor:
    """Turn the image anticlockwise about its centre, and fill the corners with black."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    aspect = images.shape[3] / images.shape[2]
    matrix = images.new_tensor([[[cos, -sin / aspect, 0], [sin * aspect, cos, 0]]])
    grid = F.affine_grid(matrix, [1, *images.shape[1:]], align_corners=False)
    return F.grid_sample(images, grid.expand(len(images), -1, -1, -1), align_corners=False)


def _translation(images: Tensor, pixels: float, options: ShiftOptions) -> Tensor:
    """Move the image to the right, and fill the gap with black."""
    return F.pad(images, (whole_pixels(pixels), 0))[..., : images.shape[3]].contiguous()


def _blur(images: Tensor, sigma: float, options: ShiftOptions) -> Tensor:
    rows, columns = (_blur_matrix(length, sigma).to(images) for length in images.shape[2:])
    return (rows @ images @ columns.T).clamp_(images.min(), images.max())


@lru_cache(maxsize=16)
def _blur_matrix(length: int, sigma: float) -> Tensor:
    """A Gaussian cut off at 4σ, with the edges mirrored."""
    offsets = torch.arange(-int(4 * sigma + 0.5), int(4 * sigma + 0.5) + 1)
    kernel = (-0.5 * (offsets.double() / sigma).square()).softmax(0).expand(length, -1)
    places = (torch.arange(length)[:, None] + offsets) % (2 * length)
    return kernel.new_zeros(length, length).scatter_add_(1, torch.minimum(places, 2 * length - 1 - places), kernel)


def _contrast(images: Tensor, share: float, options: ShiftOptions) -> Tensor:
    return images.lerp(images.mean((1, 2, 3), keepdim=True), share)


def _salt_and_pepper(images: Tensor, share: float, options: ShiftOptions) -> Tensor:
    uniforms = options.pattern(Tensor.uniform_, (1, *images.shape[2:]), "salt and pepper").to(images.device)
    return images.masked_fill(uniforms < share / 2, 0).masked_fill_(uniforms >= 1 - share / 2, 1)


def _jpeg(images: Tensor, loss: float, options: ShiftOptions) -> Tensor:
    def compress(pixels: np.ndarray) -> np.ndarray:
        Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=round(100 - loss))
        return np.atleast_3d(np.asarray(Image.open(file)))

    # Channels that are not red, green and blue are compressed one by one.
    planes = images if images.shape[1] == 3 else images.flatten(0, 1)[:, None]
    pixels = (planes.clamp(0, 1) * 255).round().byte().permute(0, 2, 3, 1).squeeze(3).numpy(force=True)
    return torch.from_numpy(np.stack([compress(image) for image in pixels])).permute(0, 3, 1, 2).contiguous() / 255


def _blend(images: Tensor, share: float, options: ShiftOptions) -> Tensor:
    if options.partners is None and len(images) == 1:
        raise DoubtscopeError("A blend needs a second image: pass partners=.")
    return images.lerp(images.roll(-1, 0) if options.partners is None else options.partners.to(images), share)


ROTATION = Shift("Rotation", "degrees", even_steps(90, 6), 360, _rotation)
TRANSLATION = Shift("Translation", "pixels", even_steps(12, 6), None, _translation, whole=True)
BLUR = Shift("Blur", "σ in pixels", even_steps(6, 6), None, _blur)
CONTRAST = Shift("Low contrast", "share lost", even_steps(0.9, 6), 1, _contrast)
SALT_AND_PEPPER = Shift("Salt and pepper", "share of pixels", even_steps(0.6, 6), 1, _salt_and_pepper)
JPEG = Shift("JPEG", "100 − quality", (0, 50, 70, 80, 90, 95, 99), 99, _jpeg)
BLEND = Shift("Blend", "share of the other image", even_steps(0.5, 5), 1, _blend)
