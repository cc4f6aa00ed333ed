"""ExGrad and REGrad: how large a step training would take on an image. g[k,l] is layer l's gradient of log p_k.

After Wang et al.'s epistemic uncertainty for pre-trained networks, as Ma's report outlines it. The constants are ours.
"""

from collections.abc import Collection
from typing import Any, Protocol, runtime_checkable

import torch
from torch import Tensor

from ..backbones.backbone import HasBackbone
from ..model import Model
from ..runtime.devices import in_chunks
from .outputs import why_not_one_network
from .perturbation import BYTES_PER_VALUE, COPIES, with_copies
from .score import Score, ScoreOptions

GROWTH = 0.3


@runtime_checkable
class HasWeightGradients(Protocol):
    def gradient_norms(self, copies: Tensor) -> tuple[Tensor, Tensor]:
        """For copies [N,S,C,H,W], give the first one's probabilities [N,K], and ‖mean over S of g[k,l]‖ [N,K,L]."""


def combine(probs: Tensor, norms: Tensor, parts: Collection[str], growth: float = GROWTH) -> Tensor:
    """Sum the gradients' norms into REGrad. With none of its parts switched on, that is ExGrad: Σ_k p_k ‖g_k‖."""
    depths = torch.arange(1, norms.shape[2] + 1, dtype=torch.float64)
    sizes = norms @ (growth * depths).exp() if "layers" in parts else norms.square().sum(2).sqrt()
    return ((probs.sqrt() if "classes" in parts else probs) * sizes).sum(1)


def _regrad(model: Any, images: Tensor, options: ScoreOptions) -> Tensor:
    network, noisy = model.backbone(), "copies" in options.parts

    def score(part: slice) -> Tensor:
        copies = images[part, None]
        copies = with_copies(copies, options.seed, options.start + part.start) if noisy else copies
        probs, norms = network.gradient_norms(copies)
        return combine(probs, norms, options.parts)

    image_bytes = (1 + COPIES if noisy else 1) * len(model.classes) * BYTES_PER_VALUE * images[0, 0].numel()
    return torch.cat(in_chunks(score, len(images), image_bytes, network.budget))


def _obstacle(model: Model) -> str | None:
    if isinstance(model, HasBackbone) and isinstance(model.backbone(), HasWeightGradients):
        return why_not_one_network(model)
    return "ExGrad and REGrad are worked out for LeNet's layers. Choose a perturbation score."


EXGRAD = Score("ExGrad", lambda model, images, options: _regrad(model, images, options._replace(parts=())), _obstacle)
REGRAD = Score("REGrad", _regrad, _obstacle)
