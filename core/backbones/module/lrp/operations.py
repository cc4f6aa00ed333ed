"""Which of torch's low-level operations LRP has a rule for, and how batch norm is folded into the layer before it."""

from dataclasses import dataclass, replace
from enum import Enum, auto

import torch
from torch import Tensor

from .tracing import Step


class Kind(Enum):
    LAYER = auto()  # A convolution or a dense layer. The chosen rule applies.
    AFFINE = auto()  # Each value is scaled and shifted by constants. The shift absorbs relevance, as a bias does.
    LINEAR = auto()  # Values are moved or added up. Each gets relevance in proportion to what it contributes.
    WINNER = auto()  # The largest value takes all.
    RECTIFIER = auto()  # Each value keeps its relevance, and the gradient says so already.
    ACTIVATION = auto()  # Each value keeps its relevance.


_LAYERS = {"convolution", "_convolution", "addmm", "mm", "bmm"}
_COPIES = {"alias", "clone", "detach", "_to_copy"}
_BATCH_NORMS = {"native_batch_norm", "_native_batch_norm_legit", "cudnn_batch_norm", "miopen_batch_norm"}
_SUMS = {"add", "sub", "rsub"}
_NAMES = {
    Kind.AFFINE: "alias clone detach _to_copy neg _native_batch_norm_legit_no_training _batch_norm_no_update",
    Kind.LINEAR: """
        view _unsafe_view _reshape_alias as_strided squeeze unsqueeze expand repeat permute transpose t flip roll rot90
        select slice index index_select gather split split_with_sizes unsafe_split unbind unfold im2col cat stack
        copy select_scatter slice_scatter as_strided_scatter index_put where masked_fill
        pixel_shuffle pixel_unshuffle channel_shuffle constant_pad_nd reflection_pad2d replication_pad2d
        sum mean avg_pool2d avg_pool3d _adaptive_avg_pool2d _adaptive_avg_pool3d
        upsample_nearest2d _upsample_nearest_exact2d upsample_bilinear2d _upsample_bilinear2d_aa
        upsample_bicubic2d _upsample_bicubic2d_aa
    """,
    Kind.WINNER: """
        max_pool2d max_pool2d_with_indices max_pool3d_with_indices adaptive_max_pool2d adaptive_max_pool3d
        max amax maximum min amin minimum
    """,
    Kind.RECTIFIER: "relu leaky_relu _prelu_kernel abs",
    Kind.ACTIVATION: """
        hardtanh clamp clamp_min clamp_max threshold elu celu gelu silu mish hardswish hardsigmoid sigmoid tanh
        softplus softshrink hardshrink rrelu_with_noise_functional log_sigmoid_forward
    """,
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}


def kind_of(step: Step) -> Kind | None:
    """The step's kind, or None if it has no rule, as a layer norm or a product of two activations has not."""
    name, inputs = step.name, step.inputs
    only_the_first = inputs == [step.arguments[0]] if isinstance(step.arguments[0], Step) else False
    if not step.value.is_floating_point():
        return None
    if name in _LAYERS:
        return Kind.LAYER if len(inputs) == 1 and Layer.of(step) else None
    if name in _SUMS:
        return Kind.AFFINE if len(inputs) == 1 else Kind.LINEAR
    if name == "mul":
        return Kind.AFFINE if len(inputs) == 1 else Kind.ACTIVATION if activated(step) else None
    if name == "div":
        return Kind.AFFINE if only_the_first and not (step.options or {}).get("rounding_mode") else None
    if name in _BATCH_NORMS:
        uses_running_statistics = len(step.arguments) == 8 and not step.arguments[5]
        return Kind.AFFINE if only_the_first and uses_running_statistics else None
    kind = _KINDS.get(name)
    return kind if kind in (Kind.LINEAR, Kind.WINNER) or only_the_first else None


def activated(step: Step) -> Step | None:
    """For an activation that is written out as a product, such as x · sigmoid(x), the x. Otherwise None."""
    if step.name != "mul" or len(step.inputs) != 2:
        return None
    first, second = map(_elementwise_sources, step.inputs)
    return next((each for each in first if each in second), None)


