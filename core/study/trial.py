"""A trial: what a model on frozen features and its plain classifier answer for images that they never saw."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ..analysis.settings import Settings
from ..data.datasets import Dataset
from ..data.pixels import fit
from ..measures.thresholds import READINGS
from ..measures.uncertainty import decompose
from ..model import Model


class Tried(NamedTuple):
    """The answers for N images of one kind, which are in random order."""

    data: str  # The name of their set.
    gaussian: float  # Each image has the noise that goes with its place.
    places: Tensor  # [N], in that set.
    plain: Tensor  # [N,K], the plain classifier's probabilities.
    probs: Tensor  # [T,N,K], what the model predicts under its default draws.

    def settings(self, row: int) -> Settings:
        """What repeats one of these answers on Explore."""
        return _settings(self.gaussian, int(self.places[row]))

    def image(self, row: int, data: Dataset, model: Model) -> Tensor:
        return tried_image(model, data, self.gaussian, int(self.places[row]))

    def readings(self, model: Model) -> Tensor:
        """Places in `READINGS`, [N]."""
        assert model.card.yardstick
        _, epistemic, total = decompose(self.probs)
        return model.card.yardstick.reader.read(total, epistemic)


Trial = Sequence[Tried]  # The clean held-out images, then the same under noise, and then each foreign set.
FIRST_FOREIGN = 2


def _settings(gaussian: float, place: int) -> Settings:
    return Settings(gaussian=gaussian, pattern=place if gaussian else 0)


def tried_image(model: Model, data: Dataset, gaussian: float, place: int) -> Tensor:
    return _settings(gaussian, place).apply(fit(data.take([place]).images[0], model.input_shape))


def plainly_sure(model: Model, trial: Trial) -> Iterator[Tensor]:
    """For each kind of image, whether the plain classifier is sure, [N].

    Its softmax gets the limit at which it is sure of as many clean images as the model is, so the two start level.
    """
    count = int((trial[0].readings(model) == READINGS.index("sure")).sum())
    limit = trial[0].plain.amax(1).topk(count).values[-1] if count else torch.inf
    return (each.plain.amax(1) >= limit for each in trial)
