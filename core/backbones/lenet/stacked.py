"""LeNet-5 as a function of stacked weights.

Axes: T draws, N images, C channels, K classes. Every weight has a leading axis of T, or of 1 where all
draws share it. In the convolutions the draws are groups of channels, so all of them run in one call.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from .pooled_convolution import convolve_and_pool

SIDE = 32
CONVOLUTIONS = 2
ACTIVATION_BYTES = 4 * 9_000  # Alive at once for one image under one draw; most are conv1's output.


class Layer(NamedTuple):
    weight: Tensor  # [T,out,in,5,5] or [T,out,in]
    bias: Tensor  # [T,out]


Weights = tuple[Layer, ...]


@dataclass(frozen=True)
class Architecture:
    """The layers' shapes. In a flat vector each layer's weight is followed by its bias."""

    channels: int
    classes: int

    @cached_property
    def shapes(self) -> list[tuple[int, ...]]:
        return [(6, self.channels, 5, 5), (16, 6, 5, 5), (120, 400), (84, 120), (self.classes, 84)]

    @cached_property
    def sizes(self) -> list[int]:
        return [size for shape in self.shapes for size in (prod(shape), shape[0])]

    def unflatten(self, flat: Tensor, layers: int = 5) -> Weights:
        """View flat vectors [T,P] as the first `layers` layers."""
        parts = flat.split(self.sizes[: 2 * layers], dim=1)
        return tuple(
            Layer(weight.unflatten(1, shape), bias)
            for weight, bias, shape in zip(parts[::2], parts[1::2], self.shapes, strict=False)
        )


def packed(weights: Weights) -> Weights:
    """Copies in the layout that their kernels want, for weights that are used many times."""

    def laid_out(weight: Tensor) -> Tensor:
        return weight.movedim(2, -1).contiguous().movedim(-1, 2) if weight.is_cpu else weight.contiguous()

    return tuple(Layer(laid_out(weight), bias.contiguous()) for weight, bias in weights)


def some_draws(weights: Weights, which: slice) -> Weights:
    return tuple(Layer(weight[which], bias[which]) for weight, bias in weights)


def convolve(maps: Tensor, layer: Layer) -> Tensor:
    """[N,G·in,H,W] → [N,T·out,H−4,W−4], where each of G groups feeds T/G consecutive draws."""
    groups = maps.shape[1] // layer.weight.shape[2]
    # Channels-last is twice as fast on a CPU, and up to four times slower on CUDA. `to`, unlike
    # `contiguous`, marks one-channel maps as such too.
    maps = maps.to(memory_format=torch.channels_last) if maps.is_cpu else maps.contiguous()
    return F.conv2d(maps, layer.weight.flatten(0, 1), layer.bias.flatten(), groups=groups)


def pool(maps: Tensor) -> Tensor:
    """2×2 max pooling and then ReLU: the usual order gives the same with four times the ReLUs."""
    if maps.requires_grad or not maps.is_cpu:
        return F.max_pool2d(maps, 2).relu()
    # The CPU's pooling kernel always records where each maximum was, which doubles its time.
    rows = torch.maximum(maps[:, :, ::2], maps[:, :, 1::2])
    return torch.maximum(rows[..., ::2], rows[..., 1::2]).relu_()


def features(images: Tensor, convolutions: Sequence[Layer], gains: Tensor | None = None) -> Tensor:
    """Standardised images [N,G·C,32,32] → [T,N,400]. Gains [N,G,32,32] multiply the first pooled maps."""
    first, second = convolutions
    gains = None if gains is None else F.avg_pool2d(gains[..., 2:-2, 2:-2], 2).to(images)
    if images.dtype == torch.bfloat16:
        maps = convolve_and_pool(images.unflatten(1, (-1, first.weight.shape[2])).movedim(0, -1).contiguous(), *first)
        maps = maps if gains is None else maps * gains.movedim(0, -1)[:, None]
        return convolve_and_pool(maps, *second).flatten(1, 3).mT
    maps = pool(convolve(images, first))
    if gains is not None:
        maps = (maps.unflatten(1, (gains.shape[1], -1)) * gains[:, :, None]).flatten(1, 2)
    return pool(convolve(maps, second)).reshape(len(images), -1, 400).transpose(0, 1)


def dense(inputs: Tensor, layer: Layer) -> Tensor:
    """[T or 1,N,in] → [T,N,out]."""
    return torch.baddbmm(layer.bias.unsqueeze(1), inputs.expand(len(layer.bias), -1, -1), layer.weight.mT)


def last_inputs(images: Tensor, weights: Weights, gains: Tensor | None = None) -> Tensor:
    """Standardised images [N,C,32,32] → [T,N,84]."""
    hidden = features(images, weights[:CONVOLUTIONS], gains)
    for layer in weights[CONVOLUTIONS:-1]:
        hidden = dense(hidden, layer).relu_()
    return hidden


def logits(images: Tensor, weights: Weights, gains: Tensor | None = None) -> Tensor:
    """Standardised images [N,C,32,32] → [T,N,K], every image under every draw."""
    return dense(last_inputs(images, weights, gains), weights[-1])
