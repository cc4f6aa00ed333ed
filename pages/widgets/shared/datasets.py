"""The data sets that a visitor may use. A visitor only ever picks a name from this list, never a path."""

from functools import cache

from core.data.catalogue import CATALOGUE, OWN, describe, is_present, sample_of
from core.data.datasets import Dataset, load_dataset
from core.model import Model
from core.study.setup import Setup

from .albums import album_of
from .given_setup import given


def setup_of(model: Model) -> Setup | None:
    """Return the user's images for this model: those that the command line gave it, or else its album's."""
    if (setup := given()) and model is setup.model:
        return setup
    return album.setup if (album := album_of(model)) else None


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
    """Return the `sets` for the model's `clouds`. A model of one of Doubtscope's own sets needs none."""
    return [setup.data, *setup.foreign] if model.card.lineage.data == OWN and (setup := setup_of(model)) else []
