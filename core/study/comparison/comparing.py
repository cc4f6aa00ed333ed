"""A comparison from start to finish: one set-up, a study for each method and seed, and their figures side by side."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

from ...data.containers.listings import is_named
from ...data.shifts import NOISES
from ...measures import MEASURES
from ...model import sampling_of
from ...runtime.errors import DoubtscopeError, check_choice
from ...runtime.progress import Bar
from ...training.hold_out import HoldOut
from ..checking import Say, check, show_data
from ..foreign import foreign_sources
from ..plan import Plan
from ..planning import DEFAULT_IMAGES, QUICK_IMAGES, QUICK_NOTE
from ..setup import Setup, check_counts
from ..shared_pass import Passes
from ..storage import Study, check_free, claim, default_folder, locked
from ..stored.answers import as_study
from .failures import Failures
from .files import STUDIES, content_id, save_comparison, take_folder
from .judging import judge_runs
from .methods import by_name, is_finished, opened, seeds_for
from .of_studies import caveats_of, check_alike, compare_studies, run_of, settings_of
from .result import Comparison
from .runs import Run
from .same_images import Sources, set_up_all
from .scoring import JOINT, scored_runs, scores_by_method
from .together import Entry, milliseconds, run_together

# To show that a user's method is still the one that was studied, it answers this share of a set, or at least so many.
ANSWERED_SHARE, FEWEST_ANSWERED = 1 / 8, 32


@dataclass(frozen=True)
class Comparing:
    """The arguments of `compare`, other than its methods. With `in_memory`, no file is written."""

    data: Any = None
    out: Path | None = None
    foreign: Any = ()
    near: Any = ()
    hold_out: HoldOut = None
    quick: bool = False
    images: int | None = None
    draws: int | None = None
    shifts: Any = None
    scores: Any = ()
    reference: Any = None
    measure: str = "variance"
    seed: int = 0
    seeds: int | Sequence[int] | None = None
    skip_check: bool = False
    say: Say = id
    bar: Bar = lambda label, total: nullcontext(float)
    in_memory: bool = False

    def run(self, methods: Any) -> Comparison:
        given, failures = by_name(methods), Failures(self.say)
        seeds, names = seeds_for(given, self.seeds, self.seed), list(given)
        scores = scores_by_method(self.scores, self.reference, names)
        check_choice("measure", self.measure, MEASURES)
        live, finished = [name for name in names if not all(map(is_finished, given[name]))], {}
        for name in (name for name in names if name not in live):
            with failures.of(name):
                finished[name] = [as_study(each, name, self.skip_check, self.bar) for each in given[name]]
            for asked in scores[name] if name in finished else ():
                with failures.of(name + JOINT + asked.name):
                    raise DoubtscopeError("A finished study takes no further score. Give its model.")
        if not live:
            result = compare_studies(finished, self.measure, failures)
            about = content_id(repr([study.plan.id for each in result.studies.values() for study in each]))
            return result if self.in_memory else save_comparison(result, take_folder(self.out, about))
        setups, notes = self._set_up({name: given[name] for name in live}, seeds[0], failures)
        passes, plans = Passes(), {}
        for name, each in setups.items():
            with failures.of(name):
                shared = [replace(setup, model=passes.shared_by(setup.model)) for setup in each]
                plans[name] = [(x, self._plan(name, x, seed)) for x, seed in zip(cycle(shared), seeds)]
        failures.tell(live)
        first, plan = next(iter(plans.values()))[0]
        for line in (*([QUICK_NOTE] if self.quick else []), *first.remarks):
            self.say(line)
        folder = None if self.in_memory else take_folder(self.out, self._about(first, plan, seeds))
        with locked(folder / STUDIES) if folder else nullcontext():
            entries: dict[str, list[Entry]] = {}
            for name, planned in plans.items():
                with failures.of(name):
                    entries[name] = self._checked([Entry(name, *x, _study(folder, x[1])) for x in planned])
            failures.tell(live)
            runs = self._runs(entries, scores, passes, failures)
            for name, studies in finished.items():
                with failures.of(name):
                    check_alike(studies, [replace(plan, seed=seed) for seed in seeds])
                    runs[name] = [run_of(study, self.measure, list(plan.levels), seeds[0]) for study in studies]
            failures.tell(names)
            result = self._judged(names, runs, failures, notes, list(plan.levels))
            return save_comparison(result, folder) if folder else result

    def _set_up(
        self, given: Mapping[str, list[Any]], seed: int, failures: Failures
    ) -> tuple[dict[str, list[Setup]], list[str]]:
        foreign, near, models = foreign_sources(self.foreign), foreign_sources(self.near), {}
        check_counts(foreign, near, self.images)
        for name, each in given.items():
            with failures.of(name):
                models[name] = [opened(name, model) for model in each]
        failures.tell(list(given))
        count = self.images or (QUICK_IMAGES if self.quick else DEFAULT_IMAGES)
        sources = Sources(self.data, foreign, near, self.hold_out, count, seed, self.in_memory)
        with self.bar("Reading images", count) as advance:
            setups, notes = set_up_all(models, sources, failures, advance)
        if setups and not all(each is None or is_named(each) for each in (self.data, *foreign, *near)):
            show_data(replace(next(iter(setups.values()))[0], match=None), self.say)
        return setups, notes

    def _plan(self, name: str, setup: Setup, seed: int) -> Plan:
        settings = {"images": self.images or len(setup.data), "draws": self.draws, "seed": seed, "quick": self.quick}
        shifts, answered = NOISES if self.shifts is None else self.shifts, int(len(setup.data) * ANSWERED_SHARE)
        plan = setup.plan(
            **settings, shifts=shifts, samplings=[sampling_of(setup.model)], answered=max(answered, FEWEST_ANSWERED)
        )
        return replace(plan, model=name)

    def _about(self, setup: Setup, plan: Plan, seeds: list[int]) -> str:
        """What tells this comparison's data and settings from another's, whatever the methods are."""
        sets: list[Any] = list(setup.sets.values())
        images = [(each.name, each.file.digest.hex(), each.given_labels) for each in sets]
        settings = self.draws, self.quick, self.measure, seeds
        return content_id(json.dumps([images, plan.near, plan.levels, plan.functions, *settings], default=int))

    def _checked(self, entries: list[Entry]) -> list[Entry]:
        """Say how a method was understood, and stop it if its classes seem to be in another order."""
        name, setups = entries[0].name, list(dict.fromkeys(entry.setup for entry in entries))
        if all(entry.study.is_finished for entry in entries):
            self.say(f"{name}: its results are kept from an earlier run.")
            return entries
        several = f"Its {len(setups)} models are one method under as many seeds." if len(setups) > 1 else ""
        matched = setups[0].match and f"Labels were matched {setups[0].match.how}."
        if said := " ".join(filter(None, [several, setups[0].model.card.recognised, matched])):
            self.say(f"{name}: {said}")
        for setup in (each for each in setups if each.match and not self.skip_check):
            if (checked := check(setup)).rival:
                checked.refuse_if_wrong(setup)
            if checked.is_near_chance:  # It may be a baseline, so it keeps its row.
                self.say(f"{name}: its accuracy is near chance. Check its preprocessing, its size and its weights.")
        return entries

    def _runs(
        self, entries: Mapping[str, list[Entry]], scores: Mapping[str, Any], passes: Passes, failures: Failures
    ) -> dict[str, list[Run]]:
        by_seed, runs = list(zip(*entries.values(), strict=True)), dict[str, list[Run]]()
        plan = by_seed[0][0].plan
        for number, group in enumerate(by_seed, start=1):
            label = f"Conditions, seed {number} of {len(by_seed)}" if len(by_seed) > 1 else "Conditions"
            with self.bar(label, len(plan.conditions)) as advance:
                run_together(group, failures, advance)
            passes.forget()  # The first passes ran cold, so their times must not count.
            run = partial(run_of, measure=self.measure, shifts=list(plan.levels), seed=plan.seed)
            found: dict[Entry, Run] = {}
            for entry in (each for each in group if each.name not in failures.lines):
                with failures.of(entry.name):
                    found[entry] = replace(run(entry.study), milliseconds=milliseconds(entry, passes))
            rows = {entry.name: each for entry, each in found.items()}
            for name, each in (rows | scored_runs(found, scores, self.measure, passes, failures, self.bar)).items():
                runs.setdefault(name, []).append(each)
        return {name: each for name, each in runs.items() if len(each) == len(by_seed)}

    def _judged(
        self, names: list[str], runs: dict[str, list[Run]], failures: Failures, notes: list[str], shifts: list[str]
    ) -> Comparison:
        """The rows come in the user's order, with each method's scores below it."""
        runs = dict(sorted(runs.items(), key=lambda row: _place(names, *row)))
        studies = {name: [run.study for run in each if run.study] for name, each in runs.items()}
        notes = [*notes, *caveats_of({name: studies[name] for name in names if name in runs})]
        return judge_runs(runs, settings_of(studies, self.measure, shifts), failures.lines, notes)


def _place(names: list[str], name: str, runs: list[Run]) -> int:
    return names.index(name.removesuffix(JOINT + runs[0].score) if runs[0].score else name)


def _study(folder: Path | None, plan: Plan) -> Study:
    """The study of this plan. A method that answers otherwise than it did gets a new folder, beside the old one."""
    if folder:
        plain = re.sub(r"[^A-Za-z0-9]+", "-", plan.model).strip("-")[:30] or "method"
        name = f"{plain}-{content_id(plan.model + replace(plan, answers={}).id)}"
        folder = default_folder(str(folder / STUDIES / name), partial(check_free, plan=plan))
    with claim(folder, plan) as study:
        return study
