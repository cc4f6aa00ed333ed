"""The checks and the sampling rules of `predict`, which all of Doubtscope's models share."""

from typing import Any

import torch
from torch import Tensor

from ..data.pixels import Shape, as_batch
from ..model import SAMPLINGS, Adaptable, draws_given
from ..runtime.devices import full_precision
from ..runtime.errors import DoubtscopeError, check_choice
from ..runtime.seeds import per_image
from ..runtime.showing import brief, drawn


class Predicting:
    """Makes a `Model` of a class that has a name, a card, a device, a fingerprint, `members` and `drawn_logits`.

    A dataclass needs `repr=False` to keep this one's.
    """

    def __repr__(self: Any) -> str:
        """It never runs a user's network, as asking for that one's card would."""
        is_own = isinstance(self, Adaptable)
        size = self.stated_size() if is_own else self.input_shape
        facts = () if is_own else (self.card.lineage.method, f"{len(self.classes):,} classes")
        return brief("Model", self.name, *facts, "x".join(map(str, size or ())), f"on {self.device}")

    def _repr_html_(self) -> str:
        return drawn("model", self)

    @property
    def classes(self: Any) -> tuple[str, ...]:
        return self.card.classes

    @property
    def input_shape(self: Any) -> Shape:
        return self.card.input_shape

    def drawn_logits(self, images: Tensor, draws: int, seed: int, start: int | None) -> Tensor:
        """Logits [T,N,K]. All images share the draws, unless `start` gives the position of the first."""
        raise NotImplementedError

    @torch.inference_mode(False)  # Its tensors cannot take part in gradients, and heatmaps reuse the cached draws.
    @torch.no_grad()
    def predict(
        self: Any, images: Tensor, draws: int = 15, sampling: str = "fixed", seed: int = 0, *, start: int = 0
    ) -> Tensor:
        """Give probabilities [T,N,K], on the model's device, for `images` [N,C,H,W] in 0..1 or one image [C,H,W].

        `draws` is T, from 1 to 1,000, but a model of M stored networks gives at most M draws. If `sampling` is "fixed",
        all images meet the same draws, which follow from the `seed`. If it is "random", each image has draws of its
        own, which follow from the seed and its position. `start` is the first image's position, so that any part of a
        batch can be computed again alone.
        """
        check_choice("sampling", sampling, SAMPLINGS)
        images, draws = as_batch(images, self.input_shape), draws_given(self, draws)
        is_fixed = sampling == "fixed" or draws == self.members
        if is_fixed and self.card.why_not_fixed:
            raise DoubtscopeError(f"{self.name} has no fixed sampling: {self.card.why_not_fixed}.")
        if not len(images):
            return torch.empty(draws, 0, len(self.classes), device=self.device)
        with full_precision(self.device):
            return self.drawn_logits(images, draws, seed, None if is_fixed else start).softmax(2)


def own_normals(positions: range, draws: int, size: int, seed: int, device: torch.device) -> Tensor:
    """The normals [N,T,size] from which each of these images gets its own draws."""
    return per_image(Tensor.normal_, (draws, size), positions, seed, "random draws", device)


def some_members(members: int, count: int, generator: torch.Generator) -> Tensor:
    """The indices of `count` members, without replacement. All of them come in their own order."""
    return torch.arange(members) if count >= members else torch.randperm(members, generator=generator)[:count]


def own_members(logits: Tensor, normals: Tensor) -> Tensor:
    """From all members' logits [M,N,K], those [T,N,K] of the T members that each image's normals [N,T,M] choose."""
    return logits.take_along_dim(normals[:, 0].topk(normals.shape[1]).indices.T[..., None], dim=0)
