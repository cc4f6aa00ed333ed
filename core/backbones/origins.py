"""Making a trunk of each kind of network, and finding the same network again when a model file names it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from ..data.pixels import SIDE, Shape
from ..model import Card
from ..runtime.devices import full_precision
from ..runtime.errors import DoubtscopeError
from .fingerprints import digest_of, sketch
from .hub.backbone import PretrainedBackbone
from .hub.pretrained import Pretrained, open_pretrained
from .lenet.model import BayesianLeNet, HasPosterior
from .lenet.posterior import Members
from .lenet.stacked import Architecture
from .module.backbone import ModuleBackbone
from .module.modules import is_frozen, weights_of
from .module.network import Network
from .module.probing import probe_images
from .trunk import HUB, LENET, MODULE, Origin, Trunk

HOW_TO_GIVE = "Give it with --backbone file.py:function, or with load_model's backbone=."
ROUNDING = 1e-3  # How far the probes' features may differ between machines, as a share of their size.


def hub_trunk(pretrained: Pretrained, sides: Sequence[int]) -> Trunk:
    shape = pretrained.input_shape[0], sides[-2], sides[-1]
    origin = Origin(HUB, pretrained.name, pretrained.weights, shape, pretrained.revision)
    return Trunk(origin, PretrainedBackbone(pretrained), pretrained.device, digest_of((), repr(origin)), {})


def lenet_trunk(name: str, model: HasPosterior) -> Trunk:
    """The mean network of a LeNet, or its first member."""
    if reason := model.posterior.why_not_alone:
        raise DoubtscopeError(reason)
    return _of_lenet_weights(name, model.posterior.mean, model.pixel_mean, model.pixel_std)


def _of_lenet_weights(name: str, network: Tensor, pixel_mean: Tensor, pixel_std: Tensor) -> Trunk:
    tensors = {"network": network, "pixel_mean": pixel_mean, "pixel_std": pixel_std}
    origin = Origin(LENET, name, lenet_hash(tensors), (len(pixel_mean), SIDE, SIDE))
    one, two = (sum(Architecture(len(pixel_mean), classes).sizes) for classes in (1, 2))
    posterior = Members(Architecture(len(pixel_mean), 1 + (len(network) - one) // (two - one)), network[None])
    model = BayesianLeNet(name, Card((), origin.shape), posterior, pixel_mean, pixel_std)
    return Trunk(origin, model.backbone(), network.device, origin.weights, tensors)


def lenet_hash(tensors: dict[str, Tensor]) -> str:
    return digest_of(tensors[name] for name in ("network", "pixel_mean", "pixel_std"))


@torch.no_grad()
def module_trunk(network: Network, layer: str | None = None) -> Trunk:
    """A user's network, which must know its size."""
    if len(network.modules) > 1:
        raise DoubtscopeError(f"{network.name} is a list of modules. A backbone or a start is one network.")
    backbone, module = ModuleBackbone(network, layer), network.modules[0]
    if reason := backbone.why_not_alone:
        raise DoubtscopeError(reason)
    with full_precision(network.device):
        probes = sketch(backbone.features(probe_images(network.input_shape))[None]).flatten().tolist()
    origin = Origin(MODULE, type(module).__name__, weights_hash(module), network.input_shape, "", layer, probes)
    return Trunk(origin, backbone, network.device, digest_of((), f"{network.fingerprint} {layer}"), {})


def weights_hash(module: nn.Module) -> str:
    """A hash of a module's weights and of its batch norms' statistics, whatever their names and their order."""
    statistics = (each for name, each in module.named_buffers() if name.endswith(("running_mean", "running_var")))
    constants = weights_of(module).values() if is_frozen(module) else ()
    getters: list[Any] = [getattr(each, "weight", None) for each in module.modules()]
    quantised = (each().dequantize() for each in getters if callable(each))  # Such a layer unpacks its weights.
    tensors = (*module.parameters(), *constants, *statistics, *quantised)
    return digest_of((), " ".join(sorted(digest_of([each.to_dense()]) for each in tensors)))


def reopened(
    title: str, origin: Origin, tensors: dict[str, Tensor], offered: Sequence[Network], device: torch.device
) -> Trunk:
    """The trunk that the model file `title` names, with the `tensors` that it holds of it.

    A user's module must be one of those `offered`.
    """
    if origin.kind == MODULE:
        trunk = _among(title, origin, offered, device)
    elif origin.kind == HUB:
        trunk = hub_trunk(open_pretrained(origin.name, device, origin.revision), origin.shape)
    else:
        trunk = _of_lenet_weights(origin.name, tensors["network"], tensors["pixel_mean"], tensors["pixel_std"])
    if trunk.origin.weights != origin.weights:
        raise DoubtscopeError(f"{title} was fitted on other weights than {origin.name} has here.")
    return replace(trunk, origin=origin, tensors=tensors)


def _among(title: str, origin: Origin, offered: Sequence[Network], device: torch.device) -> Trunk:
    if not offered:
        raise DoubtscopeError(f"{title} needs {origin.description}. {HOW_TO_GIVE}")
    same = [each for each in offered if weights_hash(each.modules[0]) == origin.weights]
    if not same:
        raise DoubtscopeError(f"{title} needs {origin.description}, and the backbone that you gave has other weights.")
    for network in same:
        trunk = module_trunk(_sized(network, origin.shape, device), origin.layer)
        stored, found = torch.tensor(origin.probes), torch.tensor(trunk.origin.probes)
        if (stored - found).norm() <= ROUNDING * stored.norm():
            return trunk
    raise DoubtscopeError(
        f"The backbone that you gave has the weights that {title} needs, but gives other features. "
        "Give it the preprocessing and the code that it had in training."
    )


def _sized(network: Network, shape: Shape, device: torch.device) -> Network:
    return replace(network if network.device == device else network.on(device), size=shape)
