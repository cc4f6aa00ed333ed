"""Running a plan. Conditions are independent, and each is stored as soon as it is done."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

import torch

from ..backbones.fingerprints import stored_part
from ..data.datasets import Dataset, load_dataset
from ..measures import MEASURES, metrics
from ..measures.uncertainty import decompose, in_float64
from ..model import Model
from ..runtime.errors import DoubtscopeError
from ..scores.score import epistemic_score
from .batches import Batch, fetch, naming, shifted_images
from .decision import SCORE_COLUMN
from .plan import Condition, Plan
from .sameness import agree, answers_for
from .storage import Study, claim
from .summary import Record, conclude

PASSES_PER_CHUNK = 30_000  # So many images × draws are run between two calls of `on_progress`, which may cancel.
VALUES_PER_CHUNK = 2**22
PREVIEWS = 8

Evaluator = Callable[[Plan, Iterable[Batch]], Iterator[Record]]  # It gives the batches' records in their order.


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
    same_weights = stored_part(model.fingerprint) == stored_part(plan.weights)
    if not (same_weights and (evaluator or model.device.type == plan.device)):
        raise DoubtscopeError(f"This study was planned for other weights or another device than {model.name} has now.")
    data = open_sets(plan, sets)
    if not agree(plan.answers, answers_for(model, plan, data)):
        raise DoubtscopeError(
            f"{model.name} no longer answers as it did when this study was planned. "
            "Start a new study, and restart the app if you changed the network's file while it ran."
        )
    with claim(folder, plan) as study:
        if not study.is_finished:
            if plan.titles:
                study.save_previews(fetch(plan, plan.conditions[0], data[plan.data], range(PREVIEWS)).images)
            missing = [condition for condition in plan.conditions if not study.has(condition)]
            twins = twins_of(model, plan)
            chunks = {each: chunks_of(model, plan, each) for each in missing if each not in twins}
            batches = (fetch(plan, each, data[plan.data_of(each)], part) for each in chunks for part in chunks[each])
            records = evaluator(plan, batches) if evaluator else (evaluate(model, plan, batch) for batch in batches)
            for done, condition in enumerate(missing, start=len(plan.conditions) - len(missing)):
                parts = [study.record(twins[condition])] if condition in twins else []
                for _ in chunks.get(condition, ()):
                    on_progress(done)
                    parts.append(next(records))
                study.save_record(condition, {name: torch.cat([part[name] for part in parts]) for name in parts[0]})
            history = model.card.lineage.history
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


def twins_of(model: Model, plan: Plan) -> dict[Condition, Condition]:
    """Map random conditions to the fixed ones that they equal, which they do when every member is used."""
    alike = plan.draws == model.members and len(plan.samplings) > 1
    return {each: each._replace(sampling="fixed") for each in plan.conditions if alike and each.sampling == "random"}


def chunks_of(model: Model, plan: Plan, condition: Condition) -> list[range]:
    step = min(
        PASSES_PER_CHUNK // max(plan.draws, 30), max(VALUES_PER_CHUNK // torch.Size(model.input_shape).numel(), 1)
    )
    positions = range(plan.counts[plan.data_of(condition)])
    return [positions[first : first + step] for first in positions[::step]]


def evaluate(model: Model, plan: Plan, batch: Batch) -> Record:
    """The one task of a study, in this process or on a worker."""
    condition, labels, images = batch.condition, batch.labels, shifted_images(plan, batch, model.input_shape[0])
    with naming(condition):
        probs = model.predict(images, plan.draws, condition.sampling, plan.seed, start=batch.start)
    mean = in_float64(probs).mean(0).cpu()
    confidence, prediction = mean.max(1)
    record = {"image": batch.indices, "label": labels, "prediction": prediction, "confidence": confidence}
    if plan.data_of(condition) == plan.data and plan.labelled:
        record |= {
            "accuracy": metrics.correct(mean, labels),
            "nll": metrics.nll(mean, labels),
            "brier": metrics.brier(mean, labels),
        }
    for name in () if condition.level else plan.scores:
        record[SCORE_COLUMN + name] = epistemic_score(model, images, name, plan.seed, start=batch.start)
    for measure in MEASURES:
        record |= {f"{measure}_{part}": values.cpu() for part, values in decompose(probs, measure)._asdict().items()}
    return record
