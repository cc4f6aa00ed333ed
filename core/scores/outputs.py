"""What one pass through a backbone gives to the one-pass scores."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..backbones.backbone import Backbone, HasBackbone
from ..model import Model
from ..runtime.devices import in_chunks
from ..runtime.errors import DoubtscopeError

BYTES_PER_VALUE = 64  # Working memory for each value of an image.


class Outputs(NamedTuple):
    logits: Tensor  # [N,K], in float64 on the CPU
    features: Tensor | None  # [N,D] on the CPU, or None without a last linear layer


@torch.inference_mode(False)  # A backbone keeps the layer that it finds, and a fit may need gradients through it.
@torch.no_grad()
def last_layer_of(network: Backbone) -> Tensor | None:
    try:
        return network.last_layer
    except DoubtscopeError:
        return None


@torch.no_grad()
def outputs_of(network: Backbone, images: Tensor) -> Outputs:
    """Run the network once. The last layer's own logits are taken, as a module may go on to normalise them."""
    layer = last_layer_of(network)
    run = network.logits if layer is None else network.features
    image_bytes = BYTES_PER_VALUE * images[0].numel()
    values = torch.cat(in_chunks(lambda part: run(images[part]).cpu(), len(images), image_bytes, network.budget))
    if layer is None:
        return Outputs(values.double(), None)
    return Outputs(values.double() @ layer.cpu().double().T, values[:, :-1].contiguous())


def why_not_one_network(model: Model) -> str | None:
    return model.backbone().why_not_alone if isinstance(model, HasBackbone) else f"{model.name} is not one network."


def why_no_features(model: Any) -> str | None:
    if (reason := why_not_one_network(model)) or last_layer_of(model.backbone()) is not None:
        return reason
    return f"{model.name} has no last linear layer, whose features a distance compares. Choose energy."
