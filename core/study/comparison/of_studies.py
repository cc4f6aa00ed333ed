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
from .failures import Failures
from .judging import judge_runs
from .result import Comparison, Settings
from .runs import Run, chance_notes


def in_order(record: Record) -> Record:
    """A seed shuffles a study's images. This undoes that, so that the runs of all seeds line up."""
    order = record["image"].argsort()
    return {name: values[order] for name, values in record.items()}


def noisy_record(study: Study, shift: str) -> Record:
    """The clean images under a shift, each at the random level at which the study's own AUROC takes it."""
    records = [study.record(each) for each in study.plan.curve(study.plan.samplings[0], shift) if each.level]
    level = noisy_levels(study.plan, shift)[None]
    return {name: torch.stack([each[name] for each in records]).gather(0, level)[0] for name in records[0]}


def run_of(study: Study, measure: str, shifts: Sequence[str], seed: int) -> Run:
    """The noisy images are those of `shifts`, and `seed` settles the resamples."""
    plan, sampling = study.plan, study.plan.samplings[0]
    judged = (CLEAN, *NOISES, *plan.all_foreign)
    records = {
        each: in_order(study.record(each))
        for each in plan.conditions
        if each.sampling == sampling and each.shift in judged
    }
    foreign = {name: records[Condition(sampling, name)] for name in plan.all_foreign}
    leaks = worst_leaks(replace(plan, seed=seed), records, sampling, measure)
    return Run(
        records[Condition(sampling, CLEAN)],
        {name: each for name, each in foreign.items() if name not in plan.near},
        {name: each for name, each in foreign.items() if name in plan.near},
        [in_order(noisy_record(study, name)) for name in shifts],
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
    """What must be said of these methods beside their figures."""
    notes = []
    for name, (study, *_) in studies.items():
        notes += [f"{name}: {study.plan.caveat}."] if study.plan.caveat else []
        if study.plan.labelled:
            clean = study.record(study.plan.conditions[0])
            notes += chance_notes(name, clean["label"], clean["prediction"], len(study.classes))
    return notes


def compare_studies(
    studies: Mapping[str, Study | Sequence[Study]], measure: str = "variance", failures: Failures | None = None
) -> Comparison:
    """Compare finished studies. A list has a study for each seed.

    A method fails unless it took the images and the noise of the first one that is whole.
    """
    failures, listed = failures or Failures(), {}
    runs, shared = dict[str, list[Run]](), list[Plan]()
    for name, given in studies.items():
        each = [given] if isinstance(given, Study) else list(given)
        with failures.of(name):
            check_alike(each, plans := shared or _with_noises(each))
            runs[name] = [run_of(study, measure, list(plans[0].levels), plans[0].seed) for study in each]
            listed[name], shared = each, plans
    failures.tell(list(studies))
    return judge_runs(runs, settings_of(listed, measure, list(shared[0].levels)), failures.lines, caveats_of(listed))


def _with_noises(studies: Sequence[Study]) -> list[Plan]:
    """The first study's plan under each study's seed, with only its noises if it has any."""
    plan = studies[0].plan
    levels = {name: each for name, each in plan.levels.items() if name in NOISES} or plan.levels
    return [replace(plan, seed=study.plan.seed, levels=levels) for study in studies]


def check_alike(studies: Sequence[Study], plans: Sequence[Plan]) -> None:
    """Stop unless the studies took the images, noise and seeds of these plans, and kept each image's numbers."""
    if not all(study.is_finished and all(map(study.has, study.plan.conditions)) for study in studies):
        raise DoubtscopeError("Its study is unfinished or was kept without each image's numbers. Give the model.")
    own, plan = [study.plan for study in studies], plans[0]
    are_alike = {
        "seeds": [each.seed for each in own] == [each.seed for each in plans],
        "images": all(_images_of(each) == _images_of(plan) for each in own),
        "shifts": all(_shifts_of(each).items() >= _shifts_of(plan).items() for each in own),
    }
    if differing := [what for what, is_alike in are_alike.items() if not is_alike]:
        raise DoubtscopeError(f"Its study took other {' and '.join(differing)} than the other methods.")


def _shifts_of(plan: Plan) -> dict[str, object]:
    """Each shift's levels, and the code of a user's own."""
    return {name: (levels, plan.functions.get("shifts", {}).get(name)) for name, levels in plan.levels.items()}


def _images_of(plan: Plan) -> tuple[object, ...]:
    """A seed also chooses among the images, unless the study takes all that were prepared for it."""
    return plan.data, plan.fingerprints, plan.counts, plan.seen, plan.near, plan.data in plan.titles or plan.seed
