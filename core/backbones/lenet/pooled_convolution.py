"""Convolution and pooling as one matrix product, for training in bfloat16 on a CPU.

LeNet has too few channels to fill a vector register, so here the images are the innermost axis.
One 6×6 patch holds all four 5×5 windows of a pool.
"""

from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor


def pool_places(weight: Tensor, axis: int) -> Tensor:
    """Pad each 5×5 kernel to 6×6 in four ways, one for each place in a pool. The four lie along a new `axis`."""
    return (weight.flatten(-2) @ _placing(weight.device, weight.dtype)).unflatten(-1, (4, 6, 6)).movedim(-3, axis)


@cache
def _placing(device: torch.device, dtype: torch.dtype) -> Tensor:
    """The matrix [25,4·36] of zeros and ones that moves a kernel's entries to their four padded places."""
    units = torch.eye(25, device=device, dtype=dtype).view(25, 5, 5)
    return torch.stack([F.pad(units, (x, 1 - x, y, 1 - y)) for y in (0, 1) for x in (0, 1)], dim=1).flatten(1)


def convolve_and_pool(maps: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Convolve, pool and rectify: [G,in,H,H,N] → [T,out,h,h,N]. Each of G groups feeds T/G consecutive draws."""
    groups, side = len(maps), maps.shape[2] // 2 - 2
    kernels = pool_places(weight.to(maps.dtype).reshape(groups, -1, *weight.shape[2:]), 1).flatten(1, 2).flatten(2)
    pooled = _Largest.apply(torch.bmm(kernels, _Patches.apply(maps)).view(groups, 4, -1))
    return (pooled.view(*bias.shape, side, side, -1) + bias.to(maps.dtype)[..., None, None, None]).relu_()


class _Patches(torch.autograd.Function):
    """Cuts out the 6×6 patches: [G,in,H,H,N] → [G,in·36,h·h·N]. `unfold`'s own gradient is several times slower."""

    @staticmethod
    def forward(context: Any, maps: Tensor) -> Tensor:
        context.shape = maps.shape
        return maps.unfold(2, 6, 2).unfold(3, 6, 2).permute(0, 1, 5, 6, 2, 3, 4).contiguous().flatten(4).flatten(1, 3)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        groups, channels, width, _, count = context.shape
        side = width // 2 - 2
        parts = gradient.view(groups, channels, 3, 2, 3, 2, side, side, count).permute(2, 4, 0, 1, 6, 3, 7, 5, 8)
        sums = gradient.new_zeros(groups, channels, side + 2, 2, side + 2, 2, count)
        for y in range(3):
            for x in range(3):
                sums[:, :, y : y + side, :, x : x + side].add_(parts[y, x])
        return sums.view(context.shape)


class _Largest(torch.autograd.Function):
    """`amax(1)` of [G,4,·] without its slow boolean masks. Ties share the gradient."""

    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        largest = torch.maximum(*torch.maximum(values[:, :2], values[:, 2:]).unbind(1))
        context.save_for_backward(values, largest)
        return largest

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        values, largest = context.saved_tensors
        winners = torch.eq(values, largest[:, None], out=torch.empty_like(values))
        ties = torch.add(*(winners[:, :2] + winners[:, 2:]).unbind(1))
        return winners.mul_((gradient / ties)[:, None])
