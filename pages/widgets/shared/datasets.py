"""The data sets that a visitor may use. A visitor only ever picks a name from this list, never a path."""

from functools import cache, lru_cache

from core.data.catalogue import CATALOGUE, OWN, best_present, describe, is_present, sample_of
from core.data.datasets import Dataset, load_dataset
from core.model import Model
from core.study.setup import Setup, set_up

from .albums import album_of
from .given_setup import given


def setup_of(model: Model) -> Setup | None:
    """Return the user's images for this model: those that the command line gave it, or else its album's.

    A model that was trained without some classes of a named set has that set in two parts, as its studies do.
    """
    if (setup := given()) and model is setup.model:
        return setup
    if model.card.lineage.held_out and model.card.lineage.data != OWN:
        return _in_parts(model, best_present(model.card.lineage.data))
    return album.setup if (album := album_of(model)) else None


@lru_cache(maxsize=8)
def _in_parts(model: Model, data: str) -> Setup:
    return set_up(model, data, in_memory=True)


def _users_sets(model: Model) -> dict[str, Dataset]:
    """A model that has no images of the user's may still look at the command line's, as foreign ones."""
    return setup.sets if (setup := setup_of(model) or given()) else {}


def dataset_titles(model: Model) -> dict[str, str]:
    """Return, by name, the title of each data set on this machine that this model can be shown."""
    named = {name: each.title for name, each in _users_sets(model).items()}
    return named | {name: describe(name) for name in CATALOGUE if is_present(name)}


def dataset_named(name: str, model: Model) -> Dataset:
    return sets[name] if name in (sets := _users_sets(model)) else _dataset(name)


_dataset = cache(load_dataset)


def own_data(model: Model) -> str | None:
    """Return the name of the data set that is not foreign to this model, or None if it is not available."""
    if (setup := setup_of(model)) and setup.data.name == OWN:
        return OWN
    return None if model.card.lineage.data == OWN else sample_of(model.card.lineage.data)


def first_data(model: Model) -> str:
    """Return the name of the data set that the gallery opens on."""
    return own_data(model) or ("cifar10-sample" if model.input_shape[0] == 3 else "mnist-sample")


def cloud_sets(model: Model) -> list[Dataset]:
    """Return the `sets` for the model's `clouds`. A model of a whole set of Doubtscope's needs none."""
    needs_them = model.card.lineage.data == OWN or model.card.lineage.held_out
    return [setup.data, *setup.foreign] if needs_them and (setup := setup_of(model)) else []
