"""Epistemic scores for one network that is already trained.

After Wang et al.'s epistemic uncertainty for pre-trained networks, as Ma's report outlines it.
g[k,l] is the gradient of log p_k for layer l's weights and biases. The constants are our own.
"""

from collections.abc import Collection

import torch
from torch import Tensor

from ..backbones.lenet import stacked as lenet
from ..backbones.lenet.jacobian import Jacobian
from ..backbones.module.network import Network, check_model
from ..backbones.weight_noise import PERTURBATION, perturbed
from ..data.pixels import as_batch, match_channels
from ..methods.attention import Attention
from ..model import AnyModel, BayesianLeNet
from ..runtime.devices import full_precision
from ..runtime.errors import DoubtscopeError, check_choice, check_range
from ..runtime.seeds import MAX_SEED, per_image

SCORES = {
    "input-perturbation": "Input perturbation",
    "weight-perturbation": "Weight perturbation",
    "exgrad": "ExGrad",
    "regrad": "REGrad",
}
REGRAD_PARTS = {
    "classes": "√p weights the classes, in place of p",
    "layers": "deeper layers weigh more",
    "copies": "gradients are averaged over noisy copies",
}
COPIES = 15
INPUT_SIGMA, GROWTH = 0.02, 0.3
BYTES_PER_PASS = 4 * 16_000  # Working memory for one class of one copy.


