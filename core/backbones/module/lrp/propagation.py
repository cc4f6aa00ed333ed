"""LRP through the traced operations of any plain CNN or ResNet, with the same rules as `lrp` has for LeNet.

A value's relevance is the value times a modified gradient (Montavon et al., "Layer-Wise Relevance Propagation: An
Overview"). So the operations are run again with their true results but with the gradients that the rules ask for, and
autograd does the rest. The ε rule needs no change to a sum, a pool or a skip connection: each branch gets its share.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor

from ...lenet.lrp import GAMMA, stabilise
from .operations import Kind, Layer, activated, before_log_softmax, differentiably, kind_of
from .tracing import Step, leading_to


class NoRule(Exception):
    """The network does something that LRP cannot follow. The message says what, as the end of a sentence."""


class Pixels:
    """The steps that prepare the image for the first layer, such as resizing it and standardising its colours.

    LRP ends where they end. What a prepared value gets goes back whole to the pixels that it was made from.
    """

    def __init__(self, steps: Iterable[Step]) -> None:
        self.image, *later = steps
        pixels = self.image.value
        self.black, self.white = {self.image: torch.zeros_like(pixels)}, {self.image: torch.ones_like(pixels)}
        # How much of the pixels each value holds. The gradient of this says which pixels.
        self._amounts = {self.image: torch.ones_like(pixels).requires_grad_()}
        for step in later:
            kind = kind_of(step)
            each_alone = len(step.inputs) == 1 and torch.Tag.pointwise in step.operation.tags
            if all(each in self for each in step.inputs) and (each_alone or kind in (Kind.AFFINE, Kind.LINEAR)):
                self.black[step], self.white[step] = (step.again(each.__getitem__) for each in (self.black, self.white))
                amounts = [self._amounts[each] for each in step.inputs]
                moves = kind is Kind.LINEAR and step.name not in ("add", "sub", "rsub")
                self._amounts[step] = (
                    differentiably(step, *amounts) if moves else sum(amounts, torch.zeros_like(step.value))
                )

    def __contains__(self, step: Step) -> bool:
        return step in self._amounts

    def bounds(self, step: Step) -> tuple[Tensor, Tensor]:
        """The lowest and the highest that a prepared value can be."""
        black, white = self.black[step], self.white[step]
        if not (black.isfinite() & white.isfinite() & ((black != white) | (black == step.value))).all():
            raise NoRule("it standardises each image by its own statistics")
        return black.minimum(white), black.maximum(white)

    def collect(self, steps: Sequence[Step], relevances: Sequence[Tensor]) -> Tensor:
        """The relevance [J,...] of some prepared values, as that of the pixels, [J,1,C,H,W]."""
        amounts = [self._amounts[step] for step in steps]
        shares = [each / stabilise(amount.detach()) for each, amount in zip(relevances, amounts, strict=True)]
        return torch.autograd.grad(amounts, self._amounts[self.image], shares, is_grads_batched=True)[0]


@torch.enable_grad()
def propagate(output: Step, classes: Tensor, rule: str) -> tuple[Tensor, Tensor]:
    """The relevance [J,H,W] of J classes for the traced image, and the logits [1,K] of the network that it explains."""
    steps = list(leading_to(before_log_softmax(output)))
    pixels = Pixels(steps)
    steps = [step for step in steps if step not in pixels]
    if not steps:
        raise NoRule("it has no layers")
    if unknown := next((step for step in steps if not kind_of(step)), None):
        raise NoRule(f"there is no rule for its operation {_title(unknown)}")

    values: dict[Step, Tensor] = {}
    ends: list[tuple[Step, Tensor]] = []  # Where relevance arrives: a prepared step, and the tensor that stood for it.

    def end(step: Step, value: Tensor) -> Tensor:
        ends.append((step, value.detach().requires_grad_()))
        return ends[-1][1]

    def value_of(step: Step) -> Tensor:
        if step not in values:
            values[step] = end(step, step.value)
        return values[step]

    for step, layer in _with_folded_layers(steps).items():
        if not layer:
            values[step] = _through_operation(step, value_of)
        elif rule == "composite" and layer.is_convolution and (source := layer.step.inputs[0]) in pixels:
            distances = [end(source, source.value - bound) for bound in pixels.bounds(source)]
            values[step] = _through_box(layer, source.value, *distances)
        else:
            values[step] = _through_layer(layer, value_of(layer.step.inputs[0]), rule)

    logits = values[steps[-1]].reshape(1, -1)
    starts = torch.nn.functional.one_hot(classes, logits.shape[1]).to(logits)[:, None]
    sources, tensors = zip(*ends, strict=True)
    gradients = torch.autograd.grad(logits, tensors, starts, is_grads_batched=True, materialize_grads=True)
    relevances = [tensor.detach() * gradient for tensor, gradient in zip(tensors, gradients, strict=True)]
    return pixels.collect(sources, relevances).sum((1, 2)), logits.detach()


def _title(step: Step) -> str:
    return "mul, a product of two activations" if step.name == "mul" else step.name.strip("_").removeprefix("native_")


def _with_folded_layers(steps: Sequence[Step]) -> dict[Step, Layer | None]:
    """The steps in order, each with its layer if it is one. A layer takes in the affine steps that alone use it."""
    uses = Counter(each for step in steps for each in step.inputs)
    layers: dict[Step, Layer | None] = {}
    for step in steps:
        kind, source = kind_of(step), step.inputs[0]
        layers[step] = Layer.of(step) if kind is Kind.LAYER else None
        before = layers.get(source) if kind is Kind.AFFINE and uses[source] == 1 else None
        if before and (folded := before.folded(step)):
            layers[step] = folded
            del layers[source]
    return layers


def _in_proportion(result: Tensor, contributions: Tensor) -> Tensor:
    """`result`, with a gradient that shares its relevance out as `contributions` are made up."""
    result, totals = result.detach(), contributions.detach()
    return result + (contributions - totals) * (result / stabilise(totals))


def _through_operation(step: Step, value_of: Callable[[Step], Tensor]) -> Tensor:
    result = differentiably(step, *map(value_of, step.inputs))
    if kind_of(step) is not Kind.ACTIVATION:
        return result
    return _in_proportion(result, value_of(activated(step) or step.inputs[0]))


def _through_box(layer: Layer, image: Tensor, above_lowest: Tensor, below_highest: Tensor) -> Tensor:
    """The box rule: xw − lw⁺ − hw⁻ = (x − l)w⁺ + (x − h)w⁻, so a black pixel can carry relevance."""
    contributions = layer(above_lowest, layer.weight.relu()) + layer(below_highest, layer.weight.clamp_max(0))
    return _in_proportion(layer(image, layer.weight) + layer.bias, contributions)


def _through_layer(layer: Layer, inputs: Tensor, rule: str) -> Tensor:
    result = layer(inputs, layer.weight) + layer.bias
    if rule == "epsilon" or (rule == "composite" and not layer.is_convolution):
        return _in_proportion(result, result)
    if inputs.min() >= 0:
        positive = layer(inputs, layer.weight.relu())
    else:
        positive = layer(inputs.relu(), layer.weight.relu()) + layer(inputs.clamp_max(0), layer.weight.clamp_max(0))
    positive = positive + layer.bias.relu()
    if rule == "alpha-beta":
        return _in_proportion(result, positive)
    # γ favours the contributions that have the result's own sign. Before a skip connection that can be negative.
    return _in_proportion(result, result + GAMMA * torch.where(result > 0, positive, result - positive))
