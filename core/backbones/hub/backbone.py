"""A network from the hub as what a trunk holds."""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from ...runtime.devices import default_budget
from ...runtime.errors import DoubtscopeError
from ..module.modules import for_evaluation
from ..module.network import MIN_BUDGET
from .pretrained import Pretrained


@dataclass(frozen=True, eq=False)
class PretrainedBackbone:
    pretrained: Pretrained

    @property
    def budget(self) -> int:
        return max(default_budget(self.pretrained.device), MIN_BUDGET)

    @property
    def last_layer(self) -> Tensor:
        if self.pretrained.last_layer is None:
            raise DoubtscopeError(f"{self.pretrained.name} gives features but no logits.")
        return self.pretrained.last_layer

    def features(self, images: Tensor) -> Tensor:
        return F.pad(self.pretrained.features(images).float(), (0, 1), value=1)

    def logits(self, images: Tensor) -> Tensor:
        return self.features(images) @ self.last_layer.T

    def why_no_gradients(self) -> None:
        return None

    def on(self, device: torch.device) -> "PretrainedBackbone":
        """It is copied and not opened again, as a worker may have no way to the hub."""
        moved = {name: for_evaluation(getattr(self.pretrained, name), device) for name in ("module", "normalise")}
        return PretrainedBackbone(replace(self.pretrained, device=device, **moved))  # type: ignore[arg-type]
