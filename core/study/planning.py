"""Making a plan. It is checked whole before any work starts."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from ..analysis.matching import check_classes
from ..data.catalogue import CATALOGUE, is_near, is_present, near_sets, usual_foreign
from ..data.datasets import Dataset, load_dataset
from ..data.own import OwnSet
from ..data.shifts import NOISES
from ..data.shifts.applying import levels_for
from ..model import SAMPLINGS, Model, draws_given, draws_note
from ..runtime.errors import DoubtscopeError, check_choice, check_range
from ..runtime.seeds import MAX_SEED
from ..scores import ONE_PASS
from ..scores.score import check_score
from .plan import Plan, base_shift, study_shifts
from .plugged import choice_of, code_of, digests_of
from .sameness import ANSWERED_IMAGES, agree, answers_for, answers_of_functions

DEFAULT_IMAGES, MAX_IMAGES = 1000, 50_000
QUICK_IMAGES, QUICK_DRAWS = 120, 5
QUICK_NOTE = "A quick study: few levels, draws and images, so read its verdicts as a first look."

NOISY_SHARE = 0.1  # Foreign images under noise add at most this share to the images that a study predicts.
# Their levels, as places along a noise's, and the fewest images for each. The first choice that fits is taken.
NOISY_CHOICES = (((0.1, 0.25, 0.5), 20), ((0.1, 0.5), 20), ((0.25,), 10))
QUICK_PLACES = (0, 0.1, 0.25, 0.5, 1)  # They lie closer together where accuracy is still falling.


def seen_in(model: Model, data: str) -> list[int]:
    """The images of `data` that went into the model's training."""
    return list(model.card.lineage.seen) if data == model.card.lineage.data else []


def make_plan(
    model: Model,
    data: str | Dataset,
    *,
    foreign: Sequence[Dataset] | None = None,
    near: Collection[str] = (),
    further: Sequence[Dataset] = (),
    images: int | None = None,
    draws: int | None = None,
    samplings: Sequence[str] | None = None,
    shifts: Any = None,
    scores: Any = (),
    reference: Any = None,
    seed: int = 0,
    quick: bool = False,
    answered: int = ANSWERED_IMAGES,
) -> Plan:
    """Check the settings and make a plan of them. By default the foreign sets are the usual ones for `data`.

    `near` has the names of those in `foreign` that have the look of `data`. The catalogue's near sets need no naming.
    `shifts` and `scores` may hold the user's functions, but "file.py:name" must have gone through `with_code`.
    """
    asked = (model.card.own_draws or (QUICK_DRAWS if quick else 15)) if draws is None else draws
    draws, shifts = draws_given(model, asked), (NOISES if quick else study_shifts()) if shifts is None else shifts
    check_range("The seed", seed, 0, MAX_SEED, whole=True)
    shifts, scores = choice_of(shifts, "shift"), choice_of(scores or (), "score")
    for name in shifts.names:
        check_choice("shift", name, study_shifts())
    for name in scores.names:
        check_score(model, name)
    samplings, notes = _samplings(model, samplings, quick)
    own = load_dataset(data) if isinstance(data, str) else data
    check_classes(model, own)
    if foreign is None:
        foreign, further = ([*map(load_dataset, names)] for names in usual_foreign(own.name))
    seen = seen_in(model, own.name)
    images = min(QUICK_IMAGES if quick else DEFAULT_IMAGES, len(own) - len(seen)) if images is None else images
    what = f"The number of images from {own.title}" + (f" that {model.name} has not seen" if seen else "")
    check_range(what, images, 2, len(own) - len(seen), whole=True)
    sets = [own, *foreign, *further]
    if len({each.name for each in sets}) < len(sets):
        raise DoubtscopeError("A data set is named twice.")
    for name in near:
        check_choice("foreign set", name, [each.name for each in foreign])
    near = [each.name for each in foreign if each.name in near or is_near(each.name, own.name)]
    side = min(own.take([0]).images.shape[2:])
    levels = {name: list(levels_for(base_shift(name), side)) for name in study_shifts() if name in shifts.names}
    users = [each for each in sets if isinstance(each, OwnSet)]
    if note := draws_note(model, asked):
        notes.append(note)
    if seen:
        notes.append(f"Left out: {len(seen):,} images seen in training.")
    notes += absent_near_notes(own.name)
    plan = Plan(
        model=model.name,
        weights=model.fingerprint,
        data=own.name,
        foreign=[each.name for each in foreign],
        further_foreign=[each.name for each in further],
        fingerprints={each.name: each.fingerprint for each in sets},
        counts={each.name: min(int(images), len(each)) for each in sets},
        levels={name: _at(steps, QUICK_PLACES) if quick else steps for name, steps in levels.items()},
        samplings=list(samplings),
        draws=int(draws),
        seed=int(seed),
        device=model.device.type,
        seen=seen,
        scores=sorted(set(scores.names) - set(ONE_PASS)),  # Every study ranks those, so its id omits them.
        near=near,
        caveat=model.card.lineage.caveat,
        notes=[QUICK_NOTE, *notes] if quick else notes,
        quick=quick,
        labelled=bool(own.labels.min() >= 0),
        classes=list(model.classes) if isinstance(own, OwnSet) else [],
        titles={each.name: each.title for each in users},
        files={each.name: list(each.files) for each in users},
        skipped={each.name: [*map(list, each.skipped)] for each in users},
    )
    code = code_of(model, plan, own, shifts, scores, reference)
    with_own = plan.levels | {name: list(each.levels) for name, each in code.shifts.items()}
    plan = replace(
        plan, levels=with_own, scores=sorted([*plan.scores, *code.scores]), functions=digests_of(code), code=code
    )
    return _with_answers(model, _with_noisy_foreign(plan, levels), {each.name: each for each in sets}, answered)


