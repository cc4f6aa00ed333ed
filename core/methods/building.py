"""The model that `file.py:name` is or builds."""

from pathlib import Path
from typing import Any

import torch

from ..backbones.backbone import HasBackbone
from ..backbones.module.network import Network
from ..backbones.module.wrapping import Size, wrap
from ..model import Adaptable, Model, is_model
from ..runtime.code import found_in, parts_of
from ..runtime.code import names_code as names_code
from ..runtime.errors import DoubtscopeError


def built_by(name: str, device: str | torch.device, size: Size | None = None, method: str | None = None) -> Model:
    """A model of the network or the function that `file.py:name` is or builds."""
    path, function = parts_of(name)
    built, name = found_in(path, function), path.stem if function == "build" else f"{path.stem}.{function}"
    if isinstance(built, Adaptable):  # It is what `wrap` gave, and the command's options come before its own.
        stated: Any = built
        inner = stated.modules if isinstance(built, HasBackbone) else stated.function
        size, method = size or stated.size, method or getattr(stated, "method", None)
        return wrap(inner, size, stated.preprocess, stated.names, method=method, device=device, name=name)
    return (
        built
        if is_model(built) and not (size or method)
        else wrap(built, size, method=method, device=device, name=name)
    )


def users_network(source: Any, device: str | torch.device) -> Network:
    """A user's network, from `file.py:function`, from a module or from what `wrap` gave."""
    if names_code(source):
        source = built_by(str(source), device)
    if isinstance(source, str | Path):
        raise DoubtscopeError(f"Expected a network of your own, given as file.py:function, not {str(source)!r}.")
    network: Any = source if isinstance(source, Adaptable) else wrap(source, device=device)
    if not isinstance(network, HasBackbone):
        raise DoubtscopeError(f"{network.name} is a function, which has no features to fit on. Give a torch module.")
    return network  # type: ignore[return-value]