def _elementwise_sources(step: Step) -> list[Step]:
    """The step, and those before it of which it is a function value by value, from the latest."""
    sources = [step]
    while len(step.inputs) == 1 and kind_of(step) in (Kind.AFFINE, Kind.RECTIFIER, Kind.ACTIVATION):
        sources.append(step := step.inputs[0])
    return sources


def before_log_softmax(step: Step) -> Step:
    """The logits of a network that ends in a log-softmax, in any of its usual spellings. Otherwise `step` itself."""
    while step.name in _COPIES:
        step = step.inputs[0]
    inputs = step.inputs
    if step.name == "_log_softmax":
        return inputs[0]
    if step.name == "log" and inputs[0].name == "_softmax":
        return inputs[0].inputs[0]
    if step.name == "sub" and len(inputs) == 2 and inputs[1].name == "logsumexp" and inputs[1].inputs == inputs[:1]:
        return inputs[0]
    return step


@dataclass(frozen=True, eq=False)
class Layer:
    """A convolution or a dense layer, with whatever has been folded into it."""

    step: Step
    weight: Tensor
    bias: Tensor  # In a shape that can be added to the layer's result.

    @staticmethod
    def of(step: Step) -> "Layer | None":
        """Read the layer from a step. Give None where the image enters as the weights or the bias."""
        first, second, *rest = step.arguments
        nothing = step.value.new_zeros(())
        if step.name.endswith("convolution"):
            if not isinstance(first, Step):
                return None
            return Layer(step, second, nothing if rest[0] is None else rest[0].view(_per_channel(step)))
        if step.name == "addmm":
            if isinstance(first, Step) or step.options:
                return None
            return Layer(step, rest[0] if isinstance(second, Step) else second, first)
        return Layer(step, second if isinstance(first, Step) else first, nothing)

    @property
    def is_convolution(self) -> bool:
        return self.step.name.endswith("convolution")

    def __call__(self, inputs: Tensor, weight: Tensor) -> Tensor:
        """Its result for other inputs and weights, without the bias."""
        if self.is_convolution:
            return torch.convolution(inputs, weight, None, *self.step.arguments[3:9])
        return inputs @ weight if self._weight_is_on_the_right else weight @ inputs

    @property
    def _weight_is_on_the_right(self) -> bool:
        return not isinstance(self.step.arguments[-1], Step)

    def folded(self, affine: Step) -> "Layer | None":
        """The layer that also does the affine step after it. It is None unless that step works by channel."""
        if not (self.is_convolution or self._weight_is_on_the_right):
            return None
        with torch.enable_grad():
            zeros = self.weight.new_zeros(_per_channel(self.step)).requires_grad_()
            shift = differentiably(affine, zeros)
            if shift.shape != zeros.shape or affine.value.shape != self.step.value.shape:
                return None
            [scale] = torch.autograd.grad(shift.sum(), zeros)
        return replace(self, weight=self._scaled(scale.flatten()), bias=self.bias * scale + shift.detach())

    def _scaled(self, scale: Tensor) -> Tensor:
        if not self.is_convolution:
            return self.weight * scale
        transposed, _, groups = self.step.arguments[6:9]
        kernel = [1] * (self.weight.ndim - 2)
        if transposed:  # Its weights are [in, out per group, ...].
            return (self.weight.unflatten(0, (groups, -1)) * scale.view(groups, 1, -1, *kernel)).flatten(0, 1)
        return self.weight * scale.view(-1, 1, *kernel)


def _per_channel(layer: Step) -> list[int]:
    """The shape of one number for each of a layer's output channels."""
    shape = [1] * layer.value.ndim
    axis = 1 if layer.name.endswith("convolution") else -1
    shape[axis] = layer.value.shape[axis]
    return shape


def differentiably(step: Step, *inputs: Tensor) -> Tensor:
    """The step's result for these inputs, in a form that autograd can follow."""
    if step.name in _COPIES:
        return inputs[0].to(step.value)
    if step.name in ("view", "_unsafe_view", "_reshape_alias"):  # These inputs may lie otherwise in memory.
        return inputs[0].reshape(step.value.shape)
    if step.name == "copy":
        return torch.empty_like(step.value).copy_(inputs[-1]) if isinstance(step.arguments[1], Step) else step.value
    return step.again(dict(zip(step.inputs, inputs, strict=True)).__getitem__)
