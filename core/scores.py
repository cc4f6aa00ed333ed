"""Epistemic scores for one network that is already trained.

After Wang et al.'s epistemic uncertainty for pre-trained networks, as Ma's report outlines it.
g[k,l] is the gradient of log p_k for layer l's weights and biases. The constants are our own.
"""

from collections.abc import Collection

import torch
from torch import Tensor

from . import lenet
from .data.pixels import as_batch, match_channels
from .devices import full_precision
from .errors import DoubtscopeError, check_choice
from .jacobian import Jacobian
from .model import AnyModel, BayesianLeNet
from .networks.network import Network
from .posteriors.attention import Attention
from .posteriors.variational import Gaussian
from .seeds import per_image, stream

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
INPUT_SIGMA, WEIGHT_SIGMA, GROWTH = 0.02, 0.01, 0.3
BYTES_PER_PASS = 4 * 16_000  # Working memory for one class of one copy.


@torch.no_grad()
def epistemic_score(
    model: AnyModel,
    images: Tensor,
    method: str = "regrad",
    seed: int = 0,
    *,
    parts: Collection[str] = tuple(REGRAD_PARTS),
    start: int = 0,
) -> Tensor:
    """Float64 [N] on the CPU; higher is less familiar. `parts` are those of REGrad that are switched on.

    It uses one network: the model's mean, or its first member. An image's noise follows from its position.
    """
    check_choice("score", method, SCORES)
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
    others = _perturbed(model, seed) if method == "weight-perturbation" else network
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
    return [name for name in SCORES if name.endswith("perturbation") or not isinstance(model, Network)]


def _of_network(network: Network, images: Tensor, method: str, seed: int, start: int) -> Tensor:
    if method not in supported_scores(network):
        raise DoubtscopeError(f"{SCORES[method]} is worked out for LeNet's layers. Choose a perturbation score.")
    network = network.sized_for(images.shape[1:])
    if network.behaviour.draws.method == "sampling":
        raise DoubtscopeError(f"{network.name} samples by itself, so it is not one network to score.")
    if method == "weight-perturbation":
        moved = network.perturbed.predict(images, COPIES, seed=seed).transpose(0, 1)
    else:
        copies = (with_copies(image[None, None], seed, place)[0, 1:] for place, image in enumerate(images, start))
        moved = torch.stack([network.plain(each) for each in copies])
    return mean_kl(*(each.clamp_min(1e-38).log() for each in (moved, network.plain(images))))


def with_copies(images: Tensor, seed: int, start: int, sigma: float = INPUT_SIGMA) -> Tensor:
    """[N,1,C,H,W] → [N,1+COPIES,C,H,W]: each image, and then its noisy copies."""
    noise = per_image(Tensor.normal_, (COPIES, *images.shape[2:]), range(start, start + len(images)), seed, "copies")
    return torch.cat([images, images + sigma * noise.to(images)], dim=1)


def _perturbed(model: BayesianLeNet, seed: int) -> lenet.Weights:
    mean = model.posterior.mean
    around = Gaussian(model.posterior.architecture, mean, torch.full_like(mean, WEIGHT_SIGMA))
    return around.draw(COPIES, stream(seed, "perturbed weights"))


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
