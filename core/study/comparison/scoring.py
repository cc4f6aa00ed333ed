"""The further rows of a comparison, in which a score ranks a method's images in place of its uncertainty.

A score is no part of the method's plan. So one that fails costs only its row, and one that is added later runs alone.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ...data.pixels import fit
from ...runtime.devices import full_precision
from ...runtime.digests import code_digest
from ...runtime.errors import DoubtscopeError, check_choice
from ...runtime.progress import Bar
from ...scores import DISTANCES, SCORES
from ...scores.own import OwnScore, needs_fitting
from ...scores.score import check_score, epistemic_score
from ..decision import SCORE_COLUMN
from ..one_pass import pass_once, score_once
from ..plan import CLEAN, Condition, Record, joined
from ..plugged import Choice, check_reference, choice_of, code_of
from ..sameness import ROUNDING, SCORED_IMAGES
from ..shared_pass import Passes
from ..summary import noisy_levels
from .failures import Failures
from .files import content_id
from .runs import FROM_DRAWS, Run, ranking
from .together import Entry, alone, sized, smallest_parts

JOINT = " + "  # It stands between a method and a score in the name of a row.


class Asked(NamedTuple):
    name: str
    score: Any  # A name, or a user's function.
    reference: Any  # The images to fit it on, if it is a detector that needs that.


def scores_by_method(given: Any, reference: Any, methods: Sequence[str]) -> dict[str, list[Asked]]:
    """Every method gets every score, except that one which is named "METHOD + SCORE" is for that method alone."""
    choice, found = choice_of(given or (), "score"), {method: list[Asked]() for method in methods}
    known = [*FROM_DRAWS, *SCORES, *DISTANCES]
    for name in choice.names:
        check_choice("score", name, known)
    check_reference(reference, choice)
    for name, score in [*((name, name) for name in dict.fromkeys(choice.names)), *choice.own]:
        for method in [each for each in methods if name.startswith(each + JOINT)] or methods:
            own = name.removeprefix(method + JOINT)
            own = f"{own} (own)" if own in known and not isinstance(score, str) else own
            if method + JOINT + own in methods or own in (each.name for each in found[method]):
                raise DoubtscopeError(f"Two rows would be called {method}{JOINT}{own}. Rename one of them.")
            found[method].append(Asked(own, score, reference if needs_fitting(score) else None))
    return found


@dataclass(frozen=True, eq=False)
class Scoring:
    """One score of one method under one seed. The study's folder keeps its numbers, as if they were a condition's."""

    entry: Entry
    name: str
    score: Any
    reference: Any
    parts: dict[str, list[Record]] = field(default_factory=dict)  # By the set or the shift.
    seconds: list[float] = field(default_factory=list)  # For the clean images.

    @property
    def row(self) -> str:
        return self.entry.name + JOINT + self.name

    @cached_property
    def place(self) -> Condition:
        return Condition("score", content_id(self.name + code_digest(self.score)))

    @cached_property
    def _own(self) -> OwnScore:
        entry, only = self.entry, Choice([], [(self.name, self.score)])
        [own] = code_of(entry.model, entry.plan, entry.setup.data, Choice([], []), only, self.reference).scores.values()
        return own

    def of(self, images: Tensor, labels: Tensor, start: int) -> Record:
        model, plan = self.entry.model, self.entry.plan
        if self.score in DISTANCES:
            return pass_once(model, images, labels if plan.labelled else None)
        if isinstance(self.score, str):
            return {"values": epistemic_score(model, images, self.score, plan.seed, start=start)}
        probs = model.predict(images, plan.draws, plan.samplings[0], plan.seed, start=start) if self.predicts else None
        with torch.no_grad(), full_precision(model.device):
            return {"values": self._own(model, images, plan.seed, start, probs)}

    @property
    def predicts(self) -> bool:
        """Whether its own time includes the prediction's."""
        return not isinstance(self.score, str) and "probs" in self._own.inputs

    def is_kept(self, probes: Tensor) -> bool:
        study = self.entry.study
        kept = study.record(self.place)["probes"] if study.has(self.place) else torch.empty(0)
        return kept.shape == probes.shape and torch.allclose(kept, probes, ROUNDING, 0)

    def save(self, probes: Tensor) -> None:
        entry, records = self.entry, {name: joined(each) for name, each in self.parts.items()}
        if self.score in DISTANCES:
            for shift in entry.plan.levels:  # No reference may hold the clean image that a noisy one was made from.
                records[shift]["key"] = records[CLEAN]["key"]
            plan = replace(entry.plan, foreign=[name for name in records if name != CLEAN])
            found = score_once(entry.model, plan, lambda condition: iter([records[condition.shift]]))
            if SCORE_COLUMN + self.score not in found.columns.get(CLEAN, {}):
                raise DoubtscopeError(found.note)
            records = {name: {"values": each[SCORE_COLUMN + self.score]} for name, each in found.columns.items()}
        milliseconds = torch.tensor([1000 * sum(self.seconds) / entry.plan.images])
        values = {SCORE_COLUMN + name: each["values"] for name, each in records.items()}
        entry.study.save_record(self.place, values | {"probes": probes, "milliseconds": milliseconds})


