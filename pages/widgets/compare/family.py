"""The models that can be compared with each other. A family is all the models of one data set."""

from contextlib import suppress

from core.data.catalogue import full_of
from core.methods import METHODS
from core.model import Card, Model
from core.runtime.errors import DoubtscopeError

from ..shared.models import card_named, model_names


def data_of(model: Model) -> str:
    """Return the name of the data set that the model was trained on. A sample counts as its full set."""
    return full_of(model.card.lineage.data)


def family_of(model: Model) -> dict[str, Card]:
    """Return, by name, the cards of the models with this one's data and input shape. No model is opened.

    The shipped ones come first, and then the user's own.
    """
    own = data_of(model), model.input_shape
    return {name: card for name, card in _cards(model).items() if (full_of(card.lineage.data), card.input_shape) == own}


def rivals_of(model: Model) -> list[str]:
    """Return the names of the models that know this one's classes, whatever their data and their input shape."""
    return [name for name, card in _cards(model).items() if set(card.classes) == set(model.classes)]


def _cards(model: Model) -> dict[str, Card]:
    cards = {}
    for name in dict.fromkeys([*(f"{data_of(model)}-{method}" for method in METHODS), *model_names()]):
        with suppress(DoubtscopeError):  # A damaged file is named on the Train page.
            cards[name] = card_named(name)
    return cards