def _with_answers(model: Model, plan: Plan, sets: dict[str, Dataset], answered: int) -> Plan:
    """Add what the user's code answers, and a note on each shift or score that does not answer the same again."""
    answers, again = answers_for(model, plan, sets, answered), answers_of_functions(model, plan, sets)
    notes = [
        f"The {name} answers differently at each call, whatever the seed, so this study cannot be repeated or resumed. "
        "Draw its random numbers from the global generator of torch or NumPy, which is seeded for it."
        for name in again
        if not agree({name: answers[name]}, {name: again[name]})
    ]
    return replace(plan, answers=answers, notes=[*plan.notes, *notes])


def absent_near_notes(data: str) -> list[str]:
    """A sentence for each usual near set of `data` that is not downloaded, with how to get it."""
    return [
        f"The near foreign set {CATALOGUE[name].title} is not on this machine, so studies "
        f"{'take an embedded stand-in' if CATALOGUE[name].sample else 'go without it, which is an easier test'}. "
        f"`doubtscope download {name}` gets it."
        for name in near_sets(data)
        if not is_present(name)
    ]


def _with_noisy_foreign(plan: Plan, levels: dict[str, list[float]]) -> Plan:
    """Add as many levels of noise on the foreign sets as the budget allows. A very small study gets none."""
    budget = NOISY_SHARE * sum(map(plan.count_of, plan.conditions)) / len(plan.samplings)
    for places, fewest in NOISY_CHOICES:
        chosen = {name: [level for level in _at(levels[name], places) if level] for name in NOISES if name in levels}
        conditions = len(plan.foreign) * sum(map(len, chosen.values()))
        if conditions and budget >= fewest * conditions:
            return replace(plan, foreign_levels=chosen, noisy_images=int(budget / conditions))
    return plan


def _check_names(what: str, chosen: Sequence[str], known: Sequence[str]) -> None:
    if not chosen:
        raise DoubtscopeError(f"A study needs at least one {what}.")
    for name in chosen:
        check_choice(what, name, known)


def _samplings(model: Model, asked: Sequence[str] | None, quick: bool) -> tuple[list[str], list[str]]:
    """The samplings to run, and notes on the model and on any sampling that is left out."""
    _check_names("sampling", SAMPLINGS if asked is None else asked, SAMPLINGS)
    chosen, card = [name for name in SAMPLINGS if name in (asked or SAMPLINGS)], model.card
    notes = [card.recognised] if card.recognised else []
    is_one = quick or bool(card.own_draws)  # Whether the default is a single sampling.
    if card.why_not_random and "random" in chosen and (asked or not is_one):
        notes.append(f"{card.why_not_random} Random sampling therefore gives the same numbers as fixed sampling.")
    if card.why_not_fixed and "fixed" in chosen:
        if chosen == ["fixed"]:
            raise DoubtscopeError(f"{model.name} has no fixed sampling: {card.why_not_fixed}.")
        return ["random"], [*notes, f"Fixed sampling is skipped: {card.why_not_fixed}."]
    if not asked and card.own_draws_are_costly:
        notes.append("Random sampling would take a pass for every image, so only --sampling both runs it.")
    return chosen[:1] if not asked and (is_one or card.own_draws_are_costly) else chosen, notes


def _at(levels: list[float], shares: Sequence[float]) -> list[float]:
    """The levels that lie these shares of the way along the list."""
    last = len(levels) - 1
    return [levels[place] for place in sorted({math.ceil(share * last) for share in shares})]
