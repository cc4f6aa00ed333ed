"""A user's first module as a backbone."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from ...data.labels import some
from ...runtime.devices import full_precision
from ...runtime.errors import DoubtscopeError
from .draws import Draw, Forward, Perturbation, Sampling
from .dropout import alike
from .probing import probe_images

if TYPE_CHECKING:
    from .network import Network

AS_IT_IS = Draw(0, 1, 0, None)


class _LastLinear(TorchFunctionMode):
    """Notes the inputs, the weights and the bias of the last linear layer that runs, or of the one that is `named`."""

    def __init__(self, named: nn.Module | None) -> None:
        super().__init__()
        self.named, self.noted = named, tuple[Any, ...]()

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        if function in (F.linear, torch.ops.aten.linear.default):
            noted = (*arguments, *(options or {}).values(), None)[:3]
            self.noted = noted if self.named is None or noted[1] is self.named.weight else self.noted
        return function(*arguments, **options or {})


@dataclass(frozen=True, eq=False)
class _Inputs(Sampling):
    """Gives what the last linear layer takes, in place of the logits."""

    named: nn.Module | None

    def forward(self, draw: Draw) -> Forward:
        def run(images: Tensor) -> Tensor:
            with _LastLinear(self.named) as layer:
                self.modules[0](images)
            return F.pad(layer.noted[0].flatten(1), (0, 1), value=1)

        return run


class ModuleBackbone:
    """Its features are what its last linear layer takes, or the `layer` of that name.

    A module whose output comes from no linear layer is taken for a feature extractor, and its output is the features.
    """

    def __init__(self, network: "Network", layer: str | None = None) -> None:
        self.network, self.layer, self.budget, behaviour = network, layer, network.budget, network.behaviour
        samples = behaviour.draws.method == Sampling.method
        self.why_not_alone = f"{network.name} samples by itself, so it is not one network." if samples else None
        refusal = f"{network.name}'s quantised weights cannot take noise. Choose input-perturbation."
        self.why_no_weight_noise = refusal if behaviour.is_quantised else None
        self.named = None if layer is None else _linear_named(network, layer)

    @property
    def last_layer(self) -> Tensor:
        if self.why_not_alone:
            raise DoubtscopeError(self.why_not_alone)
        if self.own_layer is None:
            source = f"its layer {self.layer!r}" if self.layer else "a linear layer that can be replaced"
            raise DoubtscopeError(f"{self.network.name}'s logits do not come from {source}.")
        return self.own_layer

    @cached_property
    def own_layer(self) -> Tensor | None:
        """The last linear layer, or None unless it gives the module's logits. No caller's modes may change that."""
        with torch.inference_mode(False), torch.autocast("cpu", enabled=False), full_precision(self.network.device):
            return self._found_layer()

    @property
    def is_extractor(self) -> bool:
        return self.own_layer is None and not self.layer

    def _found_layer(self) -> Tensor | None:
        probes = probe_images(self.network.input_shape)
        with _LastLinear(self.named) as layer:
            self.network.modules[0](self.network.prepared(probes))
        if not layer.noted:
            if self.layer:
                raise DoubtscopeError(f"{self.network.name} does not run its layer {self.layer!r} as a linear layer.")
            return None
        inputs, weight, bias = layer.noted
        matrix = torch.cat([weight, (weight.new_zeros(len(weight)) if bias is None else bias)[:, None]], dim=1)
        logits = self.logits(probes).log_softmax(1)
        if inputs.numel() != len(probes) * weight.shape[1] or len(matrix) != logits.shape[1]:
            return None
        return matrix if alike(logits, (self._inputs(probes) @ matrix.T).log_softmax(1)) else None

    def features(self, images: Tensor) -> Tensor:
        return F.pad(self.logits(images), (0, 1), value=1) if self.is_extractor else self._inputs(images)

    def _inputs(self, images: Tensor) -> Tensor:
        return self.network.run(images, AS_IT_IS, _Inputs(self.network.modules, self.named))

    def logits(self, images: Tensor) -> Tensor:
        return self.network.run(images, AS_IT_IS, Sampling(self.network.modules))

    def perturbed_logits(self, images: Tensor, copies: int, seed: int) -> Tensor:
        return self._perturbed.logits(images, copies, seed)

    @cached_property
    def _perturbed(self) -> "Network":
        return replace(self.network, modules=self.network.modules[:1], method=Perturbation.method)

    def why_no_gradients(self) -> str | None:
        return self.network.why_no_gradients()

    def on(self, device: torch.device) -> "ModuleBackbone":
        return ModuleBackbone(self.network.on(device), self.layer)


def _linear_named(network: "Network", name: str) -> nn.Module:
    layers = {key: each for key, each in network.modules[0].named_modules() if isinstance(each, nn.Linear)}
    if name not in layers:
        others = f"From the last one back, it has {some([*reversed(layers)])}." if layers else "It has none."
        raise DoubtscopeError(f"{network.name} has no linear layer named {name!r}. {others}")
    return layers[name]
