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
        "energy": "energy:ENERGY",
    },
)

# These compare an image with reference images, so they cannot score it alone as those above do.
DISTANCES = ("mahalanobis", "relative-mahalanobis", "nearest-neighbours")
ONE_PASS = ("energy", *DISTANCES)  # One pass through the network gives all of these, so every study ranks them.
