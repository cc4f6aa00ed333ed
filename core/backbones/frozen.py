"""The model that frozen networks make, together with something fitted on their features."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol, runtime_checkable

import torch
from torch import Tensor

from ..data.pixels import match_channels
from ..model import Card, draws_given
from ..runtime.errors import DoubtscopeError
from .backbone import Features, Fitted
from .fingerprints import digest_of
from .predicting import Predicting
from .texture import texture
from .trunk import Trunks


@runtime_checkable
class HasTrunks(Protocol):
    """A model on frozen features. It can be stored, and a method on features can start from it."""

    trunks: Trunks
    fitted: Fitted


@dataclass(frozen=True, eq=False, repr=False)
class FrozenModel(Predicting):
    """All its draws share one pass through each network."""

    name: str
    card: Card = field(repr=False)
    trunks: Trunks = field(repr=False)
    fitted: Fitted = field(repr=False)

    @property
    def device(self) -> torch.device:
        return self.trunks.backbone.device

    @cached_property
    def fingerprint(self) -> str:
        networks = [each and each.fingerprint for each in (self.trunks.backbone, self.trunks.start)]
        return digest_of(self.fitted.tensors().values(), f"{self.fitted.kind} {networks} {list(self.input_shape)}")

    @property
    def members(self) -> int | None:
        return self.fitted.members

    def on(self, device: torch.device) -> "FrozenModel":
        return replace(self, trunks=self.trunks.on(device), fitted=self.fitted.on(device))

    def backbone(self) -> "FrozenBackbone":
        return FrozenBackbone(self)

    def why_no_gradients(self) -> str | None:
        return next(filter(None, (each.network.why_no_gradients() for each in self.trunks.by_role.values())), None)

    def logits(self, images: Tensor, draws: int = 15, seed: int = 0) -> Tensor:
        return self.drawn_logits(images, draws_given(self, draws), seed, None)

    def features(self, images: Tensor) -> Features:
        found = self.trunks(images)
        if not self.fitted.reads_texture:
            return found
        pixels = match_channels(images.to(self.device, torch.float32), self.input_shape[0])
        return found._replace(texture=texture(pixels))

    def drawn_logits(self, images: Tensor, draws: int, seed: int, start: int | None) -> Tensor:
        return self.fitted.drawn_logits(self.features(images), draws, seed, start)


class FrozenBackbone:
    """The `Backbone` of a model on frozen features."""

    why_not_alone = None

    def __init__(self, model: FrozenModel) -> None:
        self.model, self.budget = model, model.trunks.backbone.network.budget
        self.why_no_weight_noise = f"{model.name} keeps its backbone's weights frozen. Choose input-perturbation."

    @property
    def last_layer(self) -> Tensor:
        return self.model.fitted.last_layer

    def features(self, images: Tensor) -> Tensor:
        return self.model.trunks.backbone.features(images)

    def logits(self, images: Tensor) -> Tensor:
        return self.model.fitted.plain_logits(self.model.features(images))

    def perturbed_logits(self, images: Tensor, copies: int, seed: int) -> Tensor:
        raise DoubtscopeError(self.why_no_weight_noise)
