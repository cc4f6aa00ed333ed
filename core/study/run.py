"""Running a plan. Conditions are independent, and each is stored as soon as it is done."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import starmap
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from .. import metrics
from ..data.datasets import Dataset, load_dataset
from ..data.pixels import match_channels
from ..errors import DoubtscopeError
from ..model import Model
from ..shifts import shift
from ..uncertainty import MEASURES, decompose, in_float64
from .plan import BOXES, Condition, Plan, base_shift
from .storage import Study, claim
from .summary import Record, conclude

PASSES_PER_CHUNK = 30_000  # Images × draws between two looks at `on_progress`, which may cancel.
VALUES_PER_CHUNK = 2**22
PREVIEWS = 8


class Batch(NamedTuple):
    """All that evaluating a part of a condition needs, so that another machine needs no file."""

    condition: Condition
    start: int  # The first image's position in the study.
    indices: Tensor  # In the data set.
    labels: Tensor
    images: Tensor  # Unshifted
    partners: Tensor | None


Evaluator = Callable[[Plan, Iterable[Batch]], Iterator[Record]]  # It keeps the order.


def run_study(
    model: Model,
    plan: Plan,
    folder: Path | None,
    on_progress: Callable[[int], object] = int,
    sets: Mapping[str, Dataset] | None = None,
    evaluator: Evaluator | None = None,
) -> Study:
    """Run what `folder` still lacks. `on_progress` gets the number of finished conditions, and may raise to stop.

    `sets` holds the user's own data. An `evaluator` does the work elsewhere.
    """
    if model.fingerprint != plan.weights or not (evaluator or model.device.type == plan.device):
        raise DoubtscopeError(f"This study was planned for other weights or another device than {model.name} has now.")
    data = open_sets(plan, sets)
    with claim(folder, plan) as study:
        if not study.is_finished:
            if plan.titles:
                study.save_previews(fetch(plan, plan.conditions[0], data[plan.data], range(PREVIEWS)).images)
            missing = [condition for condition in plan.conditions if not study.has(condition)]
            twins = _twins(model, plan)
            chunks = {each: _chunks(model, plan, each) for each in missing if each not in twins}
            batches = (fetch(plan, each, data[plan.data_of(each)], part) for each in chunks for part in chunks[each])
            records = evaluator(plan, batches) if evaluator else (evaluate(model, plan, batch) for batch in batches)
            for done, condition in enumerate(missing, start=len(plan.conditions) - len(missing)):
                parts = [study.record(twins[condition])] if condition in twins else []
                for _ in chunks.get(condition, ()):
                    on_progress(done)
                    parts.append(next(records))
                study.save_record(condition, {name: torch.cat([part[name] for part in parts]) for name in parts[0]})
            history = model.card.get("history", [])
            study.save_results(conclude(plan, study.record, len(model.classes)) | {"history": history})
        on_progress(len(plan.conditions))
    return study


def open_sets(plan: Plan, sets: Mapping[str, Dataset] | None) -> dict[str, Dataset]:
    sets = sets or {}
    if missing := [plan.describe(name) for name in plan.titles if name not in sets]:
        raise DoubtscopeError(f"This study needs {missing[0]}. Give the command the same --data and --foreign.")
    return {name: check_data(plan, sets.get(name) or load_dataset(name)) for name in plan.counts}


def check_data(plan: Plan, data: Dataset) -> Dataset:
    if data.fingerprint != plan.fingerprints[data.name]:
        raise DoubtscopeError(f"This machine's {data.title} is not the one that the study used.")
    return data


def _twins(model: Model, plan: Plan) -> dict[Condition, Condition]:
    """With every member used, a random condition is its fixed one again."""
    alike = plan.draws == model.members and len(plan.samplings) > 1
    return {each: each._replace(sampling="fixed") for each in plan.conditions if alike and each.sampling == "random"}


def _chunks(model: Model, plan: Plan, condition: Condition) -> list[range]:
    step = min(
        PASSES_PER_CHUNK // max(plan.draws, 30), max(VALUES_PER_CHUNK // torch.Size(model.input_shape).numel(), 1)
    )
    positions = range(plan.counts[plan.data_of(condition)])
    return [positions[first : first + step] for first in positions[::step]]


def fetch(plan: Plan, condition: Condition, data: Dataset, positions: range) -> Batch:
    seen = plan.seen if data.name == plan.data else []
    kept, data = data.others(seen), data.without(seen)
    indices = data.shuffled_order(plan.seed)[positions.start : positions.stop]
    partners = data.partners(indices).images if condition.shift == "blend" else None
    return Batch(condition, positions.start, kept[indices], data.labels[indices], data.take(indices).images, partners)


def shifted_images(plan: Plan, batch: Batch, channels: int) -> Tensor:
    """As the model gets them."""
    (_, name, level), images = batch.condition, match_channels(batch.images, channels)
    if not level:
        return images
    colour = BOXES.get(name, "black")
    return shift(images, base_shift(name), level, plan.seed, start=batch.start, colour=colour, partners=batch.partners)


def evaluate(model: Model, plan: Plan, batch: Batch) -> Record:
    """The one task of a study, in this process or on a worker."""
    condition, labels, images = batch.condition, batch.labels, shifted_images(plan, batch, model.input_shape[0])
    try:
        probs = model.predict(images, plan.draws, condition.sampling, plan.seed, start=batch.start)
    except DoubtscopeError as error:
        if not condition.level:
            raise
        # Standardising each image by itself, for one, divides by 0 once a box has blanked it.
        where = f"That was under {condition.shift} at level {condition.level:g}; --shifts can leave it out."
        raise DoubtscopeError(f"{error} {where}") from error
    mean = in_float64(probs).mean(0).cpu()
    confidence, prediction = mean.max(1)
    record = {"image": batch.indices, "label": labels, "prediction": prediction, "confidence": confidence}
    if plan.data_of(condition) == plan.data and plan.labelled:
        record |= {
            "accuracy": metrics.correct(mean, labels),
            "nll": metrics.nll(mean, labels),
            "brier": metrics.brier(mean, labels),
        }
    for measure in MEASURES:
        record |= {f"{measure}_{part}": values.cpu() for part, values in decompose(probs, measure)._asdict().items()}
    return record


def estimate_seconds(model: Model, plan: Plan, data: Dataset, conditions: Iterable[Condition]) -> float:
    """For these conditions in this process, from timing a few noisy images under each sampling."""
    twins, images = _twins(model, plan), dict.fromkeys(plan.samplings, 0)
    for condition in (each for each in conditions if each not in twins):
        images[condition.sampling] += plan.counts[plan.data_of(condition)]

    def seconds(sampling: str, total: int) -> float:
        condition, count, took = Condition(sampling, "gaussian", 0.1), 1, 0.0
        most = len(_chunks(model, plan, condition)[0])
        for count in (1, *(min(4**power, most) for power in range(6))):  # The first warms up.
            began = time.perf_counter()
            evaluate(model, plan, fetch(plan, condition, data, range(count)))
            before, took = took, time.perf_counter() - began
            if before and (took > 0.05 + 0.25 * (count < 16) or count == most):
                break
        return total * took / count

    return sum(starmap(seconds, ((sampling, total) for sampling, total in images.items() if total)))
