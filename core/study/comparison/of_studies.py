"""A comparison's runs, from finished studies."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch

from ...data.shifts import NOISES
from ...runtime.errors import DoubtscopeError
from ..plan import CLEAN, Condition, Plan, Record
from ..storage import Study
from ..summary import noisy_levels
from ..verdicts import worst_leaks
from .judging import judge_runs
from .result import Comparison, Settings
from .runs import Run


def in_order(record: Record) -> Record:
    """A seed shuffles a study's images. This undoes that, so that the runs of all seeds line up."""
    order = record["image"].argsort()
    return {name: values[order] for name, values in record.items()}


def noisy_record(study: Study, shift: str) -> Record:
    """The clean images under a shift, each at the random level at which the study's own AUROC takes it."""
    records = [study.record(each) for each in study.plan.curve(study.plan.samplings[0], shift) if each.level]
    level = noisy_levels(study.plan, shift)[None]
    return {name: torch.stack([each[name] for each in records]).gather(0, level)[0] for name in records[0]}


def run_of(study: Study, measure: str, shifts: Sequence[str], seed: int, scores: Mapping[str, Record] = {}) -> Run:
    """The noisy images are those of `shifts`, and `seed` settles the resamples.

    `scores` has further columns for the clean images, for a foreign set or for a shift, in the study's own order.
    """
    plan, sampling = study.plan, study.plan.samplings[0]
    judged = (CLEAN, *NOISES, *plan.all_foreign)
    records = {
        each: in_order(study.record(each) | ({} if each.level else scores.get(each.shift, {})))
        for each in plan.conditions
        if each.sampling == sampling and each.shift in judged
    }
    foreign = {name: records[Condition(sampling, name)] for name in plan.all_foreign}
    leaks = worst_leaks(replace(plan, seed=seed), records, sampling, measure)
    return Run(
        records[Condition(sampling, CLEAN)],
        {name: each for name, each in foreign.items() if name not in plan.near},
        {name: each for name, each in foreign.items() if name in plan.near},
        [in_order(noisy_record(study, name) | scores.get(name, {})) for name in shifts],
        leaks={f"leak_{name.lower()}": values for name, values in leaks.items()},
        verdicts={row["hypothesis"]: row["verdict"] for row in study.verdict_rows(sampling, measure)},
        study=study,
    )


def settings_of(studies: Mapping[str, Sequence[Study]], measure: str, shifts: Sequence[str]) -> Settings:
    plans = [study.plan for each in studies.values() for study in each]
    plan = plans[0]

    def counts(is_near: bool) -> dict[str, int]:
        names = [name for name in plan.all_foreign if (name in plan.near) == is_near]
        titles = [plan.describe(name) for name in names]
        return {
            title if titles.count(title) == 1 else f"{title} ({name})": plan.counts[name]
            for name, title in zip(names, titles, strict=True)
        }

    return Settings(
        plan.describe(plan.data),
        plan.images,
        counts(False),
        counts(True),
        {name: plan.levels[name] for name in shifts},
        {name: each[0].plan.draws for name, each in studies.items()},
        list(dict.fromkeys(each.seed for each in plans)),
        measure,
        plan.quick,
        ", ".join(dict.fromkeys(each.device for each in plans)),
    )


def caveats_of(studies: Mapping[str, Sequence[Study]]) -> list[str]:
    return [f"{name}: {each[0].plan.caveat}." for name, each in studies.items() if each[0].plan.caveat]


def compare_studies(studies: Mapping[str, Study], measure: str = "variance") -> Comparison:
    """Compare finished studies that took the same images under the same noise, and that kept each image's numbers."""
    (first_name, first), *_ = studies.items()
    for name, study in studies.items():
        if not (study.is_finished and all(map(study.has, study.plan.conditions))):
            raise DoubtscopeError(f"The study of {name} lacks each image's numbers, which paired intervals need.")
        if _images_of(study.plan) != _images_of(first.plan):
            raise DoubtscopeError(f"The studies of {first_name} and {name} took other images or noise. Use compare.")
    shifts = [name for name in first.plan.levels if name in NOISES] or list(first.plan.levels)
    runs = {name: [run_of(study, measure, shifts, first.plan.seed)] for name, study in studies.items()}
    listed = {name: [study] for name, study in studies.items()}
    return judge_runs(runs, settings_of(listed, measure, shifts), notes=caveats_of(listed))


def _images_of(plan: Plan) -> tuple[object, ...]:
    return plan.data, plan.fingerprints, plan.counts, plan.seen, plan.near, plan.levels, plan.seed
