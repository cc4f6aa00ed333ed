"""A user's first module as a backbone, and the model that a head on its features makes."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from ...model import Card, draws_given
from ...runtime.errors import DoubtscopeError
from ...runtime.seeds import stream
from ..backbone import Head
from ..fingerprints import digest_of, stored_part
from ..predicting import Predicting, own_normals
from .draws import Draw, Forward, Perturbation, Sampling
from .dropout import alike
from .probing import probe_images

if TYPE_CHECKING:
    from .network import Network

AS_IT_IS = Draw(0, 1, 0, None)


class _LastLinear(TorchFunctionMode):
    """Notes the inputs, the weights and the bias of the last linear layer that runs."""

    noted: tuple[Any, ...] = ()

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        if function in (F.linear, torch.ops.aten.linear.default):
            self.noted = (*arguments, *(options or {}).values(), None)[:3]
        return function(*arguments, **options or {})


class _Features(Sampling):
    """Gives what the last linear layer takes, in place of the logits."""

    def forward(self, draw: Draw) -> Forward:
        def run(images: Tensor) -> Tensor:
            with _LastLinear() as layer:
                self.modules[0](images)
            return F.pad(layer.noted[0].flatten(1), (0, 1), value=1)

        return run


class ModuleBackbone:
    def __init__(self, network: "Network") -> None:
        self.network, self.budget, behaviour = network, network.budget, network.behaviour
        samples = behaviour.draws.method == Sampling.method
        self.why_not_alone = f"{network.name} samples by itself, so it is not one network." if samples else None
        refusal = f"{network.name}'s quantised weights cannot take noise. Choose input-perturbation."
        self.why_no_weight_noise = refusal if behaviour.is_quantised else None

    @cached_property
    def last_layer(self) -> Tensor:
        """Find the last linear layer by running the module, and check that it gives the module's own logits."""
        if self.why_not_alone:
            raise DoubtscopeError(self.why_not_alone)
        probes = probe_images(self.network.input_shape)
        with _LastLinear() as layer:
            self.network.modules[0](self.network.prepared(probes))
        if layer.noted:
            _, weight, bias = layer.noted
            matrix = torch.cat([weight, (weight.new_zeros(len(weight)) if bias is None else bias)[:, None]], dim=1)
            features, logits = self.features(probes), self.logits(probes).log_softmax(1)
            fits = matrix.shape == (logits.shape[1], features.shape[1])
            if fits and alike(logits, (features @ matrix.T).log_softmax(1)):
                return matrix
        raise DoubtscopeError(f"{self.network.name}'s logits do not come from a linear layer that can be replaced.")

    def features(self, images: Tensor) -> Tensor:
        return self.network.run(images, AS_IT_IS, _Features(self.network.modules))

    def logits(self, images: Tensor) -> Tensor:
        return self.network.run(images, AS_IT_IS, Sampling(self.network.modules))

    def perturbed_logits(self, images: Tensor, copies: int, seed: int) -> Tensor:
        return self._perturbed.logits(images, copies, seed)

    @cached_property
    def _perturbed(self) -> "Network":
        return replace(self.network, modules=self.network.modules[:1], method=Perturbation.method)

    def with_head(self, head: Head, card: Card) -> "ModuleWithHead":
        return ModuleWithHead(self.network.name, replace(card, runs_users_code=True), self, head)


@dataclass(frozen=True, eq=False)
class ModuleWithHead(Predicting):
    """A user's module with a head in place of its last layer. All its draws share one pass through the module."""

    name: str
    card: Card = field(repr=False)
    trunk: ModuleBackbone = field(repr=False)
    head: Head = field(repr=False)

    @property
    def device(self) -> torch.device:
        return self.trunk.network.device

    @cached_property
    def fingerprint(self) -> str:
        return digest_of(self.head.tensors().values(), stored_part(self.trunk.network.fingerprint))

    @property
    def members(self) -> int | None:
        return self.head.members

    def on(self, device: torch.device) -> "ModuleWithHead":
        head = type(self.head)(**{name: each.to(device) for name, each in self.head.tensors().items()})
        return replace(self, trunk=self.trunk.network.on(device).backbone(), head=head)

    def why_no_gradients(self) -> str | None:
        return self.trunk.network.why_no_gradients()

    def logits(self, images: Tensor, draws: int = 15, seed: int = 0) -> Tensor:
        return self.drawn_logits(images, draws_given(self, draws), seed, None)

    def drawn_logits(self, images: Tensor, draws: int, seed: int, start: int | None) -> Tensor:
        features = self.trunk.features(images)
        if start is None:
            return features @ self.head.draw(draws, stream(seed, "fixed draws")).mT
        positions, size = range(start, start + len(images)), self.members or len(self.classes)
        return self.head.independent_logits(features, own_normals(positions, draws, size, seed, self.device))
