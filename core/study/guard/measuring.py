"""Running a model on held-out images to set its guard, and on shifted and foreign ones to try it."""

from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor

from ...analysis.settings import is_large
from ...data.datasets import Dataset
from ...data.pixels import match_channels
from ...data.shifts.applying import levels_for, shift
from ...measures.calibration import Promise, percentage
from ...measures.missed import Missed
from ...measures.rule import Outcome
from ...measures.thresholds import tally
from ...model import Model
from ...runtime.errors import DoubtscopeError
from ...runtime.printing import printable
from ..batches import naming
from ..plan import CLEAN, Condition
from ..planning import seen_in
from ..setup import Setup
from .guarding import Effect, Guard, first_copies, joined, probabilities
from .inputs import chunk_size
from .rates import impersonal_title

# How many images go under each shift, and how far along its levels they are taken. A large network gets fewer.
TRIALS = {False: (200, (0.15, 0.5, 1)), True: (30, (0, 0.4))}


def held_out(setup: Setup, count: int, seed: int) -> tuple[Dataset, int]:
    """Up to `count` distinct images that the model never saw, in random order, and how many copies were left out."""
    data = setup.data.without(seen_in(setup.model, setup.data.name))
    if data.labels.min() < 0:
        raise DoubtscopeError(f"A guard needs labels, and {data.title} has none. Give it a folder for each class.")
    data = data.take(data.shuffled_order(seed)[:count])
    distinct = first_copies(part.images for part in _chunks(setup.model, data))
    return data.take(distinct.nonzero()[:, 0]), int((~distinct).sum())


def _chunks(model: Model, data: Dataset) -> Iterator[Dataset]:
    return map(data.take, torch.arange(len(data)).split(chunk_size(model)))


def predictions(
    model: Model, data: Dataset, draws: int, seed: int, on_progress: Callable[[int], object] = int
) -> list[tuple[Tensor, Tensor]]:
    """The probabilities [T,N,K] and the labels [N], in chunks. `on_progress` gets the number of images done."""
    done: list[tuple[Tensor, Tensor]] = []
    for part in _chunks(model, data):
        done.append((probabilities(model, part.images, draws, seed), part.labels))
        on_progress(sum(len(labels) for _, labels in done))
    return done


def conditions(model: Model, shifts: Sequence[str]) -> list[tuple[str, float]]:
    """A few levels of each shift."""
    levels = {name: levels_for(name, min(model.input_shape[1:]))[1:] for name in shifts}
    shares = TRIALS[is_large(model)][1]
    chosen = [(name, each[round(share * (len(each) - 1))]) for name, each in levels.items() if each for share in shares]
    return list(dict.fromkeys(chosen))


def effects(guard: Guard, data: Dataset, shifts: Sequence[str]) -> Iterator[Effect]:
    """Try the guard on the last of its images under each shift."""
    model, count = guard.model, TRIALS[is_large(guard.model)][0]
    last = torch.arange(len(data))[-count:]
    some, partners = data.take(last), data.partners(last).images
    for name, level in conditions(model, shifts):
        images = shift(match_channels(some.images, model.input_shape[0]), name, level, guard.seed, partners=partners)
        with naming(Condition("fixed", name, level)):
            decided = guard.rule(probabilities(model, images, guard.draws, guard.seed))
        yield Effect(name, level, Outcome.of(decided, some.labels))


def foreign_effect(guard: Guard, data: Dataset, is_near: bool) -> tuple[Effect, Missed]:
    """Try the guard on a foreign set. Such sets are few, and matter most, so they get more images than a shift."""
    images = data.take(data.shuffled_order(guard.seed)[: 3 * TRIALS[is_large(guard.model)][0]]).images
    decided = guard.rule(probabilities(guard.model, images, guard.draws, guard.seed))
    missed = Missed(impersonal_title(data.name, data.title), is_near, tally(decided.reading)[0], len(images))
    return Effect(data.title, None, Outcome.of(decided, None)), missed


def clean_readings(guard: Guard, predicted: Sequence[tuple[Tensor, Tensor]]) -> tuple[int, ...]:
    return tally(torch.cat([guard.rule(probs).reading for probs, _ in predicted]))


def clean_effect(guard: Guard, predicted: Sequence[tuple[Tensor, Tensor]]) -> Effect:
    return Effect(CLEAN, None, Outcome.of(*joined((guard.rule(probs), labels) for probs, labels in predicted)))


def report(guard: Guard) -> list[str]:
    """Both promises in words, and a table of what became of them."""
    import pandas as pd  # Slow to import.

    promise, clean = guard.promise, guard.effects[0].outcome
    table = pd.DataFrame([effect_row(effect, promise) for effect in guard.effects])
    return [
        f"The guard {promise.statement}.",
        f"The plausible classes hold the true one for at least {percentage(promise.coverage)} of images, on average. "
        f"Here they do for {clean.covered:.1%}, and their mean number is {clean.set_size:.2f}.",
        f"Both promises are for images like these {promise.images:,}. The table shows what happens on others.",
        *map(str.rstrip, table.to_string(index=False).splitlines()),
        printable(guard.rates),
    ]


def effect_row(effect: Effect, promise: Promise) -> dict[str, object]:
    name, level, (count, accepted, wrong, covered, size) = effect
    shares = {"accepted": accepted, "of those wrong": wrong, "coverage": covered}
    misses = {"risk": (wrong or 0) > promise.risk, "coverage": covered is not None and covered < promise.coverage}
    return {
        "images": printable(name),
        "level": f"{level:g}" if level else "-",
        "count": count,
        **{column: "-" if share is None else f"{share:.1%}" for column, share in shares.items()},
        "set size": f"{size:.2f}",
        "missed": ", ".join(word for word, is_missed in misses.items() if is_missed and level),
    }
