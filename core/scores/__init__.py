"""A score is one number an image, which is higher for a less familiar one."""

from typing import TYPE_CHECKING

from ..runtime.registry import Registry

if TYPE_CHECKING:
    from .score import Score

SCORES: "Registry[Score]" = Registry(
    __name__,
    {
        "input-perturbation": "perturbation:OF_INPUTS",
        "weight-perturbation": "perturbation:OF_WEIGHTS",
        "exgrad": "gradients:EXGRAD",
        "regrad": "gradients:REGRAD",
    },
)
