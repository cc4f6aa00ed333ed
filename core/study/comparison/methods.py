"""The methods that a user gives: their names, their seeds and their models."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from torch import nn

from ...backbones.module.wrapping import wrap
from ...methods.model_files import describe_model, list_models
from ...methods.opening import as_model, open_model
from ...model import Model, is_model
from ...runtime.errors import DoubtscopeError, check_range
from ...runtime.functions import name_of
from ...runtime.seeds import MAX_SEED
from ..auditing import Named
from ..storage import Study
from ..stored.answers import is_study

MAX_SEEDS = 100


def by_name(methods: Any) -> dict[str, list[Any]]:
    """Each name with its one model, or with a model for each seed. In a list, the methods bring their own names."""
    if isinstance(methods, Mapping):
        pairs = [(str(name), each) for name, each in methods.items()]
    else:
        listed = list(methods) if _is_list(methods) else [methods]
        names = [_own_name(each) for each in listed]
        numbered = [f"{name} {names[:at].count(name) + 1}" for at, name in enumerate(names)]
        pairs = [(x if names.count(x) == 1 else y, each) for x, y, each in zip(names, numbered, listed, strict=True)]
    if not pairs:
        raise DoubtscopeError("There is no method to compare. Give a dict of names and models.")
    if len(dict(pairs)) < len(pairs) or not all(name.strip() for name, _ in pairs):
        raise DoubtscopeError("Each method needs a name of its own. Give a dict of names and models.")
    return {name: _for_seeds(name, each) for name, each in pairs}


def _is_list(given: Any) -> bool:
    return isinstance(given, list | tuple) and not isinstance(given, Named)


def _own_name(given: Any) -> str:
    if _is_list(given) and given:
        return _own_name(given[0])
    if isinstance(given, Study):
        return given.plan.model
    if isinstance(given, str | Path):
        return str(given)
    return given.name if isinstance(given, Named) or is_model(given) else name_of(given)


def _for_seeds(name: str, given: Any) -> list[Any]:
    """A list of bare modules is an ensemble, as it is everywhere. Any other list has a model for each seed."""
    are_modules = {isinstance(each, nn.Module) for each in given} if _is_list(given) else {True}
    if len(are_modules) != 1:
        raise DoubtscopeError(
            f"The list for {name} must hold either bare modules, which make an ensemble, or a model for each seed. "
            "wrap(module) makes a model of a module."
        )
    return [given] if True in are_modules else list(given)


def seeds_for(methods: Mapping[str, Sequence[Any]], seeds: int | Sequence[int] | None, first: int) -> list[int]:
    """The seeds that were asked for, or else as many as a method has models."""
    check_range("The seed", first, 0, MAX_SEED, whole=True)
    given: Any = max(map(len, methods.values())) if seeds is None else seeds
    is_listed = isinstance(given, list | tuple | range)
    check_range("The number of seeds", len(given) if is_listed else given, 1, MAX_SEEDS, whole=True)
    chosen = list(given) if is_listed else list(range(first, first + given))
    for seed in chosen:
        check_range("A seed", seed, 0, MAX_SEED, whole=True)
    if len(set(chosen)) < len(chosen):
        raise DoubtscopeError("A seed is given twice.")
    for name, each in methods.items():
        if len(each) not in (1, len(chosen)):
            raise DoubtscopeError(f"{name} has {len(each)} models, so it needs as many seeds, and not {len(chosen)}.")
    return [int(seed) for seed in chosen]


def is_finished(given: Any) -> bool:
    """Whether it is a study or a folder of answers. A model's name comes before a folder, which is then ./name."""
    return is_study(given) and not (isinstance(given, str) and given in list_models())


def opened(name: str, given: Any) -> Model:
    if isinstance(given, Named):
        is_for_it = given.backbone and describe_model(given.name).modules  # A command offers it to all its files.
        return open_model(*(given if is_for_it else given._replace(backbone=None)))
    return as_model(given) if isinstance(given, str | Path) or is_model(given) else wrap(given, name=name)
