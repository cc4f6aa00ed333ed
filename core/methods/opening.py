"""Opening the model that a command names."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..backbones.hub.files import is_hub_name
from ..backbones.hub.pretrained import hub_model
from ..backbones.module.wrapping import Size, wrap
from ..model import Model, is_model
from ..runtime.errors import DoubtscopeError
from .building import built_by, names_code
from .model_files import ONLY_FOR_FILES, load_model


def open_model(
    name: str,
    device: str = "auto",
    size: Size | None = None,
    method: str | None = None,
    backbone: str | Sequence[str] | None = None,
) -> Model:
    """A model by name or path, a classifier from the hub, or the network or function that `file.py:name` names.

    `backbone` names the user's networks that a model file was fitted on, each as `file.py:function`.
    """
    if names_code(name) or is_hub_name(name):
        if backbone:
            raise DoubtscopeError(ONLY_FOR_FILES.format(name))
        return (built_by if names_code(name) else hub_model)(name, device, size, method)
    if size or method:
        raise DoubtscopeError("--size and --method are for a network of your own or from the hub, not a model file.")
    return load_model(name, device, backbone=backbone)


def as_model(model: Any) -> Model:
    """What a public call makes of its `model`: a model, anything that `open_model` opens, modules or a function."""
    return open_model(str(model)) if isinstance(model, str | Path) else model if is_model(model) else wrap(model)
