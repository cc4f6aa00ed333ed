"""Doubtscope's library. Names load on first use, so that `doubtscope --help` need not wait for torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import *  # noqa: F403

__all__ = [  # noqa: F405
    "DoubtscopeError",
    "audit",
    "compare",
    "decompose",
    "download",
    "epistemic_score",
    "evaluate",
    "explain",
    "export",
    "guard",
    "load_dataset",
    "load_guard",
    "load_image",
    "load_model",
    "open_comparison",
    "open_study",
    "quiet",
    "read_answers",
    "shift",
    "train",
    "wrap",
    "write_images",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(".api", __name__), name)
