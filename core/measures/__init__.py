"""Uncertainties, metrics and thresholds. Tensors go in, and tensors or numbers come out."""

from typing import TYPE_CHECKING

from ..runtime.registry import Registry

if TYPE_CHECKING:
    from .uncertainty import Measure

MEASURES: "Registry[Measure]" = Registry(
    __name__,
    {
        "variance": "uncertainty:VARIANCE",
        "entropy": "uncertainty:ENTROPY",
        "thesis": "uncertainty:THESIS",
    },
)