def scored_runs(
    runs: Mapping[Entry, Run],
    scores: Mapping[str, list[Asked]],
    measure: str,
    passes: Passes,
    failures: Failures,
    bar: Bar,
) -> dict[str, Run]:
    """A run for each score of each of these methods, by the name of its row."""
    scorings = [Scoring(entry, *asked) for entry in runs for asked in scores[entry.name]]
    probes: dict[Scoring, Tensor] = {}
    for each in (each for each in scorings if each.score not in FROM_DRAWS and each.row not in failures.lines):
        with failures.of(each.row):
            if not each.is_kept(found := _probes(each)):
                probes[each] = found
    if probes:
        _score_together(list(probes), passes, failures, bar)
    rows = {}
    for each in (each for each in scorings if each.row not in failures.lines):
        with failures.of(each.row):
            if each in probes:
                each.save(probes[each])
            rows[each.row] = _scored(runs[each.entry], each, measure)
    return rows


def _probes(scoring: Scoring) -> Tensor:
    """Its numbers for the first images of each set. A stored score is used again only if it still gives those.

    A distance follows from the method and the images alone, so it needs none.
    """
    if scoring.score in DISTANCES:
        check_score(scoring.entry.model, scoring.score)
        return torch.zeros(1)
    entry, found = scoring.entry, []
    for name in (CLEAN, *entry.plan.all_foreign):
        condition = entry.own(Condition("", name))
        batch, images = entry.batch(condition, entry.parts(condition)[0][:SCORED_IMAGES])
        found.append(scoring.of(fit(images, entry.model.input_shape), batch.labels, 0)["values"])
    return torch.cat(found)


def _score_together(scorings: Sequence[Scoring], passes: Passes, failures: Failures, bar: Bar) -> None:
    first = scorings[0].entry
    names = [CLEAN, *first.plan.all_foreign, *first.plan.levels]
    with bar("Scores", len(names)) as advance:
        for done, name in enumerate(names):
            condition = first.own(Condition("", CLEAN if name in first.plan.levels else name))
            for part in smallest_parts([each.entry for each in scorings], condition):
                advance(done)
                batch, images = first.batch(condition, part)
                images_for = sized(_noisy(first, name, part, images) if name in first.plan.levels else images)
                for each in (each for each in scorings if each.row not in failures.lines):
                    given = images_for(each.entry.model.input_shape), each.entry.labels(batch), part.start
                    with failures.of(each.row):
                        record, seconds = alone(partial(each.of, *given), passes)
                        each.parts.setdefault(name, []).append(record)
                        each.seconds.append(seconds if name == CLEAN else 0)


def _noisy(entry: Entry, shift: str, part: range, clean: Tensor) -> Tensor:
    """These images under a shift, each at its own level, as `noisy_record` takes them."""
    places, noisy = noisy_levels(entry.plan, shift)[part.start : part.stop], clean.clone()
    for place, condition in enumerate(each for each in entry.plan.curve(entry.plan.samplings[0], shift) if each.level):
        if (chosen := places == place).any():
            noisy[chosen] = entry.batch(condition, part)[1][chosen]
    return noisy


def _scored(run: Run, scoring: Scoring, measure: str) -> Run:
    """The method's run, ranked by the score. The verdicts and leaks are about the uncertainties, and are left out."""
    run = replace(run, score=scoring.name, leaks={}, verdicts={})
    if scoring.score in FROM_DRAWS:
        if ranking(run.clean, scoring.score, measure).isnan().any():
            raise DoubtscopeError(f"With one draw, {scoring.score} uncertainty is not estimable.")
        return run
    study = scoring.entry.study
    stored, column = study.record(scoring.place), SCORE_COLUMN + scoring.name

    def added(record: Record, name: str) -> Record:
        unshifted = study.record(scoring.entry.own(Condition("", CLEAN if name in study.plan.levels else name)))
        return record | {column: stored[SCORE_COLUMN + name][unshifted["image"].argsort()]}

    return replace(
        run,
        clean=added(run.clean, CLEAN),
        far={name: added(each, name) for name, each in run.far.items()},
        near={name: added(each, name) for name, each in run.near.items()},
        noisy=[added(each, name) for each, name in zip(run.noisy, study.plan.levels, strict=True)],
        milliseconds=(0 if scoring.predicts else run.milliseconds or 0) + float(stored["milliseconds"]),
    )
