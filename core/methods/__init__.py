"""The ways to make a model, one file each."""

from typing import TYPE_CHECKING

from ..runtime.registry import Registry

if TYPE_CHECKING:
    from .method import Method

METHODS: "Registry[Method]" = Registry(
    __name__,
    {
        "variational": "variational:METHOD",
        "thesis": "variational:THESIS",
        "shift-aware": "shift_aware:METHOD",
        "ensemble": "ensemble:METHOD",
        "sgmcmc": "sgmcmc:METHOD",
        "dropout": "dropout:METHOD",
        "laplace": "laplace:METHOD",
        "last-layer": "last_layer:METHOD",
        "perturbation": "perturbation:METHOD",
        "closed-form": "closed_form:METHOD",
        "point": "point:METHOD",
        "attention": "attention:METHOD",
    },
)
