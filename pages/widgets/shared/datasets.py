"""The data sets that a visitor may use. A visitor only ever picks a name from this list, never a path."""

from functools import cache

from core.data.catalogue import CATALOGUE, OWN, describe, is_present, sample_of
from core.data.datasets import Dataset, load_dataset
from core.model import Model

from .given_setup import given


def dataset_titles() -> dict[str, str]:
    """Return the title of each data set that is on this machine, by name."""
    named = {name: each.title for name, each in setup.sets.items()} if (setup := given()) else {}
    return named | {name: describe(name) for name in CATALOGUE if is_present(name)}


def dataset_named(name: str) -> Dataset:
    return setup.sets[name] if (setup := given()) and name in setup.sets else _dataset(name)


_dataset = cache(load_dataset)


def own_data(model: Model) -> str | None:
    """Return the name of the data set that is not foreign to this model, or None if it is not available."""
    if (setup := given()) and model is setup.model and setup.data.name == OWN:
        return OWN
    return None if model.card.lineage.data == OWN else sample_of(model.card.lineage.data)
