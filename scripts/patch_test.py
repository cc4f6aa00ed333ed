"""The patch test of a heatmap: does it point to a square of another image that was pasted in?"""

import torch
import torch.nn.functional as F
from torch import Tensor

from core.data.shifts.thesis import box_corners

PATCH = 10


def paste_patches(images: Tensor, seed: int) -> tuple[Tensor, Tensor]:
    """Each image with a square of the next one pasted in at a random place, and the squares' (left, top) [N,2]."""
    corners = box_corners(PATCH, (images.shape[3], images.shape[2]), range(len(images)), seed)
    patched = images.clone()
    for image, other, (left, top) in zip(patched, images.roll(-1, 0), corners.tolist(), strict=True):
        image[:, top : top + PATCH, left : left + PATCH] = other[:, top : top + PATCH, left : left + PATCH]
    return patched, corners


def patch_test(maps: Tensor, corner: Tensor) -> Tensor:
    """For maps [M,H,W]: the IoU of the patch with the window that holds the most attribution, [M]."""
    sums = F.avg_pool2d(maps, PATCH, stride=1)
    top, left = torch.unravel_index(sums.flatten(1).argmax(1), sums.shape[1:])
    overlap = (PATCH - (torch.stack([left, top], dim=1) - corner).abs()).clamp_min(0).prod(1)
    return overlap / (2 * PATCH**2 - overlap)
