"""Opening whatever a user gives as a backbone or as a start."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ..backbones.frozen import HasTrunks
from ..backbones.hub.files import download_pretrained, is_hub_name
from ..backbones.hub.pretrained import open_pretrained
from ..backbones.lenet.model import HasPosterior
from ..backbones.origins import hub_trunk, lenet_trunk, module_trunk
from ..backbones.trunk import Trunk
from ..data.pixels import Shape
from ..model import Adaptable, Card, is_model
from ..runtime.devices import pick_device
from ..runtime.errors import DoubtscopeError
from ..training.task import OnProgress
from .building import names_code, users_network
from .model_files import load_model

Sides = tuple[int, ...]
ShapeAt = Callable[[Sides | None], Shape]  # The pictures' shape at a size, or at their own.


class Opened(NamedTuple):
    trunk: Trunk
    card: Card  # What the network's source says of its input, its classes and its training.


def is_from_hub(source: Any) -> bool:
    """Whether what `resolved` gives is a network from the hub. Of wrapped networks, only those know their `weights`."""
    return isinstance(source, str) or (isinstance(source, Adaptable) and bool(getattr(source, "weights", None)))


def resolved(source: Any, device: str, on_progress: OnProgress) -> Any:
    """A model for whatever names a network, except that a name on the hub stays a name once it is downloaded."""
    if source is None or (is_model(source) and not isinstance(source, Adaptable)):
        return source
    if is_hub_name(source):
        download_pretrained(source, None, lambda share: on_progress(f"Downloading {source}", round(100 * share), 100))
        return source
    is_file = isinstance(source, str | Path) and not names_code(source)
    return load_model(source, device) if is_file else users_network(source, device)


def opened(
    source: Any, sides: Sides | None, layer: str | None, is_start: bool, shape_at: ShapeAt, device: str
) -> Opened:
    """The trunk of what `resolved` gives. `sides` and `layer` are what the user has asked of this network."""
    name = source if isinstance(source, str) else source.name
    if isinstance(source, Adaptable) and not is_from_hub(source):
        trunk, card = _of_users(source, sides or source.stated_size(), layer, shape_at)
    elif layer:
        raise DoubtscopeError(f"--layer names a layer in a network of your own, and {name} is none.")
    elif sides and (is_start or not is_from_hub(source)):
        raise DoubtscopeError(f"{name} keeps its own size {'as a start' if is_start else 'here'}. Leave out --size.")
    elif is_from_hub(source):
        own = None if isinstance(source, str) else source.stated_size()
        trunk, card = _of_hub(name, own if is_start else sides, is_start, device)
    else:
        trunk, card = _of_trained(source, is_start)
    target = pick_device(device)
    return Opened(trunk if trunk.device == target else trunk.on(target), card)


def _of_users(network: Any, sides: Sides | None, layer: str | None, shape_at: ShapeAt) -> Opened:
    network = replace(network, size=sides) if sides and len(sides) == 3 else network.told(shape=shape_at(sides))
    return Opened(module_trunk(network, layer), network.card)


def _of_hub(name: str, sides: Sides | None, is_start: bool, device: str) -> Opened:
    network = open_pretrained(name, device)
    if is_start and not network.classes:
        raise DoubtscopeError(f"{name} has no classes, so it can be a backbone but not a start.")
    trunk = hub_trunk(network, sides or network.input_shape)
    card = Card(network.classes, trunk.origin.shape, has_names=network.has_names, framing=network.framing)
    return Opened(trunk, replace(card, other_names=network.other_names))


def _of_trained(model: Any, is_start: bool) -> Opened:
    """A model that Doubtscope has trained. As a start, it lends the network that its predictions come from."""
    name, card = model.name, model.card
    if isinstance(model, HasPosterior):
        return Opened(lenet_trunk(name, model), card)
    if not isinstance(model, HasTrunks):
        raise DoubtscopeError(f"{name} is not one network, so it can be neither a backbone nor a start.")
    if is_start:
        own = model.trunks.backbone.with_last_layer(model.fitted.last_layer)
        return Opened(model.trunks.by_role.get("start", own), card)
    trunk = model.trunks.backbone.with_last_layer(None)
    reads_digits = card.reads_digits and trunk.origin.shape == card.input_shape  # Ink is laid out at MNIST's size.
    return Opened(trunk, replace(card, input_shape=trunk.origin.shape, reads_digits=reads_digits))
