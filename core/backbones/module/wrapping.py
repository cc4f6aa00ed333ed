"""Checking what a user gives as a network, and making a model of it."""

from collections.abc import Callable, Sequence
from typing import Any, overload

import torch
from torch import Tensor, nn

from ...data.pixels import MAX_SIDE
from ...runtime.devices import pick_device
from ...runtime.errors import DoubtscopeError, check_choice, check_range
from ...runtime.functions import name_of
from ..function import FunctionModel
from .draws import WAYS_OF_DRAWING
from .network import Network

PARALLEL = nn.DataParallel, nn.parallel.DistributedDataParallel  # These only spread a module over devices.

Size = int | Sequence[int] | str


@overload
def wrap(module: nn.Module | Sequence[nn.Module], *arguments: Any, **options: Any) -> Network: ...
@overload
def wrap(module: Callable[[Any], Any], *arguments: Any, **options: Any) -> FunctionModel: ...
def wrap(
    module: nn.Module | Sequence[nn.Module] | Callable[[Any], Any],
    size: Size | None = None,
    preprocess: Callable[[Tensor], Tensor] | None = None,
    classes: Sequence[str] | None = None,
    *,
    method: str | None = None,
    device: str | torch.device = "auto",
    name: str | None = None,
) -> Network | FunctionModel:
    """Make a model of a `module`, or of a list of modules, that gives logits. Your modules are left as they are.

    `module` may also be a function from images to probabilities [T,N,K] or [N,K], as docs/plug-in.md describes.

    - `size` is a side, (H, W) or (C, H, W). Without it, images go in at their own size.
    - `preprocess` turns a batch of images in 0..1 into what the module takes.
    - `classes` names the logits in order.
    - `method` chooses how the module gives draws: "ensemble", "sampling", "dropout" or "perturbation". By default that
      is found by running a few images through it, as docs/own-network.md describes.
    - `device` is as for `load_model`, and `name` is what reports call the model.
    """
    names = None if classes is None else tuple(map(str, classes))
    if callable(module) and not isinstance(module, nn.Module | type):
        name = name or name_of(module)
        if method is not None:
            raise DoubtscopeError(f"{name} is a function, which makes its own draws, so it takes no method.")
        return FunctionModel(name, module, parse_size(size), preprocess, names)
    modules: list[Any] = list(module) if isinstance(module, list | tuple | nn.ModuleList) else [module]
    if not modules or not all(isinstance(each, nn.Module) for each in modules):
        raise DoubtscopeError(f"Expected a torch module, a list of them or a function, not {type(module).__name__}.")
    modules = [each.module if isinstance(each, PARALLEL) else each for each in modules]
    if method is not None:
        check_choice("method", method, WAYS_OF_DRAWING)
    target = pick_device(device)
    return Network(
        name or type(modules[0]).__name__, tuple(modules), target, parse_size(size), preprocess, names, method
    ).on(target)


def parse_size(size: Size | None) -> tuple[int, ...] | None:
    """A size as (H, W) or (C, H, W), from numbers or from text such as "224", "96x128" or "1x28x28"."""
    if size is None:
        return None
    sides: list[Any] = (
        [size] if isinstance(size, int) else list(size.lower().split("x") if isinstance(size, str) else size)
    )
    sides = [int(side) if isinstance(side, str) and side.strip().isdecimal() else side for side in sides]
    if not 1 <= len(sides) <= 3:
        raise DoubtscopeError(f"A size is a side, height x width, or channels x height x width, not {size!r}.")
    for side in sides:
        check_range("Each number of a size", side, 1, MAX_SIDE, whole=True)
    return tuple(sides * 2 if len(sides) == 1 else sides)
