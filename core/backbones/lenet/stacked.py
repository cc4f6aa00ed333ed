"""LeNet-5 as a function of stacked weights.

Axes: T draws, N images, C channels, K classes. Every weight has a leading axis of T, or of 1 where all
draws share it. In the convolutions the draws are groups of channels, so all of them run in one call.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from .pooled_convolution import convolve_and_pool

CONVOLUTIONS = 2
ACTIVATION_BYTES = 4 * 9_000  # The most memory that one image takes under one draw.


class Layer(NamedTuple):
    weight: Tensor  # [T,out,in,5,5] or [T,out,in]
    bias: Tensor  # [T,out]


Weights = tuple[Layer, ...]
Convolutions = Callable[[Tensor, Sequence[Layer]], Tensor]  # `features`, or a method's own version of it.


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

    def last_layer(self, network: Tensor) -> Tensor:
        """A flat network's last weights and biases as one matrix [K,85]."""
        weight, bias = self.unflatten(network[None])[-1]
        return torch.cat([weight[0], bias.T], dim=1)


def packed(weights: Weights) -> Weights:
    """Copy weights into the memory layout that is fastest on their device, which pays if they are used often."""

    def laid_out(weight: Tensor) -> Tensor:
        return weight.movedim(2, -1).contiguous().movedim(-1, 2) if weight.is_cpu else weight.contiguous()

    return tuple(Layer(laid_out(weight), bias.contiguous()) for weight, bias in weights)


def some_draws(weights: Weights, which: slice) -> Weights:
    return tuple(Layer(weight[which], bias[which]) for weight, bias in weights)


def standardised(images: Tensor, mean: Tensor, std: Tensor) -> Tensor:
    """What the first layer takes. It is bfloat16 within a CPU's training step that uses that."""
    images = (images - mean) / std
    return images.bfloat16() if images.is_cpu and torch.is_autocast_enabled("cpu") else images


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


def first_maps(images: Tensor, layer: Layer) -> Tensor:
    """Standardised images [N,G·C,32,32] → the first pooled maps [N,T·6,14,14]. In bfloat16 they are [T,6,14,14,N]."""
    if images.dtype != torch.bfloat16:
        return pool(convolve(images, layer))
    return convolve_and_pool(images.unflatten(1, (-1, layer.weight.shape[2])).movedim(0, -1).contiguous(), *layer)


def second_maps(maps: Tensor, layer: Layer) -> Tensor:
    """The first pooled maps → the second ones, flattened to [T,N,400]."""
    if maps.ndim == 5:
        return convolve_and_pool(maps, *layer).flatten(1, 3).mT
    return pool(convolve(maps, layer)).reshape(len(maps), -1, 400).transpose(0, 1)


def features(images: Tensor, convolutions: Sequence[Layer]) -> Tensor:
    """Standardised images [N,G·C,32,32] → what the dense layers take, [T,N,400]."""
    return second_maps(first_maps(images, convolutions[0]), convolutions[1])


def dense(inputs: Tensor, layer: Layer) -> Tensor:
    """Apply a dense layer to inputs [T or 1,N,in], which gives [T,N,out]."""
    return torch.baddbmm(layer.bias.unsqueeze(1), inputs.expand(len(layer.bias), -1, -1), layer.weight.mT)


def last_inputs(images: Tensor, weights: Weights, convolved: Convolutions = features) -> Tensor:
    """Standardised images [N,C,32,32] → what the last layer takes, [T,N,84]."""
    hidden = convolved(images, weights[:CONVOLUTIONS])
    for layer in weights[CONVOLUTIONS:-1]:
        hidden = dense(hidden, layer).relu_()
    return hidden


def logits(images: Tensor, weights: Weights, convolved: Convolutions = features) -> Tensor:
    """Standardised images [N,C,32,32] → [T,N,K], every image under every draw."""
    return dense(last_inputs(images, weights, convolved), weights[-1])


def head_inputs(images: Tensor, architecture: Architecture, network: Tensor) -> Tensor:
    """What one flat network's last layer takes, with a 1 for the bias: [N,85]."""
    return F.pad(last_inputs(images, architecture.unflatten(network[None]))[0], (0, 1), value=1)
