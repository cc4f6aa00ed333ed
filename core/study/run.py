"""Running a plan. Conditions are independent, and each is stored as soon as it is done."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..backbones.fingerprints import stored_part
from ..data.datasets import Dataset, load_dataset
from ..measures import MEASURES, metrics
from ..measures.uncertainty import decompose, in_float64
from ..model import Model
from ..runtime.errors import DoubtscopeError
from ..scores.outputs import why_not_one_network
from ..scores.score import check_score, epistemic_score
from .batches import Batch, fetch, naming, shifted_images
from .decision import SCORE_COLUMN
from .guard.of_study import guard_of_study
from .one_pass import ONE_NETWORK, pass_once, score_once
from .plan import Condition, Plan, Record, joined
from .sameness import agree, answers_for
from .shared_pass import apart, as_fixed, predict_both, samplings_agree, shares_pass, together
from .storage import Study, begun_earlier, claim
from .summary import conclude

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
    just_planned: bool = False,
) -> Study:
    """Run what `folder` still lacks. `on_progress` gets the number of finished conditions, and may raise to stop.

    `sets` holds the user's own data. An `evaluator` does the work elsewhere. `just_planned` says that the plan's
    answers came from this very model a moment ago, so that it need not give them again.
    If the folder has this study unfinished from before today's rule, it is finished as it was planned then.
    """
    if folder and (earlier := begun_earlier(folder, plan)):
        plan, just_planned = earlier, False
    plan.check_code()
    same_weights = stored_part(model.fingerprint) == stored_part(plan.weights)
    if not (same_weights and (evaluator or model.device.type == plan.device)):
        raise DoubtscopeError(f"This study was planned for other weights or another device than {model.name} has now.")
    data = open_sets(plan, sets)
    if not (just_planned or agree(plan.answers, answers_for(model, plan, data))):
        raise DoubtscopeError(
            f"{model.name} no longer answers as it did when this study was planned. "
            "Start a new study, and restart the app if you changed the network's file while it ran."
        )

    def evaluated(conditions: list[Condition]) -> Iterator[Record]:
        parts = ((each, part) for each in conditions for part in chunks_of(model, plan, each))
        batches = (fetch(plan, each, data[plan.data_of(each)], part) for each, part in parts)
        return evaluator(plan, batches) if evaluator else (evaluate(model, plan, batch) for batch in batches)

    def passes(condition: Condition) -> Iterator[Record]:
        for record in evaluated([condition]):
            on_progress(len(plan.conditions) - 1)
            yield record

    with claim(folder, plan) as study:
        if not study.is_finished:
            if plan.titles:
                study.save_previews(fetch(plan, plan.conditions[0], data[plan.data], range(PREVIEWS)).images)
            missing = [condition for condition in plan.conditions if not study.has(condition)]
            computed = to_compute(model, plan, missing)
            records, carried = evaluated(computed), Record()
            for done, condition in enumerate(missing, start=len(plan.conditions) - len(missing)):
                if condition in computed:
                    parts = []
                    for _ in chunks_of(model, plan, condition):
                        on_progress(done)
                        parts.append(next(records))
                    record, carried = apart(joined(parts))
                else:  # It follows its fixed counterpart, which it equals unless that one carried its columns.
                    record = study.record(as_fixed(condition)) if samplings_agree(model, plan) else carried
                study.save_record(condition, record)
            finish_study(model, plan, study, data[plan.data], passes)
        on_progress(len(plan.conditions))
    return study


def finish_study(
    model: Model, plan: Plan, study: Study, data: Dataset, passes: Callable[[Condition], Iterator[Record]]
) -> None:
    """Store the results of a study that has all its conditions. `passes` is as for `score_once`."""
    reader = model.card.yardstick.reader if model.card.yardstick else None
    results = conclude(plan, study.record, len(model.classes), score_once(model, plan, passes), reader)
    results |= {"history": model.card.lineage.history, "model": _about(model)}
    study.save_results(results | {"guard": guard_of_study(model, plan, data, study.record)})


def _about(model: Model) -> dict[str, Any]:
    """What the advice on mending must know of the model, as a report is drawn without it."""
    return {
        "method": model.card.lineage.method,
        "members": model.members,
        "channels": model.input_shape[0],
        "one_network": not why_not_one_network(model),
    }


def open_sets(plan: Plan, sets: Mapping[str, Dataset] | None) -> dict[str, Dataset]:
    sets = sets or {}
    if missing := [plan.describe(name) for name in plan.titles if name not in sets]:
        raise DoubtscopeError(f"This study needs {missing[0]}. Give the command the same --data and --foreign.")
    return {name: check_data(plan, sets.get(name) or load_dataset(name)) for name in plan.counts}


def check_data(plan: Plan, data: Dataset) -> Dataset:
    if data.fingerprint != plan.fingerprints[data.name]:
        raise DoubtscopeError(f"This machine's {data.title} is not the one that the study used.")
    return data


def to_compute(model: Model, plan: Plan, missing: Sequence[Condition]) -> list[Condition]:
    """Leave out each random condition that equals its fixed one, or that comes from the same pass as that."""
    are_twins, shares = len(plan.samplings) > 1 and samplings_agree(model, plan), shares_pass(model, plan)
    return [
        each
        for each in missing
        if each.sampling == "fixed" or not (are_twins or (shares and as_fixed(each) in missing))
    ]


def chunks_of(model: Model, plan: Plan, condition: Condition) -> list[range]:
    step = min(
        PASSES_PER_CHUNK // max(plan.draws, 30), max(VALUES_PER_CHUNK // torch.Size(model.input_shape).numel(), 1)
    )
    positions = range(plan.count_of(condition))
    return [positions[first : first + step] for first in positions[::step]]


def evaluate(model: Model, plan: Plan, batch: Batch, images: Tensor | None = None) -> Record:
    """The one task of a study, in this process or on a worker. `images` are the batch's, shifted already."""
    condition, labels = batch.condition, batch.labels
    images = shifted_images(plan, batch, model.input_shape[0]) if images is None else images
    if condition.sampling == ONE_NETWORK:
        return pass_once(model, images, labels if plan.labelled else None)
    with naming(condition):
        if condition.sampling == "fixed" and shares_pass(model, plan):
            predictions = predict_both(model, plan, images, batch.start)
        else:
            predictions = [model.predict(images, plan.draws, condition.sampling, plan.seed, start=batch.start)]
    names = () if condition.level else plan.scores
    records, scores = list[Record](), Record()
    for probs in predictions:
        # Only a score of the probabilities differs between the samplings.
        due = [name for name in names if not records or "probs" in getattr(plan.function("scores", name), "inputs", ())]
        scores |= {SCORE_COLUMN + name: score_of(model, plan, images, name, batch.start, probs) for name in due}
        records.append(record_of(plan, condition, batch.indices, labels, probs) | scores)
    return together(*records)


