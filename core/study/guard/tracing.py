"""Recording what a prediction does to one image, as a graph of torch's operations.

The code that predicts runs as it always does, with its checks, caches and seeded draws. Only what depends on the image
is recorded, and all else, such as the drawn weights and dropout's masks, becomes a constant.
"""

import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.weak import WeakTensorKeyDictionary

from ...backbones.fingerprints import digest_of
from ...runtime.errors import DoubtscopeError
from ...runtime.folders import ROOT

_aten = torch.ops.aten
_TORCH = Path(torch.__file__).parent
# A view needs the memory layout that it met here, and the exporter may lay tensors out otherwise.
_LOOSER = {_aten.view.default: _aten.reshape.default, _aten._unsafe_view.default: _aten.reshape.default}


def trace(function: Callable[[Tensor], Sequence[Tensor]], image: Tensor, name: str) -> fx.GraphModule:
    """A module that does to any image [1,C,H,W] what `function` does to this one."""
    with torch.inference_mode(False), torch.no_grad(), _Recorder(image, name) as recorder:
        outputs = function(image)
    recorder.graph.output(tuple(map(recorder.node, outputs)))
    recorder.graph.eliminate_dead_code(_must_stay)  # The checks' arithmetic goes.
    return fx.GraphModule(recorder.constants, recorder.graph).eval()


def _must_stay(node: fx.Node) -> bool:
    return node.op in ("placeholder", "output") or bool(_written(node.target, node.args, node.kwargs))


def _written(operation: Any, arguments: Sequence[Any], options: dict[str, Any]) -> list[Any]:
    """The arguments that an operation writes to."""
    declared = operation._schema.arguments if hasattr(operation, "_schema") else []
    given = dict(zip((each.name for each in declared), arguments, strict=False)) | options
    return [given.get(each.name) for each in declared if each.alias_info and each.alias_info.is_write]


class _Recorder(TorchDispatchMode):
    def __init__(self, image: Tensor, name: str) -> None:
        super().__init__()
        self.name, self.graph, self.constants = name, fx.Graph(), nn.Module()
        self.nodes = WeakTensorKeyDictionary({image: self.graph.placeholder("pixels")})  # All that the image reaches.
        self.stored: dict[tuple[Any, ...], fx.Node] = {}

    def __torch_dispatch__(self, operation: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        options = options or {}
        if not any(isinstance(each, Tensor) and each in self.nodes for each in tree_leaves((arguments, options))):
            return operation(*arguments, **options)
        if operation.overloadpacket.__name__.endswith("_like") or operation.overloadpacket.__name__.startswith("new_"):
            return operation(*arguments, **options)  # It takes only the shape, as dropout does for its mask.
        for each in tree_leaves(_written(operation, arguments, options)):
            self._make_writable(each)
        recorded = tree_map_only(Tensor, self.node, (arguments, options))
        result = operation(*arguments, **options)
        if not any(isinstance(each, Tensor) for each in tree_leaves(result)):
            self._refuse_unless_a_check()
            return result
        node = self.graph.call_function(_LOOSER.get(operation, operation), *recorded)
        if isinstance(result, Tensor):
            self.nodes[result] = node
        else:
            self.nodes.update(
                {each: fx.Proxy(node)[place].node for place, each in enumerate(result) if each is not None}
            )  # type: ignore[index]
        return result

    def node(self, tensor: Tensor) -> fx.Node:
        """The tensor's node. A constant is stored once, however many draws use it."""
        if tensor in self.nodes:
            return self.nodes[tensor]
        values = tensor.detach().contiguous()
        key = tensor.dtype, tensor.shape, digest_of([values])
        if key not in self.stored:
            name = f"constant_{len(self.stored)}"
            self.constants.register_buffer(name, values.clone())
            self.stored[key] = self.graph.get_attr(name)
        return self.stored[key]

    def _make_writable(self, tensor: Tensor | None) -> None:
        """From now on this constant depends on the image, and so does the tensor that it is a part of."""
        if tensor is None or tensor in self.nodes:
            return
        if (whole := tensor._base) is None:
            self.nodes[tensor] = self.graph.call_function(_aten.clone.default, (self.node(tensor),))
            return
        self._make_writable(whole)
        layout = list(tensor.shape), list(tensor.stride()), tensor.storage_offset()
        self.nodes[tensor] = self.graph.call_function(_aten.as_strided.default, (self.nodes[whole], *layout))

    def _refuse_unless_a_check(self) -> None:
        """A number that Python reads from the image would be frozen. Doubtscope itself reads one only to check it."""
        files = (Path(frame.filename) for frame in reversed(traceback.extract_stack()))
        caller = next(file for file in files if file != Path(__file__) and not file.is_relative_to(_TORCH))
        if not caller.resolve().is_relative_to(ROOT / "core"):
            raise DoubtscopeError(
                f"{self.name} cannot be exported: {caller.name} reads a value of the image into Python, as `if` and "
                "`.item()` do, and a file cannot follow that. Use tensor operations, such as torch.where."
            )
