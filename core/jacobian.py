"""LeNet's gradients for every draw, image and class at once: one pass forward, and one back for all classes."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .lenet import CONVOLUTIONS, Weights, convolve, dense


class Jacobian:
    def __init__(self, images: Tensor, weights: Weights) -> None:
        """Standardised images [N,C,32,32], and weights with a leading axis of T in every layer."""
        self.weights, self.inputs, self._routes = weights, [images], list[Tensor]()
        for layer in weights[:CONVOLUTIONS]:
            pooled, winners = F.max_pool2d_with_indices(convolve(self.inputs[-1], layer), (2, 2))
            self._routes.append(F.max_unpool2d((pooled > 0).to(pooled), winners, (2, 2)))
            self.inputs.append(pooled.relu_())
        self.inputs[-1] = self.inputs[-1].reshape(len(images), -1, 400).transpose(0, 1)
        for layer in weights[CONVOLUTIONS:-1]:
            self.inputs.append(dense(self.inputs[-1], layer).relu_())
        self.logits = dense(self.inputs[-1], weights[-1])  # [T,N,K]

    def backward(self, seeds: Tensor) -> list[Tensor]:
        """The gradient at every layer's output, for J gradients at the logits [T,N,J,K].

        A convolution's is [N·J,T·out,H,W], and a dense layer's [T,N,J,out].
        """
        gradients = [seeds]
        for layer, inputs in zip(self.weights[: CONVOLUTIONS - 1 : -1], self.inputs[: CONVOLUTIONS - 1 : -1], strict=True):
            gradient = torch.bmm(gradients[0].flatten(1, 2), layer.weight).unflatten(1, seeds.shape[1:3])
            gradients.insert(0, gradient.mul_(inputs.sign()[:, :, None]))
        gradients[0] = self._unpool(gradients[0].movedim(0, 2).reshape(seeds[0, ..., 0].numel(), -1, 5, 5), 1)
        return [self._unpool(self._transpose(gradients[0], 1), 0), *gradients]

    def to_images(self, gradients: list[Tensor]) -> Tensor:
        """[N,J,T,C,32,32]."""
        draws, count, _ = self.logits.shape
        return self._transpose(gradients[0], 0).unflatten(1, (draws, -1)).unflatten(0, (count, -1))

    def _unpool(self, gradient: Tensor, depth: int) -> Tensor:
        routes = self._routes[depth]
        wide = F.interpolate(gradient.contiguous(memory_format=torch.channels_last), scale_factor=2)
        return wide.unflatten(0, (len(routes), -1)).mul_(routes[:, None]).flatten(0, 1)

    def _transpose(self, gradient: Tensor, depth: int) -> Tensor:
        weight = self.weights[depth].weight
        return F.conv_transpose2d(gradient, weight.flatten(0, 1), groups=len(weight))
