"""What a method on frozen features learns from."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from ..backbones.backbone import Features, Fitted
from ..backbones.texture import texture
from ..backbones.trunk import Trunk, Trunks
from ..data.datasets import Dataset
from ..runtime.devices import full_precision
from .recipe import Recipe
from .store import through_store
from .task import Figures, OnProgress, has_bfloat16

BATCH = 32  # So many images are in memory at once, and a killed run loses no more work than theirs.

FeatureFitting = Iterator[tuple[Fitted, Figures]]  # A fit gives what it has so far after each step.


@dataclass(frozen=True, eq=False)
class FeatureTask:
    """Features and fitted things are on `device`. Images and the data sets' labels are on the CPU."""

    recipe: Recipe
    classes: int
    training: Dataset  # Read it with `batches`. Its `images` might not fit in memory.
    validation: Dataset
    trunks: Trunks
    progress: OnProgress

    @property
    def device(self) -> torch.device:
        return self.trunks.backbone.device

    @property
    def last_layer(self) -> Tensor | None:
        """The start's own last layer [K,D+1], if there is a start and the features are its own."""
        return self.trunks.start.last_layer if self.trunks.start and not self.trunks.are_two else None

    @cached_property
    def training_features(self) -> Features:
        return self.features_of(self.training, "Features of the training images")

    @cached_property
    def validation_features(self) -> Features:
        return self.features_of(self.validation, "Features of the validation images")

    def features_of(self, data: Dataset, label: str) -> Features:
        return joined([self.features(batch.images) for _, batch in self.batches(data, label)])

    def batches(self, data: Dataset, label: str) -> Iterator[tuple[int, Dataset]]:
        """Each batch with the position of its first image. Progress is reported under `label`."""
        for first in range(0, len(data), BATCH):
            self.progress(label, first, len(data))
            yield first, data.take(list(range(first, min(first + BATCH, len(data)))))
        self.progress(label, len(data), len(data))

    def features(self, images: Tensor, *, rough: bool = False) -> Features:
        """The features of any batch, through the store on disk. `rough` allows bfloat16 where that is faster."""
        rough, backbone, start = rough and has_bfloat16(self.device), self.trunks.backbone, self.trunks.start
        values = self._stored(backbone, "features", backbone.features, images, rough)
        if start and self.trunks.are_two:
            found = Features(values, self._stored(start, f"logits {start.fingerprint}", start.logits, images, rough))
        else:
            found = self.trunks.given(values)
        with full_precision(self.device):
            return found._replace(texture=texture(images.to(self.device, torch.float32)))

    @torch.no_grad()
    def _stored(self, trunk: Trunk, what: str, run: Callable[[Tensor], Tensor], images: Tensor, rough: bool) -> Tensor:
        purpose = f"{what} in {'bfloat16' if rough else 'float32'}"
        with full_precision(self.device), torch.autocast("cpu", torch.bfloat16, enabled=rough):
            return through_store(trunk.identity, purpose, run, images).to(self.device)


def joined(parts: Sequence[Features]) -> Features:
    columns: Any = (None if each[0] is None else torch.cat(each) for each in zip(*parts, strict=True))
    return Features(*columns)
