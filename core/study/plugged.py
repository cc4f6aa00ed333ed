"""A user's own shifts and scores in a study. A plan holds them in memory, and stores only what identifies them."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache, partial
from itertools import count
from typing import Any, NamedTuple

from torch import Tensor

from ..data.contents import pixel_key
from ..data.datasets import Dataset
from ..data.pixels import match_channels
from ..data.shifts.own import OwnShift
from ..measures.uncertainty import PARTS
from ..model import Model
from ..runtime.code import found_in, names_code, parts_of
from ..runtime.digests import code_digest
from ..runtime.errors import DoubtscopeError
from ..runtime.functions import name_of
from ..scores import DISTANCES, SCORES
from ..scores.own import OwnScore, needs_fitting
from ..scores.references import labelled_reference
from .batches import fetch
from .decision import BASELINE
from .plan import CLEAN, Code, Plan, study_shifts, under

MAX_NAME = 50
PROBES = 8


class Choice(NamedTuple):
    names: list[str]  # Of Doubtscope's own.
    own: list[tuple[str, Any]]  # The user's, each with its name.


def with_code(given: Any) -> list[Any] | None:
    """Shifts or scores with each "file.py:name" loaded. Only a public call may do so: `make_plan` also serves pages."""

    def loaded(name: str | None, value: Any) -> Any:
        if _is_pair(value) and names_code(value[0]):
            return {name or parts_of(value[0])[1]: (found_in(*parts_of(value[0])), value[1])}
        if names_code(value):
            return {name or parts_of(value)[1]: found_in(*parts_of(value))}
        return value if name is None else {name: value}

    return None if given is None else [loaded(*entry) for entry in _entries(given)]


def choice_of(given: Any, what: str) -> Choice:
    """Sort a name, a function, a pair of a function and its levels, a dict of those by name, or a list of them all."""
    choice = Choice([], [])
    for name, value in _entries(given):
        if isinstance(value, str) and name in (None, value):
            choice.names.append(value)
        elif isinstance(value, str):
            raise DoubtscopeError(f"The {what} {value!r} cannot be renamed. A dict gives names to your own functions.")
        elif name is None:
            choice.own.append((name_of(value[0] if _is_pair(value) else value)[:MAX_NAME], value))
        elif isinstance(name, str) and name.strip() and name.isprintable() and len(name) <= MAX_NAME:
            choice.own.append((name, value))
        else:
            raise DoubtscopeError(f"A {what}'s name must be one line of 1 to {MAX_NAME} characters, not {name!r:.80}.")
    return choice


def _entries(given: Any) -> Iterator[tuple[str | None, Any]]:
    if isinstance(given, Mapping):
        yield from given.items()
    elif isinstance(given, Collection) and not (isinstance(given, str) or callable(given) or _is_pair(given)):
        for each in given:
            yield from _entries(each)
    else:
        yield None, given


def _is_pair(value: Any) -> bool:
    """Whether it is (function, levels), as against two shifts."""
    if not (isinstance(value, tuple | list) and len(value) == 2 and (callable(value[0]) or names_code(value[0]))):
        return False
    levels = value[1]
    return hasattr(levels, "__len__") and not (
        isinstance(levels, str | Mapping) or callable(levels) or _is_pair(levels)
    )


def check_reference(reference: Any, scores: Choice) -> None:
    if reference is not None and not any(needs_fitting(each) for _, each in scores.own):
        raise DoubtscopeError("The reference is for fitting a detector among the scores, and none of them needs it.")


def code_of(model: Model, plan: Plan, data: Dataset, shifts: Choice, scores: Choice, reference: Any) -> Code:
    """Check the user's functions on the first images of `plan`, and fit those detectors that need it."""
    check_reference(reference, scores)
    probes = fetch(plan, plan.conditions[0], data, range(min(PROBES, plan.images))).images
    probes = match_channels(probes, model.input_shape[0])
    noisy = [under(name, shift) for name in plan.foreign for shift in study_shifts()]
    taken = [CLEAN, *study_shifts(), *plan.counts, *plan.titles.values(), *noisy]
    named_shifts = _distinct(shifts.own, taken, str.casefold)  # They name files, and some file systems ignore case.
    named_scores = _distinct(scores.own, [BASELINE, *PARTS, *SCORES, *DISTANCES])
    familiar = None if reference is None else cache(partial(_unstudied, model, plan, data, reference))
    return Code(
        {name: OwnShift.of(name, each, probes) for name, each in named_shifts.items()},
        {name: OwnScore.of(name, each, model, familiar, plan.seed) for name, each in named_scores.items()},
    )


def digests_of(code: Code) -> dict[str, dict[str, str]]:
    kinds: dict[str, Mapping[str, Any]] = {"shifts": code.shifts, "scores": code.scores}
    return {
        kind: {name: code_digest(each.function) for name, each in own.items()} for kind, own in kinds.items() if own
    }


def _distinct(own: list[tuple[str, Any]], built_in: list[str], key: Callable[[str], str] = str) -> dict[str, Any]:
    """Mark a name that Doubtscope uses too, and number one that comes twice. Names are compared by their `key`."""
    reserved, named = set(map(key, built_in)), dict[str, Any]()
    for name, value in own:
        name, taken = f"{name} (own)" if key(name) in reserved else name, set(map(key, named))
        numbered = (f"{name} {number}" if number > 1 else name for number in count(1))
        named[next(each for each in numbered if key(each) not in taken)] = value
    return named


def _unstudied(model: Model, plan: Plan, data: Dataset, reference: Any) -> tuple[Tensor, Tensor]:
    """The reference without the study's clean images, which a detector fitted on them would find too familiar."""
    images, classes = labelled_reference(model, reference, plan.seed)
    parts = (range(plan.images)[first : first + PROBES] for first in range(0, plan.images, PROBES))
    clean = (match_channels(fetch(plan, plan.conditions[0], data, part).images, images.shape[1]) for part in parts)
    studied = {pixel_key(image) for part in clean for image in part}
    if not (kept := [place for place, image in enumerate(images) if pixel_key(image) not in studied]):
        raise DoubtscopeError("The study itself takes every image of the reference. Give your training images for it.")
    return images[kept], classes[kept]
