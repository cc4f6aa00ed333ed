"""Heatmaps: which pixels speak for a class, and where uncertainty comes from."""

from typing import TYPE_CHECKING

from ..runtime.registry import Registry

if TYPE_CHECKING:
    from .maps import Heatmap

HEATMAPS: "Registry[Heatmap]" = Registry(
    __name__,
    {
        "blur-gradient": "gradients:BLUR_GRADIENT",
        "ua-backprop": "propagated:UA_BACKPROP",
        "lrp": "propagated:LRP_SPREAD",
        "integrated-gradients": "gradients:INTEGRATED_GRADIENTS",
        "occlusion": "gradients:OCCLUSION",
        "gradient": "gradients:GRADIENT",
    },
)
