"""Recording what a prediction does to one image, as a graph of torch's operations.

The code that predicts runs as it always does, with its checks, caches and seeded draws. Only what depends on the image
is recorded, and all else, such as the drawn weights and dropout's masks, becomes a constant.
"""

import operator
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.weak import WeakTensorKeyDictionary

from ...backbones.fingerprints import digest_of
from ...runtime.errors import DoubtscopeError
from ...runtime.folders import ROOT

_aten = torch.ops.aten
_RANDOM_FILLS = ("uniform_", "normal_", "bernoulli_", "exponential_", "random_")
_TORCH = Path(torch.__file__).parent
# The exporter would spell these out pixel by pixel. In the form `vec`, each becomes one step.
_RESIZINGS = (_aten.upsample_bicubic2d.default, _aten.upsample_bilinear2d.default)
# A view needs the memory layout that it met here, and the exporter may lay tensors out otherwise.
_VIEWS = (_aten.view.default, _aten._unsafe_view.default)


def trace(function: Callable[[Tensor], Sequence[Tensor]], image: Tensor, name: str) -> fx.GraphModule:
    """A module that does to any image [C,H,W] what `function` does to this one."""
    plain = torch.backends.mkldnn.flags(enabled=False, allow_tf32=None)  # ONNX lacks its recurrent layers.
    with torch.inference_mode(False), torch.no_grad(), plain, _Unfused(), _Recorder(image, name) as recorder:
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


class _Unfused(TorchFunctionMode):
    """Under any such mode, attention layers run as their separate steps. ONNX lacks the fused ones."""

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        return function(*arguments, **options or {})


class _Recorder(TorchDispatchMode):
    def __init__(self, image: Tensor, name: str) -> None:
        super().__init__()
        self.name, self.graph, self.constants = name, fx.Graph(), nn.Module()
        self.nodes = WeakTensorKeyDictionary({image: self.graph.placeholder("image")})  # All that the image reaches.
        self.views = WeakTensorKeyDictionary()  # The call that made each view of a constant.
        self.stored: dict[tuple[Any, ...], fx.Node] = {}

    def __torch_dispatch__(self, operation: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        options, name = options or {}, operation.overloadpacket.__name__
        # Some operations take only the shape of their first argument, as dropout's do for its mask.
        fills = name.endswith("_like") or name.startswith("new_") or name in _RANDOM_FILLS
        if not any(
            isinstance(each, Tensor) and each in self.nodes for each in tree_leaves((arguments[fills:], options))
        ):
            result = operation(*arguments, **options)
            if fills:
                self.nodes.pop(result, None)
            elif operation.is_view and isinstance(result, Tensor):
                self.views[result] = operation, arguments, options
            return result
        for each in tree_leaves(_written(operation, arguments, options)):
            self._make_writable(each)
        node, result = self._record(operation, arguments, options), operation(*arguments, **options)
        if isinstance(result, Tensor):
            self.nodes[result] = node
        elif isinstance(result, list | tuple):
            for place, each in enumerate(result):
                if each is not None:
                    self.nodes[each] = self.graph.call_function(operator.getitem, (node, place))
        elif result is not None:
            self._refuse_unless_a_check()
        return result

    def _record(self, operation: Any, arguments: Any, options: Any) -> fx.Node:
        if any(isinstance(each, torch.ScriptObject) for each in arguments):
            raise DoubtscopeError(f"{self.name} cannot be exported: ONNX has nothing like its {operation.name()}.")
        if operation in _RESIZINGS:
            images, size, aligned, *scales = arguments
            operation = operation.overloadpacket.vec
            arguments = (images, None, aligned, scales) if any(scales) else (images, size, aligned, None)
        operation = _aten.reshape.default if operation in _VIEWS else operation
        return self.graph.call_function(operation, *tree_map_only(Tensor, self.node, (arguments, options)))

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
        operation, arguments, options = self.views.get(tensor, (_aten.clone.default, (tensor,), {}))
        if tensor in self.views:
            self._make_writable(arguments[0])
        self.nodes[tensor] = self._record(operation, arguments, options)

    def _refuse_unless_a_check(self) -> None:
        """A number that Python reads from the image would be frozen. Doubtscope itself reads one only to check it."""
        files = (Path(frame.filename) for frame in reversed(traceback.extract_stack()))
        caller = next(file for file in files if file != Path(__file__) and not file.is_relative_to(_TORCH))
        if not caller.resolve().is_relative_to(ROOT / "core"):
            raise DoubtscopeError(
                f"{self.name} cannot be exported: {caller.name} reads a value of the image into Python, as `if` and "
                "`.item()` do, and a file cannot follow that. Use tensor operations, such as torch.where."
            )
