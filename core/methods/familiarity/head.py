"""From an image's cues to its draws."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ...backbones.backbone import Features, Fitted
from ...backbones.texture import TEXTURES
from .landmarks import NEIGHBOURS, Cues, Landmarks

RIVALS = 4  # A foreign image may be any of so many of its likeliest classes.
MOST_LEVELLED = 0.99  # The rest keeps the head's label the likeliest.
SUSPICION = 2.25  # Doubt starts to count as epistemic at log odds that are this much below even.
STEEPNESS = 4


class Odds(NamedTuple):
    """Logarithms, each linear in the cues. An image is familiar and clean, damaged, of a new class, or a graphic."""

    damaged: Tensor  # Against its being familiar and clean, as is the next.
    new: Tensor
    graphic: Tensor  # Against all else.
    new_if_damaged: Tensor
    caution: Tensor  # What is added to the odds of being foreign, since most images are not.
    sharpness: Tensor  # The factor on the head's logits.

    @classmethod
    def of(cls, cues: Tensor, weights: Tensor) -> "Odds":
        return cls(*(F.pad(cues, (0, 1), value=1) @ weights.T).unbind(1))

    @property
    def foreign(self) -> Tensor:
        """The log odds that the image is none of the classes."""
        return torch.stack([self.new - F.softplus(self.damaged), self.graphic]).logsumexp(0) + self.caution

    @property
    def damage(self) -> Tensor:
        """It rises from 0, where damage is as likely as not, to 1, where it is certain."""
        return (2 * (self.damaged - F.softplus(self.new)).sigmoid() - 1).clamp_min(0)


@dataclass(frozen=True, eq=False)
class Familiarity(Landmarks, Fitted):
    kind = "familiarity"
    why_not_random = "Familiarity lays its draws out evenly, so neither the seed nor the sampling changes them."
    reads_texture = True

    weights: Tensor  # A row for each of the `Odds`, with a column for each cue and one for the bias.
    layers: Tensor  # [2,K,D+1]: for clean and for damaged images. A model with a start has only the first.

    @property
    def last_layer(self) -> Tensor:
        return self.layers[0]

    def fits(self, classes: int, columns: int) -> bool:
        known, size = len(self.centres) - 1, columns - 1
        shapes = {
            **{name: (len(getattr(self, name)), size) for name in ("clean", "copies", "graphics", "centres")},
            "severities": (len(self.copies),),
            "whitenings": (2, size, size),
            "regressions": (2 * known + 1, columns),
            "texture_centre": (TEXTURES,),
            "texture_whitening": (TEXTURES, TEXTURES),
            "weights": (len(Odds._fields), len(Cues._fields) + 1),
            "layers": (min(len(self.layers), 2), classes, columns),
        }
        has_enough = known > 0 and len(self.layers) > 0 and min(len(self.clean), len(self.graphics)) >= NEIGHBOURS
        return has_enough and shapes == {name: each.shape for name, each in self.tensors().items()}

    def plain_logits(self, features: Features) -> Tensor:
        return super().plain_logits(features) if features.logits is None else features.logits

    def drawn_logits(self, features: Features, draws: int, seed: int, start: int | None) -> Tensor:
        odds = Odds.of(self.cues(features), self.weights)
        return draws_of(mean_of(self.head_logits(features, odds), odds), odds.foreign, draws).clamp_min(1e-30).log()

    def head_logits(self, features: Features, odds: Odds) -> Tensor:
        """The start's logits, or else the clean layer's, which give way to the other's once damage is likely."""
        if features.logits is not None:
            return features.logits
        clean, damaged = features.values @ self.layers[0].T, features.values @ self.layers[-1].T
        return clean + (damaged - clean) * odds.damage[:, None]


def mean_of(logits: Tensor, odds: Odds) -> Tensor:
    """The mean prediction [N,K]. It is levelled by the chance of being foreign, whether damaged or not."""
    probs = (logits * odds.sharpness.clamp(-4, 4).exp()[:, None]).softmax(1)
    hidden = MOST_LEVELLED * odds.damage * odds.new_if_damaged.sigmoid()
    probs = probs + (1 / logits.shape[1] - probs) * hidden[:, None]
    rivals = (logits >= logits.topk(min(RIVALS, logits.shape[1])).values[:, -1:]).float()
    return probs + (rivals / rivals.sum(1, keepdim=True) - probs) * MOST_LEVELLED * odds.foreign.sigmoid()[:, None]


def draws_of(mean: Tensor, foreign: Tensor, draws: int) -> Tensor:
    """Probabilities [T,N,K] with exactly this mean. They are alike for a familiar image, and disagree on a foreign one.

    Lay the mean's probabilities end to end, and cut that line into T equal pieces. Each piece is a draw that insists
    on one class, or on the few that meet in it. The log odds of being `foreign` decide how far the draws go that way.
    """
    ends = draws * mean.cumsum(1)
    cuts = torch.arange(draws, device=mean.device)[:, None, None]
    pieces = (ends - cuts).clamp(0, 1) - (ends - draws * mean - cuts).clamp(0, 1)
    most = (pieces - mean).square().sum(2).mean(0)  # The epistemic variance of going all the way.
    # With this share, a small variance follows from the odds alone, however ambiguous the image is.
    share = F.logsigmoid(STEEPNESS * (foreign + SUSPICION) - (most + 1e-12).log())
    return mean + (pieces - mean) * (share / 2).exp()[:, None]
