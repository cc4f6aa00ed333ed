"""The operations by which a network really gets from an image to its logits, however its code is written."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

# These take only a shape from their argument, so what they give is a constant.
_SHAPE_ONLY = ("_like", "new_zeros", "new_ones", "new_full", "new_empty", "new_empty_strided", "bernoulli")


@dataclass(eq=False)
class Step:
    """One tensor that depends on the image, and the low-level operation that made it."""

    value: Tensor
    operation: Any = None  # None for the image itself.
    arguments: tuple[Any, ...] = ()  # A `Step` stands for each tensor that depends on the image.
    options: Mapping[str, Any] | None = None
    place: int = 0  # Which of the operation's results this is.

    @property
    def name(self) -> str:
        """The operation's short name, such as "convolution"."""
        return self.operation.overloadpacket.__name__ if self.operation else "image"

    @property
    def inputs(self) -> list["Step"]:
        return [each for each in tree_leaves((self.arguments, self.options)) if isinstance(each, Step)]

    def again(self, value_of: Callable[["Step"], Tensor]) -> Tensor:
        """The operation's result for other values of its inputs."""
        arguments, options = tree_map_only(Step, value_of, (self.arguments, self.options or {}))
        return tree_leaves(self.operation(*arguments, **options))[self.place]


class _Recorder(TorchDispatchMode):
    def __init__(self, image: Tensor) -> None:
        super().__init__()
        self.steps = {id(image): Step(image)}  # Each keeps its tensor alive, so that no id is used twice.

    def __torch_dispatch__(self, operation: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        results = operation(*arguments, **options or {})
        given = tree_map_only(Tensor, lambda each: self.steps.get(id(each), each), (arguments, options))
        takes_the_image = any(isinstance(each, Step) for each in tree_leaves(given))
        if takes_the_image and not operation.overloadpacket.__name__.endswith(_SHAPE_ONLY):
            for place, result in enumerate(tree_leaves(results)):
                if isinstance(result, Tensor) and not _only_chooses(operation, result):
                    self.steps.setdefault(id(result), Step(result, operation, given[0], given[1], place))
        return results


def _only_chooses(operation: Any, result: Tensor) -> bool:
    """Comparisons and indices choose between values, and count as constants. A cast to integers makes values."""
    if result.dtype == torch.bool:
        return True
    return not (result.is_floating_point() or result.is_complex() or operation is torch.ops.aten._to_copy.default)


@torch.no_grad()
def trace(function: Callable[[Tensor], Tensor], image: Tensor) -> Step:
    """The step that gives `function(image)`. Writes in place are recorded as operations that make new tensors."""
    with _Recorder(image) as recorder:
        result = _without_writes(function, image)
    if id(result) not in recorder.steps:
        raise RuntimeError("its logits do not come from the image by torch's own operations")
    return recorder.steps[id(result)]


def _without_writes(function: Callable[[Tensor], Tensor], image: Tensor) -> Tensor:
    """Run it with no writes in place, as torch's compiler does. `functionalize` misses those in compound operations."""
    wrapped = torch._to_functional_tensor(image)
    torch._enable_functionalization(reapply_views=True)
    try:
        result = function(wrapped)
        torch._sync(result)
    finally:
        torch._disable_functionalization()
    return torch._from_functional_tensor(result)


def leading_to(last: Step) -> Iterator[Step]:
    """All steps that `last` depends on, each after its inputs. So the image comes first, and `last` last."""
    done, waiting = set(), [last]
    while waiting:
        if missing := [each for each in waiting[-1].inputs if each not in done]:
            waiting += missing
        elif (step := waiting.pop()) not in done:
            done.add(step)
            yield step
