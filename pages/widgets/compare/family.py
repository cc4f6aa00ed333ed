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
    cards = {}
    for name in dict.fromkeys([*(f"{data_of(model)}-{method}" for method in METHODS), *model_names()]):
        with suppress(DoubtscopeError):  # A damaged file is named on the Train page.
            card = card_named(name)
            if (full_of(card.lineage.data), card.input_shape) == (data_of(model), model.input_shape):
                cards[name] = card
    return cards
