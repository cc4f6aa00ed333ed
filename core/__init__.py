"""Doubtscope's library. Names load on first use, so that `doubtscope --help` need not wait for torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .attribution.maps import explain
    from .backbones.module.network import wrap
    from .data.datasets import load_dataset
    from .data.downloads import download
    from .data.images import load_image
    from .data.shifts import shift
    from .measures.uncertainty import decompose
    from .methods.model_files import load_model
    from .runtime.errors import DoubtscopeError
    from .scores.epistemic import epistemic_score
    from .study.audit import audit

__all__ = [
    "DoubtscopeError",
    "audit",
    "decompose",
    "download",
    "epistemic_score",
    "explain",
    "load_dataset",
    "load_image",
    "load_model",
    "shift",
    "wrap",
]

_MODULES = {
    "DoubtscopeError": ".runtime.errors",
    "audit": ".study.audit",
    "decompose": ".measures.uncertainty",
    "download": ".data.downloads",
    "epistemic_score": ".scores.epistemic",
    "explain": ".attribution.maps",
    "load_dataset": ".data.datasets",
    "load_image": ".data.images",
    "load_model": ".methods.model_files",
    "shift": ".data.shifts",
    "wrap": ".backbones.module.network",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
