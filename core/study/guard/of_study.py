"""The guard that a study sets on its clean images. It keeps it among its results, for threshold.json."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ...data.datasets import Dataset
from ...measures.calibration import Evidence
from ...measures.rule import scores_of
from ...measures.uncertainty import PARTS, Uncertainty
from ...model import Model
from ...runtime.errors import DoubtscopeError
from ..plan import CLEAN, Condition, Plan
from .files import entries, lacking
from .guarding import Guard, first_copies, sampling_of
from .inputs import chunk_size
from .rates import errors_in, impersonal_title


def guard_of_study(
    model: Model, plan: Plan, data: Dataset, read: Callable[[Condition], Mapping[str, Tensor]]
) -> dict[str, Any]:
    """The guard's entries in threshold.json, at the default risk or else at the lowest that the images prove."""
    if not plan.labelled:
        return lacking("The study's images have no labels.")
    if sampling_of(model) not in plan.samplings:
        return lacking("The study ran only random sampling, and a guard needs fixed draws.")
    clean = read(Condition(sampling_of(model), CLEAN))
    parts = Uncertainty(*(clean[f"variance_{part}"] for part in PARTS))
    scores = scores_of(clean["confidence"], parts)
    evidence = Evidence(scores, 1 - clean["accuracy"], torch.exp(-clean["nll"]), len(model.classes))
    distinct = first_copies(data.take(chunk).images for chunk in clean["image"].split(chunk_size(model)))
    try:
        guard = Guard.set(model, evidence.take(distinct), draws=plan.draws, seed=plan.seed, settle=True)
    except DoubtscopeError as error:
        return lacking(str(error))
    readings, missed = errors_in(plan, read, guard.rule.reader, impersonal_title)
    return entries(replace(guard, readings=readings, missed=missed).as_dict())
