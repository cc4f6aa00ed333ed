"""Telling the user how long a study will take, before it starts."""

import time
from collections.abc import Iterable

from ..data.datasets import Dataset
from ..model import Model
from .batches import fetch
from .plan import Condition, Plan
from .run import chunks_of, evaluate, to_compute
from .setup import Setup
from .storage import Study


def estimate_seconds(model: Model, plan: Plan, data: Dataset, conditions: Iterable[Condition]) -> float:
    """Estimate how long these conditions take in this process, by timing a few noisy images under each sampling."""
    images = dict.fromkeys(plan.samplings, 0)
    for condition in to_compute(model, plan, list(conditions)):
        images[condition.sampling] += plan.count_of(condition)

    def seconds(sampling: str, total: int) -> float:
        condition, count, took = Condition(sampling, "gaussian", 0.1), 1, 0.0
        most = len(chunks_of(model, plan, condition)[0])
        for count in (1, *(min(4**power, most) for power in range(6))):  # The first warms up.
            began = time.perf_counter()
            evaluate(model, plan, fetch(plan, condition, data, range(count)))
            before, took = took, time.perf_counter() - began
            long_enough = 0.3 if count < 16 else 0.05  # The time for a few images is mostly overhead.
            if before and (took > long_enough or count == most):
                break
        return total * took / count

    return sum(seconds(sampling, total) for sampling, total in images.items() if total)


def time_estimate(setup: Setup, study: Study, workers: int | None) -> str | None:
    """A sentence on how long the study's missing conditions will take, if there are any."""
    missing = [condition for condition in study.plan.conditions if not study.has(condition)]
    if not missing or study.is_finished:
        return None
    seconds = estimate_seconds(setup.model, study.plan, setup.data, missing)
    shared = f", shared among {workers} workers" if workers else ""
    return f"{len(missing)} conditions will take about {duration(seconds)} of this machine's time{shared}."


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:.0f} hours (--quick takes far less)"
