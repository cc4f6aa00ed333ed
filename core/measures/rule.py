"""A guard's rule: which answers it accepts, and which classes it calls plausible. It is a function of probabilities."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from .thresholds import UNFAMILIAR, Reader
from .uncertainty import PARTS, Uncertainty, decompose, in_float64

GUARD_SCORES = ("softmax", *PARTS)  # Among equally good scores, the first is chosen.


class Decided(NamedTuple):
    """What a rule says about N images. These are also the outputs of an exported file."""

    probabilities: Tensor  # [N,K], the mean over the draws
    label: Tensor  # [N]
    accepted: Tensor  # [N], true or false
    plausible: Tensor  # [N,K], true or false
    reading: Tensor  # [N], places in `READINGS`
    aleatoric: Tensor  # [N]
    epistemic: Tensor  # [N], NaN for a single draw


def scores_of(confidence: Tensor, parts: Uncertainty) -> dict[str, Tensor]:
    """The scores [N] by which a rule may refuse, from the prediction's probability and the variance's parts."""
    return dict(zip(GUARD_SCORES, (1 - confidence, *parts), strict=True))


def unless_unfamiliar(scores: Mapping[str, Tensor], name: str, reader: Reader) -> Tensor:
    """That score, but infinite for an unfamiliar image, which so is above every limit."""
    is_unfamiliar = reader.read(scores["total"], scores["epistemic"]) == UNFAMILIAR
    return scores[name].masked_fill(is_unfamiliar, torch.inf)


@dataclass(frozen=True)
class Rule:
    score: str  # One of `GUARD_SCORES`.
    accept_up_to: float
    plausible_from: float  # The least probability of a plausible class. The predicted class is always plausible.
    reader: Reader

    def __call__(self, probs: Tensor) -> Decided:
        """Decide on probabilities [T,N,K]."""
        parts, mean = decompose(probs), in_float64(probs).mean(0)
        label = mean.argmax(1)
        is_label = label[:, None] == torch.arange(mean.shape[1], device=mean.device)
        return Decided(
            mean,
            label,
            unless_unfamiliar(scores_of(mean.amax(1), parts), self.score, self.reader) <= self.accept_up_to,
            is_label | (mean >= self.plausible_from),
            self.reader.read(parts.total, parts.epistemic),
            parts.aleatoric,
            parts.epistemic,
        )


class Outcome(NamedTuple):
    """What became of both promises on some images. What needs labels, or accepted images, is None without them."""

    images: int
    accepted: float
    wrong: float | None  # The share of the accepted images that are wrong.
    covered: float | None  # The share of all images whose true class is plausible.
    set_size: float

    @classmethod
    def of(cls, decided: Decided, labels: Tensor | None) -> "Outcome":
        count, accepted, plausible = len(decided.label), decided.accepted.cpu(), decided.plausible.cpu().double()
        wrong = covered = None
        if labels is not None:
            wrong = float((decided.label.cpu() != labels)[accepted].double().mean()) if accepted.any() else None
            covered = float(plausible.gather(1, labels[:, None]).mean())
        return cls(count, float(accepted.double().mean()), wrong, covered, float(plausible.sum(1).mean()))
