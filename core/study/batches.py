"""The images that a part of a condition consists of."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from torch import Tensor

from ..data.datasets import Dataset
from ..data.pixels import match_channels
from ..data.shifts.applying import shift
from ..runtime.errors import DoubtscopeError
from .plan import BOXES, Condition, Plan, base_shift


@dataclass(frozen=True, eq=False)  # Dask would take a named tuple apart.
class Batch:
    """All that evaluating a part of a condition needs, so that another machine needs no file."""

    condition: Condition
    start: int  # The first image's position in the study.
    indices: Tensor  # The images' indices in their data set.
    labels: Tensor
    images: Tensor  # They are not shifted yet.
    partners: Tensor | None


def fetch(plan: Plan, condition: Condition, data: Dataset, positions: range) -> Batch:
    seen = plan.seen if data.name == plan.data else []
    kept, data = data.others(seen), data.without(seen)
    indices = data.shuffled_order(plan.seed)[positions.start : positions.stop]
    partners = data.partners(indices).images if condition.shift == "blend" else None
    return Batch(condition, positions.start, kept[indices], data.labels[indices], data.take(indices).images, partners)


def shifted_images(plan: Plan, batch: Batch, channels: int) -> Tensor:
    """A batch's images as the model gets them."""
    name, level, images = plan.shift_of(batch.condition), batch.condition.level, match_channels(batch.images, channels)
    if not level:
        return images
    if own := plan.function("shifts", name):
        return own(images, level, plan.seed, batch.start)
    colour = BOXES.get(name, "black")
    return shift(images, base_shift(name), level, plan.seed, start=batch.start, colour=colour, partners=batch.partners)


@contextmanager
def naming(condition: Condition) -> Iterator[None]:
    """Name the shift in a model's error. For example, standardising each image by itself fails on a blank one."""
    try:
        yield
    except DoubtscopeError as error:
        if not condition.level:
            raise
        where = f"That was under {condition.shift} at level {condition.level:g}; --shifts can leave it out."
        raise DoubtscopeError(f"{error} {where}") from error
