"""Running the studies of one seed side by side: each batch is read and shifted once, and then goes to every method."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

from ...data.pixels import Shape, fit
from ...model import Model
from ..batches import Batch, fetch, shifted_images
from ..plan import CLEAN, Condition, Plan, Record, joined
from ..run import PREVIEWS, chunks_of, evaluate, finish_study
from ..setup import Setup
from ..shared_pass import Passes, timed
from ..storage import Study
from .failures import Failures

TIMED = Condition("timed", CLEAN)  # A study's folder keeps the time of a prediction as if it were this condition.
TIMED_IMAGES = 64

Sized = Callable[[Shape], Tensor]  # It gives a batch's shifted images for a model of that input shape.


@dataclass(frozen=True, eq=False)
class Entry:
    """One method under one seed."""

    name: str
    setup: Setup
    plan: Plan  # Unlike the study's stored plan, it has the user's own shifts.
    study: Study

    @property
    def model(self) -> Model:
        return self.setup.model

    def own(self, condition: Condition) -> Condition:
        """The same images under the sampling of this method."""
        return condition._replace(sampling=self.plan.samplings[0])

    def batch(self, condition: Condition, part: range) -> tuple[Batch, Tensor]:
        """A batch, and its shifted images at the size that all methods share."""
        batch = fetch(self.plan, condition, self.setup.sets[self.plan.data_of(condition)], part)
        return batch, shifted_images(self.plan, batch, batch.images.shape[1])

    def labels(self, batch: Batch) -> Tensor:
        return self.setup.sets[self.plan.data_of(batch.condition)].labels[batch.indices]

    def parts(self, condition: Condition) -> list[range]:
        return chunks_of(self.model, self.plan, condition)


def sized(images: Tensor) -> Sized:
    """Models of one shape get the very same tensor, by which their frozen networks know it at once."""
    return cache(partial(fit, images))


def smallest_parts(entries: Sequence[Entry], condition: Condition) -> list[range]:
    return max((entry.parts(condition) for entry in entries), key=len, default=[])


def run_together(entries: Sequence[Entry], failures: Failures, on_progress: Callable[[int], object]) -> None:
    """Run what the studies still lack. Each condition is stored as soon as it is done."""

    def left(wanted: Callable[[Entry], bool]) -> list[Entry]:
        return [each for each in entries if each.name not in failures.lines and wanted(each)]

    for done, condition in enumerate(entries[0].plan.conditions):
        lacking = left(lambda entry: not entry.study.has(entry.own(condition)))  # noqa: B023
        records: dict[Entry, list[Record]] = {entry: [] for entry in lacking}
        for part in smallest_parts(lacking, condition):
            on_progress(done)
            batch, images = lacking[0].batch(condition, part)
            images_for = sized(images)
            for entry in left(records.__contains__):
                with failures.of(entry.name):
                    own = replace(batch, condition=entry.own(condition), labels=entry.labels(batch))
                    records[entry].append(evaluate(entry.model, entry.plan, own, images_for(entry.model.input_shape)))
        for entry in left(records.__contains__):
            entry.study.save_record(entry.own(condition), joined(records[entry]))
    for entry in left(lambda entry: not entry.study.is_finished):
        on_progress(len(entry.plan.conditions) - 1)
        with failures.of(entry.name):
            entry.study.save_previews(entry.batch(entry.plan.conditions[0], range(PREVIEWS))[1])
            finish_study(entry.model, entry.plan, entry.study, entry.setup.data, partial(_one_by_one, entry))


def _one_by_one(entry: Entry, condition: Condition) -> Iterator[Record]:
    for part in entry.parts(condition):
        batch, images = entry.batch(condition, part)
        yield evaluate(entry.model, entry.plan, batch, fit(images, entry.model.input_shape))


def milliseconds(entry: Entry, passes: Passes) -> float:
    """The time of one image's prediction. It is the better of two runs of one batch, and is measured only once."""
    if not entry.study.has(TIMED):
        model, plan = entry.model, entry.plan
        images = fit(entry.batch(TIMED, entry.parts(TIMED)[0][:TIMED_IMAGES])[1], model.input_shape)
        predict = partial(model.predict, images, plan.draws, plan.samplings[0], plan.seed)
        seconds = min(alone(predict, passes)[1] for _ in range(2))
        entry.study.save_record(TIMED, {"milliseconds": torch.tensor([1000 * seconds / len(images)])})
    return float(entry.study.record(TIMED)["milliseconds"])


def alone(run: Callable[[], Any], passes: Passes) -> tuple[Any, float]:
    """An output, and the seconds that it would have taken if no other method had made a frozen network's pass."""
    saved = passes.saved
    output, seconds = timed(run)
    return output, seconds + passes.saved - saved
