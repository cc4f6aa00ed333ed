"""What familiarity is fitted on: the features of clean images, of damaged copies of them, and of made-up graphics."""

from math import ceil
from typing import NamedTuple

import torch
from torch import Tensor

from ...backbones.backbone import Features
from ...data.datasets import Dataset
from ...runtime.seeds import stream
from ...training.copies import damaged_copies
from ...training.features import BATCH, FeatureTask, joined
from ...training.graphics import graphics
from ...training.outliers import CHUNK, FIGURES

CLEAN = -1
MOST_COPIES_EACH = 10


class Examples(NamedTuple):
    """One row for each clean image, followed by one for each damaged copy."""

    features: Features
    labels: Tensor
    sources: Tensor  # The row of the clean image that it was made from.
    shifts: Tensor  # Its shift's place in the recipe, or CLEAN.
    severities: Tensor

    @property
    def is_clean(self) -> Tensor:
        return self.shifts == CLEAN

    def take(self, rows: Tensor) -> "Examples":
        values, *others = self.features
        features = Features(values[rows], *(None if each is None else each[rows] for each in others))
        return Examples(features, *(each[rows] for each in self[1:]))


def with_copies(task: FeatureTask, data: Dataset, clean: Features, budget: int, label: str) -> Examples:
    """Add about `budget` copies, whatever the number of images. Of a larger set, only the first images get one."""
    each = min(ceil(budget / len(data)), MOST_COPIES_EACH)
    parts, rows = [clean], [(source, CLEAN, 0.0) for source in range(len(data))]
    for first, batch in task.batches(data.take(list(range(min(len(data), budget)))), label):
        copies = [damaged_copies(image, each, task.recipe.shifts, task.recipe.seed) for image in batch.images]
        for turn in zip(*copies, strict=True):
            parts.append(task.features(torch.stack([copy.image for copy in turn]), rough=True))
            rows += [(source, copy.shift, copy.severity) for source, copy in enumerate(turn, first)]
    sources, shifts, severities = (torch.tensor(column, device=task.device) for column in zip(*rows, strict=True))
    return Examples(joined(parts), data.labels.to(task.device)[sources], sources, shifts, severities)


def features_of_graphics(task: FeatureTask) -> Tensor:
    shape, parts = task.training.take([0]).images.shape[1:], list[Tensor]()
    for images in graphics((shape[0], shape[1], shape[2]), stream(task.recipe.seed, "graphics")):
        for batch in images.split(BATCH):
            parts.append(task.features(batch, rough=True).values)
            task.progress("Features of made-up graphics", sum(map(len, parts)), CHUNK * len(FIGURES))
    return torch.cat(parts)
