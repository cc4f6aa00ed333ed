"""Copying modules, reading their weights and watching them run, whether they are Python or TorchScript."""

import io
from contextlib import suppress
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode


def is_frozen(module: nn.Module) -> bool:
    """`torch.jit.freeze` turns a module's weights into constants of its graph, and removes its training flag."""
    return isinstance(module, torch.jit.ScriptModule) and not module._c.hasattr("training")


@torch.no_grad()
def copy_of(module: Any, share_weights: bool = False, device: torch.device | None = None) -> Any:
    """A deep copy. `device` is for the constants of TorchScript, which `Module.to` does not move."""
    if is_frozen(module):  # `deepcopy` would share its graph, and so its weights.
        saved = io.BytesIO()
        torch.jit.save(module, saved)
        return torch.jit.load(io.BytesIO(saved.getvalue()), map_location=device)
    # Pruning and weight norm keep computed weights as attributes, which `deepcopy` refuses.
    values = [value for each in module.modules() for value in vars(each).values()]
    copied = {id(each): each.detach().clone() for each in values if isinstance(each, Tensor) and not each.is_leaf}
    shared = {id(each): each for each in module.parameters()} if share_weights else {}
    return deepcopy(module, copied | shared)


def for_evaluation(module: nn.Module, device: torch.device) -> nn.Module:
    """A float32 copy on that device, in evaluation mode and without gradients for its weights."""
    copy = copy_of(module, device=device).to(device, torch.float32)
    with suppress(NotImplementedError):  # An exported program keeps the mode in which it was exported.
        copy.eval()
    for parameter in copy.parameters():
        parameter.requires_grad_(False)
    return copy


def weights_of(module: Any) -> dict[str, Tensor]:
    """The filters and matrices of its layers, without biases and the scales of normalisation layers."""
    tensors = dict(module.named_parameters())
    if is_frozen(module):
        constants = [node.output().toIValue() for node in module.graph.findAllNodes("prim::Constant")]
        floats = [each for each in constants if isinstance(each, Tensor) and each.is_floating_point()]
        # Its buffers have become constants too. A mean or a scale for each channel is long on one axis only.
        tensors = {str(place): each for place, each in enumerate(floats) if each.squeeze().ndim > 1}
    return {name: each for name, each in tensors.items() if each.ndim > 1}


class Operations(TorchDispatchMode):
    """Notes which of torch's low-level operations run, also inside TorchScript."""

    def __init__(self) -> None:
        super().__init__()
        self.names: set[str] = set()  # Such as "aten::convolution".

    def __torch_dispatch__(self, operation: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        self.names.add(operation.name().split(".")[0])
        return operation(*arguments, **options or {})
