"""LeNet's gradients for every draw, image and class at once: one pass forward, and one back for all classes."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .pooled_convolution import pool_places
from .stacked import CONVOLUTIONS, Weights, convolve, dense


class Jacobian:
    def __init__(self, images: Tensor, weights: Weights) -> None:
        """Run the forward pass on standardised images [N,C,32,32]. Every layer has a leading axis of T."""
        self.weights, self.inputs, self._winners = weights, [images], list[Tensor]()
        for layer in weights[:CONVOLUTIONS]:
            pooled, winners = F.max_pool2d_with_indices(convolve(self.inputs[-1], layer), (2, 2))
            self._winners.append(winners.contiguous())
            self.inputs.append(pooled.relu_().contiguous())
        self.inputs[-1] = self.inputs[-1].view(len(images), -1, 400).transpose(0, 1)
        for layer in weights[CONVOLUTIONS:-1]:
            self.inputs.append(dense(self.inputs[-1], layer).relu_())
        self.logits = dense(self.inputs[-1], weights[-1])  # [T,N,K]

    def backward(self, seeds: Tensor) -> list[Tensor]:
        """The gradient at every layer's output, for J gradients at the logits [T,N,J,K].

        A dense layer's is [T,N,J,out]. A convolution's is [N,J,T·out,h,w], at the winners of its pools.
        """
        gradients, (_, count, seeded, _) = [seeds], seeds.shape
        for depth in reversed(range(CONVOLUTIONS, len(self.weights))):
            gradient = torch.bmm(gradients[0].flatten(1, 2), self.weights[depth].weight).unflatten(1, (count, seeded))
            gradients.insert(0, gradient.mul_(self.inputs[depth].sign()[:, :, None]))
        gradients[0] = gradients[0].movedim(0, 2).reshape(count, seeded, -1, 5, 5)
        return [self.to_inputs(gradients[0], 1).mul_(self.inputs[1].sign()[:, None]), *gradients]

    def unpooled(self, gradient: Tensor, depth: int) -> Tensor:
        """A convolution's gradient at all its outputs: [N,J,T·out,2h,2w]."""
        winners, side = self._winners[depth].flatten(2)[:, None], 2 * gradient.shape[-1]
        flat = gradient.flatten(3)
        wide = flat.new_zeros(*flat.shape[:3], side * side).scatter_(3, winners.expand_as(flat), flat)
        return wide.unflatten(3, (side, side))

    def to_inputs(self, gradient: Tensor, depth: int) -> Tensor:
        """A convolution's gradient at its inputs: [N,J,T·in,H,W]."""
        winners = self._winners[depth]
        routes = F.max_unpool2d(gradient.new_ones(winners.shape), winners, (2, 2))
        return F.pixel_shuffle(through_pool(gradient, routes, self.weights[depth].weight), 2)


def through_pool(flow: Tensor, routes: Tensor, weight: Tensor) -> Tensor:
    """Go back through a pool and its convolution: [N,J,T·out,h,w] → [N,J,T·in·4,h+2,w+2], for `pixel_shuffle`.

    `routes` [N,T·out,2h,2w] is 0 wherever a position lost its pool. A transposed convolution into so few
    channels would leave most vector lanes idle, so it is done on the pooled grid, with the four places of a
    pool as channels on both sides: a 3×3 kernel, four times as wide.
    """
    draws, outputs, channels = weight.shape[:3]
    kernel = F.pixel_unshuffle(pool_places(weight, 2).reshape(draws * outputs * 4, channels, 6, 6), 2)
    places = F.pixel_unshuffle(routes, 2).unflatten(1, (-1, 4)).contiguous()
    shares = (flow.contiguous().unsqueeze(3) * places[:, None]).flatten(2, 3).flatten(0, 1)
    return F.conv_transpose2d(shares, kernel, groups=draws).unflatten(0, flow.shape[:2])


def gradient_norms(copies: Tensor, network: Weights) -> tuple[Tensor, Tensor]:
    """For standardised copies [N,S,C,32,32], give the first one's probabilities [N,K] and gradient norms [N,K,L].

    A norm is that of layer l's gradient of log p_k, after taking the gradient's mean over the S copies.
    """
    count, size = copies.shape[:2]
    jacobian = Jacobian(copies.flatten(0, 1), network)
    probs = jacobian.logits.cpu().double().softmax(2)
    # This is worked out in float64, as 1 − p rounds to 0 in float32 for a sure image.
    seeds = (torch.eye(probs.shape[2]) - probs[:, :, None]).to(jacobian.logits)
    squares = []
    for depth, (inputs, gradient) in enumerate(zip(jacobian.inputs, jacobian.backward(seeds), strict=True)):
        if depth < CONVOLUTIONS:
            windows = inputs.unfold(2, 5, 1).unfold(3, 5, 1).permute(0, 1, 4, 5, 2, 3).contiguous()
            weight = jacobian.unpooled(gradient, depth).flatten(3).flatten(1, 2) @ windows.flatten(4).flatten(1, 3).mT
            sums = (each.view(count, size, probs.shape[2], -1).sum(1) for each in (weight, gradient.sum((3, 4))))
            squares.append(torch.hypot(*(each.norm(dim=2) for each in sums)).square())
        else:  # A dense layer's gradient is δaᵀ, so ‖Σ_s δ_s a_sᵀ‖² = Σ_st (δ_s·δ_t)(a_s·a_t), with a 1 for the bias.
            inputs, gradient = inputs.view(count, 1, size, -1), gradient[0].unflatten(0, (count, size)).transpose(1, 2)
            squares.append(((gradient @ gradient.mT) * (inputs @ inputs.mT + 1)).sum((2, 3)))
    return probs[0, ::size], torch.stack(squares, dim=2).cpu().double().clamp_min(0).sqrt() / size