def score_of(model: Model, plan: Plan, images: Tensor, name: str, start: int, probs: Tensor | None = None) -> Tensor:
    """One of the plan's scores [N]. `probs` [T,N,K] are the model's for these images, if they are at hand."""
    if not (own := plan.function("scores", name)):
        check_score(model, name)  # A stored plan must never name a file to run.
        return epistemic_score(model, images, name, plan.seed, start=start)
    if probs is None and "probs" in own.inputs:
        probs = model.predict(images, plan.draws, plan.samplings[0], plan.seed, start=start)
    return own(model, images, plan.seed, start, probs)


def record_of(plan: Plan, condition: Condition, indices: Tensor, labels: Tensor, probs: Tensor) -> Record:
    """A condition's numbers for the images with these `indices` in their set, from their probabilities [T,N,K]."""
    is_labelled = plan.data_of(condition) == plan.data and plan.labelled
    return {"image": indices, "label": labels} | measured(probs, labels if is_labelled else None, MEASURES)


def measured(probs: Tensor, labels: Tensor | None, measures: Iterable[str]) -> Record:
    mean = in_float64(probs).mean(0).cpu()
    confidence, prediction = mean.max(1)
    record = {"prediction": prediction, "confidence": confidence}
    if labels is not None:
        record |= {
            "accuracy": metrics.correct(mean, labels),
            "nll": metrics.nll(mean, labels),
            "brier": metrics.brier(mean, labels),
        }
    for measure in measures:
        record |= {f"{measure}_{part}": values.cpu() for part, values in decompose(probs, measure)._asdict().items()}
    return record
