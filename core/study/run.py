"""Running a plan. Conditions are independent, and each is stored as soon as it is done."""

from collections.abc import Callable
from pathlib import Path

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


def run_study(model: Model, plan: Plan, folder: Path, on_progress: Callable[[int], object] = int) -> Study:
    """Run what `folder` still lacks. `on_progress` gets the number of finished conditions, and may raise to stop."""
    if (model.fingerprint, model.device.type) != (plan.weights, plan.device):
        raise DoubtscopeError(f"This study was planned for other weights or another device than {model.name} has now.")
    sets = {name: check_data(plan, load_dataset(name)) for name in plan.counts}
    with claim(folder, plan) as study:
        if not study.is_finished:
            missing = [condition for condition in plan.conditions if not study.has(condition)]
            for done, condition in enumerate(missing, start=len(plan.conditions) - len(missing)):
                twin = condition._replace(sampling="fixed")
                if plan.draws == model.members and study.has(twin):  # With every member used, random is fixed.
                    study.save_record(condition, study.record(twin))
                    continue
                parts = []
                for positions in _chunks(plan, condition):
                    on_progress(done)
                    parts.append(evaluate(model, plan, condition, sets[plan.data_of(condition)], positions))
                study.save_record(condition, {name: torch.cat([part[name] for part in parts]) for name in parts[0]})
            history = model.card.get("history", [])
            study.save_results(conclude(plan, study.record, len(model.classes)) | {"history": history})
        on_progress(len(plan.conditions))
    return study


def check_data(plan: Plan, data: Dataset) -> Dataset:
    if data.fingerprint != plan.fingerprints[data.name]:
        raise DoubtscopeError(f"This machine's {data.title} is not the one that the study used.")
    return data


def _chunks(plan: Plan, condition: Condition) -> list[range]:
    positions, step = range(plan.counts[plan.data_of(condition)]), PASSES_PER_CHUNK // max(plan.draws, 30)
    return [positions[first : first + step] for first in positions[::step]]


def shifted_images(
    plan: Plan, condition: Condition, data: Dataset, positions: range, channels: int
) -> tuple[Tensor, Tensor]:
    """The images at `positions` of a condition, as the model gets them, and their indices in `data`."""
    seen = plan.seen if data.name == plan.data else []
    kept, data = data.others(seen), data.without(seen)
    indices = data.shuffled_order(plan.seed)[positions.start : positions.stop]
    images = match_channels(data.take(indices).images, channels)
    if condition.level:
        images = shift(
            images,
            base_shift(condition.shift),
            condition.level,
            plan.seed,
            start=positions.start,
            colour=BOXES.get(condition.shift, "black"),
            partners=data.partners(indices).images if condition.shift == "blend" else None,
        )
    return images, kept[indices]


def evaluate(model: Model, plan: Plan, condition: Condition, data: Dataset, positions: range) -> Record:
    images, indices = shifted_images(plan, condition, data, positions, model.input_shape[0])
    probs = model.predict(images, plan.draws, condition.sampling, plan.seed, start=positions.start)
    mean, labels = in_float64(probs).mean(0).cpu(), data.labels[indices]
    confidence, prediction = mean.max(1)
    record = {"image": indices, "label": labels, "prediction": prediction, "confidence": confidence}
    if data.name == plan.data:
        record |= {
            "accuracy": metrics.correct(mean, labels),
            "nll": metrics.nll(mean, labels),
            "brier": metrics.brier(mean, labels),
        }
    for measure in MEASURES:
        record |= {f"{measure}_{part}": values.cpu() for part, values in decompose(probs, measure)._asdict().items()}
    return record
