"""What a batch gets besides its clean images, where a method teaches noise and outliers: see `Recipe`."""

import math
from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor

from ..data.shifts import NOISES
from ..runtime.seeds import stream
from .augmentation import augment
from .copies import damaged_batch
from .glyphs import glyphs, mirrored
from .outliers import TRAINING, outliers
from .pen_digits import pen_digits
from .task import LeNetTask

PARTS = 4  # A batch's damaged images come under so many shifts.
# How many shapes and how many glyphs are made for each training image, and at most.
SHAPES, GLYPHS = (10, 30_000), (8, 400_000)
SHAPES_AMONG_GLYPHS, MIRRORED_AMONG_GLYPHS = 0.12, 0.18
UPRIGHT = 0.3  # A digit that is turned by more than this share of a quarter turn begins to lose its label.
MILDER = {"box": 0.3, "rotation": 0.3}  # An outlier under more of these may be a digit. Of others it gets `MILD`.
MILD = 0.7


class Teaching:
    """Makes a step's further images: first those with a label, which are pen digits and damaged ones, then outliers."""

    def __init__(self, task: LeNetTask, damaged_outliers: float = 0.0, piled: float = 0.0) -> None:
        """`damaged_outliers` is the share of the outliers that get a shift too.

        `piled` is the share of the damaged images that get further noises on top, as Explore's controls add up.
        """
        self.task, self.recipe, self.piled = task, task.recipe, piled
        self.generator = stream(self.recipe.seed, "noise and outliers")
        shares = self.recipe.handwriting, self.recipe.noisy, self.recipe.outliers
        self.written, self.noisy, self.foreign = (round(share * task.batch_size) for share in shares)
        self.noisy += self.noisy == 1  # A blend takes two.
        self.noisy_foreign = round(damaged_outliers * self.foreign) if self.noisy else 0

    def batch(self) -> list[Tensor]:
        """Images [written + noisy + foreign,C,32,32], and the labels of all but the outliers."""
        own, labels = self._own(0, self.written)
        images, all_labels = [own], [labels]
        if self.noisy:
            written = round(self.noisy * self.written / (self.written + self.task.batch_size))
            own, labels = self._own(self.noisy - written, written)
            # Each part gets every few images, and so some of each kind.
            shifts = self._shifts(min(PARTS, self.noisy // 2))
            for first, (name, severity) in enumerate(shifts):
                part = slice(first, None, len(shifts))
                images.append(self._piled(damaged_batch(own[part], name, severity, self.generator), name))
                all_labels.append(self._labels_under(labels[part], name, severity))
        if self.foreign:
            foreign = self._outliers()
            if self.noisy_foreign > 1:
                ((name, severity),) = self._shifts(1)
                some = torch.randperm(self.foreign, generator=self.generator)[: self.noisy_foreign]
                foreign[some] = damaged_batch(foreign[some], name, severity * MILDER.get(name, MILD), self.generator)
            images.append(foreign)
        return [torch.cat(images), torch.cat(all_labels)]

    def _shifts(self, count: int) -> list[tuple[str, float]]:
        """Shifts and their severities. The thesis's noises are twice as likely as others."""
        names = [*self.recipe.shifts, *(name for name in self.recipe.shifts if name in NOISES)]
        lots = torch.rand(count, 2, generator=self.generator, dtype=torch.float64).tolist()
        return [(names[int(lot * len(names))], severity) for lot, severity in lots]

    def _piled(self, images: Tensor, first: str) -> Tensor:
        if not self.piled or torch.rand(1, generator=self.generator) > self.piled:
            return images
        for name in (each for each in NOISES if each in self.recipe.shifts and each != first):
            lot, severity = torch.rand(2, generator=self.generator, dtype=torch.float64).tolist()
            if lot < (0.3 if name == "box" else 0.8):
                images = damaged_batch(images, name, math.sqrt(severity), self.generator)
        return images

    def _labels_under(self, labels: Tensor, name: str, severity: float) -> Tensor:
        """A 3 on its side is as good as a W. So digits that are turned far get random labels, and become ambiguous."""
        if not self.written or name != "rotation":
            return labels
        lots = torch.rand(2, len(labels), generator=self.task.generator, device=labels.device)
        return labels.where(lots[0] > 1.2 * (severity - UPRIGHT), (lots[1] * len(self.task.classes)).long())

    def _own(self, real: int, written: int) -> tuple[Tensor, Tensor]:
        sources = [(self.task.images, self.task.labels, real), *([(*self._pen_digits, written)] if written else [])]
        picks = [(images, labels, self._some(images, count)) for images, labels, count in sources]
        images = torch.cat([images.index_select(0, chosen) for images, _, chosen in picks])
        return self._augmented(images), torch.cat([labels[chosen] for _, labels, chosen in picks])

    def _outliers(self) -> Tensor:
        shares = torch.tensor([0, *(share for _, share in self._pools)]).cumsum(0)
        counts = (self.foreign * shares / shares[-1]).round().int().diff().tolist()
        picks = zip(self._pools, counts, strict=True)
        return self._augmented(torch.cat([pool.index_select(0, self._some(pool, n)) for (pool, _), n in picks]) / 255)

    def _some(self, images: Tensor, count: int) -> Tensor:
        return torch.randint(len(images), (count,), generator=self.task.generator, device=images.device)

    def _augmented(self, images: Tensor) -> Tensor:
        return augment(images, self.recipe, self.task.jitter(len(images))) if len(images) else images

    @cached_property
    def _digits(self) -> Sequence[int]:
        return [int(name) for name in self.task.classes]

    @cached_property
    def _pen_digits(self) -> tuple[Tensor, Tensor]:
        images, labels = pen_digits(len(self.task.images), self._digits, self.generator)
        return images.to(self.task.device), labels.to(self.task.device)

    @cached_property
    def _pools(self) -> list[tuple[Tensor, float]]:
        """Each kind of outlier as bytes, with its share."""
        task = self.task
        shapes, characters = (min(each * len(task.images), most) for each, most in (SHAPES, GLYPHS))
        pools = [(_as_bytes(outliers(shapes, task.architecture.channels, TRAINING, self.generator)), 1.0)]
        if self.written:
            images, labels = map(torch.cat, zip((task.images, task.labels), self._pen_digits, strict=True))
            digits = torch.tensor(self._digits, device=task.device)[labels]
            made = torch.cat([*map(_as_bytes, glyphs(characters, self._digits, self.generator))])
            pools = [
                (pools[0][0], SHAPES_AMONG_GLYPHS),
                (mirrored(_as_bytes(images), digits), MIRRORED_AMONG_GLYPHS),
                (made, 1 - SHAPES_AMONG_GLYPHS - MIRRORED_AMONG_GLYPHS),
            ]
        return [(pool.to(task.device), share) for pool, share in pools if len(pool)]


def _as_bytes(images: Tensor) -> Tensor:
    return (255 * images).round_().byte()
