"""The ways to make a model, one file each."""

from typing import TYPE_CHECKING

from ..runtime.registry import Registry

if TYPE_CHECKING:
    from .method import Method

METHODS: "Registry[Method]" = Registry(
    __name__,
    {
        "open-set": "open_set:METHOD",
        "variational": "variational:METHOD",
        "thesis": "variational:THESIS",
        "shift-aware": "shift_aware:METHOD",
        "ensemble": "ensemble:METHOD",
        "sgmcmc": "sgmcmc:METHOD",
        "dropout": "dropout:METHOD",
        "laplace": "laplace:METHOD",
        "last-layer": "last_layer:METHOD",
        "temperature": "temperature:METHOD",
        "perturbation": "perturbation:METHOD",
        "closed-form": "closed_form:METHOD",
        "point": "point:METHOD",
        "familiarity": "familiarity:METHOD",
        "attention": "attention:METHOD",
    },
)


def default_method(has_network: bool) -> str:
    """The method for a user who names none, with or without a backbone or a start."""
    return "familiarity" if has_network else "variational"
