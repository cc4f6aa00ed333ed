"""How far a little noise, on the image or on the weights, moves one network's prediction.

After Wang et al.'s epistemic uncertainty for pre-trained networks, as Ma's report outlines it. The constants are ours.
"""

import torch
from torch import Tensor

from ..backbones.backbone import HasBackbone
from ..runtime.devices import in_chunks
from ..runtime.seeds import per_image
from .outputs import why_not_one_network
from .score import Score, ScoreOptions

COPIES = 15
INPUT_SIGMA = 0.02
BYTES_PER_VALUE = 64  # Working memory for each value of each copy.


def with_copies(images: Tensor, seed: int, start: int, sigma: float = INPUT_SIGMA) -> Tensor:
    """Follow each of the images [N,1,C,H,W] by its noisy copies, which gives [N,1+COPIES,C,H,W]."""
    noise = per_image(Tensor.normal_, (COPIES, *images.shape[2:]), range(start, start + len(images)), seed, "copies")
    return torch.cat([images, images + sigma * noise.to(images)], dim=1)


def mean_kl(moved: Tensor, clean: Tensor) -> Tensor:
    """KL(perturbed‖clean) for logits [N,S,K] and [N,K], as a mean over S."""
    moved, clean = (each.cpu().double().log_softmax(-1) for each in (moved, clean))
    return (moved.exp() * (moved - clean[:, None])).sum(2).mean(1).clamp_min(0)


def _of_inputs(model: HasBackbone, images: Tensor, options: ScoreOptions) -> Tensor:
    network = model.backbone()

    def score(part: slice) -> Tensor:
        copies = with_copies(images[part, None], options.seed, options.start + part.start)
        logits = network.logits(copies.flatten(0, 1)).unflatten(0, copies.shape[:2])
        return mean_kl(logits[:, 1:], logits[:, 0])

    return torch.cat(in_chunks(score, len(images), COPIES * BYTES_PER_VALUE * images[0].numel(), network.budget))


def _of_weights(model: HasBackbone, images: Tensor, options: ScoreOptions) -> Tensor:
    network = model.backbone()
    return mean_kl(network.perturbed_logits(images, COPIES, options.seed).transpose(0, 1), network.logits(images))


OF_INPUTS = Score("Input perturbation", _of_inputs, why_not_one_network)
OF_WEIGHTS = Score(
    "Weight perturbation", _of_weights, lambda model: why_not_one_network(model) or model.backbone().why_no_weight_noise
)