@torch.no_grad()
def epistemic_score(
    model: AnyModel,
    images: Tensor,
    method: str | None = None,
    seed: int = 0,
    *,
    parts: Collection[str] = tuple(REGRAD_PARTS),
    start: int = 0,
) -> Tensor:
    """Float64 [N] on the CPU; higher is less familiar. `parts` are those of REGrad that are switched on.

    It uses one network: the model's mean, or its first member. An image's noise follows from its position.
    The default method is "regrad", or "weight-perturbation" for a network of the user's own, which has no REGrad.
    """
    check_model(model)
    if method is None:
        method = "weight-perturbation" if isinstance(model, Network) else "regrad"
    check_choice("score", method, SCORES)
    check_range("The seed", seed, 0, MAX_SEED, whole=True)
    check_range("The first image's position", start, 0, MAX_SEED, whole=True)
    parts = [parts] if isinstance(parts, str) else parts
    for part in parts:
        check_choice("part of REGrad", part, REGRAD_PARTS)
    if isinstance(model, Network):
        return _of_network(model, as_batch(images), method, seed, start)
    assert isinstance(model, BayesianLeNet)
    if model.posterior.kind == Attention.kind:
        raise DoubtscopeError("An attention model predicts in two passes, so it is not one network to score.")
    images, parts = (
        match_channels(as_batch(images, model.input_shape), model.input_shape[0]),
        parts if method == "regrad" else (),
    )
    network = model.posterior.architecture.unflatten(model.posterior.mean[None])
    noisy = method == "input-perturbation" or "copies" in parts
    others = with_noise(network, seed) if method == "weight-perturbation" else network
    step = max(1, model.budget // ((1 + COPIES * noisy) * len(model.classes) * BYTES_PER_PASS))
    scores = [torch.empty(0, dtype=torch.float64)]
    with full_precision(model.device):
        for first in range(0, len(images), step):
            copies = images[first : first + step, None]
            copies = model.standardise(with_copies(copies, seed, start + first) if noisy else copies)
            if method.endswith("perturbation"):
                clean = lenet.logits(copies[:, 0], network)
                moved = lenet.logits(copies[:, noisy:].flatten(0, 1), others).transpose(0, 1)
                scores.append(mean_kl(moved.reshape(len(copies), COPIES, -1), clean[0]))
            else:
                scores.append(combine(*gradient_norms(copies, network), parts))
    return torch.cat(scores)


def supported_scores(model: AnyModel) -> list[str]:
    if not isinstance(model, Network):
        return list(SCORES)
    return ["input-perturbation"] if model.behaviour.is_quantised else ["input-perturbation", "weight-perturbation"]


def _of_network(network: Network, images: Tensor, method: str, seed: int, start: int) -> Tensor:
    if not method.endswith("perturbation"):
        raise DoubtscopeError(f"{SCORES[method]} is worked out for LeNet's layers. Choose a perturbation score.")
    network = network.sized_for(images.shape[1:])
    if network.behaviour.draws.method == "sampling":
        raise DoubtscopeError(f"{network.name} samples by itself, so it is not one network to score.")
    if method not in supported_scores(network):
        raise DoubtscopeError(f"{network.name}'s quantised weights cannot take noise. Choose input-perturbation.")
    images = match_channels(as_batch(images, network.input_shape), network.input_shape[0])
    if not len(images):
        return torch.empty(0, dtype=torch.float64)
    with full_precision(network.device):
        if method == "weight-perturbation":
            moved = network.perturbed.logits(images, COPIES, seed).transpose(0, 1)
        else:
            copies = (with_copies(image[None, None], seed, place)[0, 1:] for place, image in enumerate(images, start))
            moved = torch.stack([network.plain_logits(each) for each in copies])
        return mean_kl(moved, network.plain_logits(images))


def with_copies(images: Tensor, seed: int, start: int, sigma: float = INPUT_SIGMA) -> Tensor:
    """[N,1,C,H,W] → [N,1+COPIES,C,H,W]: each image, and then its noisy copies."""
    noise = per_image(Tensor.normal_, (COPIES, *images.shape[2:]), range(start, start + len(images)), seed, "copies")
    return torch.cat([images, images + sigma * noise.to(images)], dim=1)


def with_noise(network: lenet.Weights, seed: int, share: float = PERTURBATION) -> lenet.Weights:
    """COPIES draws around one network, the very ones that it gets when it is wrapped as a module."""
    draws = [perturbed((layer.weight[0] for layer in network), seed, number, share=share) for number in range(COPIES)]
    return tuple(
        lenet.Layer(torch.stack(weights), layer.bias.expand(COPIES, -1))
        for layer, *weights in zip(network, *draws, strict=True)
    )


def mean_kl(moved: Tensor, clean: Tensor) -> Tensor:
    """KL(perturbed‖clean) for logits [N,S,K] and [N,K], as a mean over S."""
    moved, clean = (each.cpu().double().log_softmax(-1) for each in (moved, clean))
    return (moved.exp() * (moved - clean[:, None])).sum(2).mean(1).clamp_min(0)


def gradient_norms(copies: Tensor, network: lenet.Weights) -> tuple[Tensor, Tensor]:
    """For standardised copies [N,S,C,32,32]: the first's probabilities [N,K], and ‖mean over S of g[k,l]‖ [N,K,L]."""
    count, size = copies.shape[:2]
    jacobian = Jacobian(copies.flatten(0, 1), network)
    probs = jacobian.logits.cpu().double().softmax(2)
    # In float64 first, as 1 − p rounds to 0 in float32 for a sure image.
    seeds = (torch.eye(probs.shape[2]) - probs[:, :, None]).to(jacobian.logits)
    squares = []
    for depth, (inputs, gradient) in enumerate(zip(jacobian.inputs, jacobian.backward(seeds), strict=True)):
        if depth < lenet.CONVOLUTIONS:
            windows = inputs.unfold(2, 5, 1).unfold(3, 5, 1).permute(0, 1, 4, 5, 2, 3).contiguous()
            weight = jacobian.unpooled(gradient, depth).flatten(3).flatten(1, 2) @ windows.flatten(4).flatten(1, 3).mT
            sums = (each.view(count, size, probs.shape[2], -1).sum(1) for each in (weight, gradient.sum((3, 4))))
            squares.append(torch.hypot(*(each.norm(dim=2) for each in sums)).square())
        else:  # A dense layer's gradient is δaᵀ, so ‖Σ_s δ_s a_sᵀ‖² = Σ_st (δ_s·δ_t)(a_s·a_t), with a 1 for the bias.
            inputs, gradient = inputs.view(count, 1, size, -1), gradient[0].unflatten(0, (count, size)).transpose(1, 2)
            squares.append(((gradient @ gradient.mT) * (inputs @ inputs.mT + 1)).sum((2, 3)))
    return probs[0, ::size], torch.stack(squares, dim=2).cpu().double().clamp_min(0).sqrt() / size


def combine(probs: Tensor, norms: Tensor, parts: Collection[str], growth: float = GROWTH) -> Tensor:
    """With no part switched on, this is ExGrad: Σ_k p_k ‖g_k‖."""
    depths = torch.arange(1, norms.shape[2] + 1, dtype=torch.float64)
    sizes = norms @ (growth * depths).exp() if "layers" in parts else norms.square().sum(2).sqrt()
    return ((probs.sqrt() if "classes" in parts else probs) * sizes).sum(1)
