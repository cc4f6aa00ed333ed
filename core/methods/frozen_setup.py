"""Fitting frozen networks and training data to each other: their sizes, their framing and their classes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ..backbones.frozen import HasTrunks
from ..backbones.hub.files import download_pretrained, is_hub_name
from ..backbones.hub.pretrained import open_pretrained
from ..backbones.lenet.model import HasPosterior
from ..backbones.module.wrapping import Size, parse_size
from ..backbones.origins import hub_trunk, lenet_trunk, module_trunk
from ..backbones.trunk import Trunk, Trunks
from ..data.catalogue import CATALOGUE, sample_of
from ..data.datasets import load_dataset
from ..data.labels import match_labels
from ..data.own import OwnSet
from ..data.pixels import Shape
from ..model import Adaptable, Card, is_model
from ..runtime.errors import DoubtscopeError
from ..training.recipe import TRAINING_DATA
from ..training.splits import prepared_for_training, surveyed_for_training
from ..training.task import OnProgress
from .building import names_code, users_network
from .model_files import load_model

HUB_SIDE = 112  # A backbone from the hub takes images of this size, unless the user gives another.

Sides = tuple[int, ...]
ShapeAt = Callable[[Sides | None], Shape]  # The pictures' shape at a size, or at their own.


class Opened(NamedTuple):
    trunk: Trunk
    card: Card  # What the network's source says of its input, its classes and its training.


class Setup(NamedTuple):
    trunks: Trunks
    data: str | OwnSet  # A named set, or the user's images as the model will get them.
    card: Card  # The new model's classes and input.
    sources: list[Card]  # The cards of the start and of the backbone, in that order, as far as they are given.
    notes: list[str]


def resolved(source: Any, device: str, on_progress: OnProgress) -> Any:
    """A model for whatever names a network, except that a name on the hub stays a name once it is downloaded."""
    if source is None or is_model(source):
        return source
    if is_hub_name(source):
        download_pretrained(source, None, lambda share: on_progress(f"Downloading {source}", round(100 * share), 100))
        return source
    is_file = isinstance(source, str | Path) and not names_code(source)
    return load_model(source, device) if is_file else users_network(source, device)


def set_up(
    data: Any, backbone: Any, start: Any, size: Size | None, layer: str | None, device: str, on_progress: OnProgress
) -> Setup:
    """`backbone` and `start` are what `resolved` gives, and one of them may be None."""
    sides, notes = parse_size(size), list[str]()
    if is_named := isinstance(data, str) and data in TRAINING_DATA:
        own_shape: Any = tuple(load_dataset(sample_of(data)).images.shape[1:])
        shape_at: ShapeAt = lambda sides: (own_shape[0], *(sides or own_shape)[-2:])  # type: ignore[assignment,return-value]  # noqa: E731
    else:
        surveyed, match = surveyed_for_training(data)
        shape_at = surveyed.shape
    # A size is for the network that lacks one, and otherwise for the one that gives the features.
    sizes_start = backbone is None or (isinstance(start, Adaptable) and not start.stated_size())
    opening = partial(_opened, shape_at=shape_at, device=device)
    first = start and opening(start, sides if sizes_start else None, None if backbone else layer, is_start=True)
    second = backbone and opening(backbone, None if sizes_start else sides, layer, is_start=False)
    trunks = Trunks((second or first).trunk, first.trunk if first else None)
    if first and not second:
        _ = first.trunk.last_layer  # A start that has none is refused now, before any image is read.
    source = (first or second).card
    if is_named:
        classes = CATALOGUE[data].classes
        if first and (source.classes != classes if source.has_names else len(source.classes) != len(classes)):
            raise DoubtscopeError(f"The start, {first.trunk.origin.name}, has other classes than {data}.")
        card = Card(classes, own_shape)
    else:
        card = Card(match.classes, source.input_shape, framing=source.framing)
        if first:
            listing, known = surveyed.listing, (source.classes, source.has_names)
            match = match_labels(listing.labels or (), *known, listing.stated, listing.in_folders, source.other_names)
            card = replace(card, classes=match.classes, other_names=source.other_names)
            notes.append(f"The labels were matched to the start's classes {match.how}.")
        elif _are_small(set(surveyed.shapes.values()), trunks.backbone.origin.shape):
            card = Card(match.classes, shape_at(None))
        data = prepared_for_training(surveyed, match, card.input_shape, card.framing, on_progress)
    card = replace(card, runs_users_code=trunks.runs_users_code)
    return Setup(trunks, data, card, [each.card for each in (first, second) if each], notes)


def _are_small(shapes: set[Shape], taken: Shape) -> bool:
    """Whether all pictures have one size, which is below the network's. Shifts then act on their real pixels."""
    (height, width), *others = {shape[1:] for shape in shapes}
    return not others and height <= taken[1] and width <= taken[2]


def _opened(
    source: Any, sides: Sides | None, layer: str | None, *, is_start: bool, shape_at: ShapeAt, device: str
) -> Opened:
    is_users = isinstance(source, Adaptable) and not getattr(source, "weights", None)
    name = source if isinstance(source, str) else source.name
    if layer and not is_users:
        raise DoubtscopeError(f"--layer names a layer in a network of your own, and {name} is none.")
    if is_users:
        sides = sides or source.stated_size()
        network = replace(source, size=sides) if sides and len(sides) == 3 else source.told(shape=shape_at(sides))
        return Opened(module_trunk(network, layer), network.card)
    if isinstance(source, str | Adaptable):
        if is_start and sides:
            raise DoubtscopeError(f"A start keeps its own size, so {name} takes no --size. Give it as --backbone.")
        pretrained = open_pretrained(name, device)
        own = pretrained.input_shape if isinstance(source, str) else source.stated_size()
        trunk = hub_trunk(pretrained, (own or ()) if is_start else sides or (HUB_SIDE, HUB_SIDE))
        if is_start:
            _ = trunk.last_layer  # A network without classes is refused.
        names: Any = {"has_names": pretrained.has_names, "other_names": pretrained.other_names}
        return Opened(trunk, Card(pretrained.classes, trunk.origin.shape, framing=pretrained.framing, **names))
    if sides:
        raise DoubtscopeError(f"{name} has a size of its own, so it takes no --size.")
    if isinstance(source, HasPosterior):
        return Opened(lenet_trunk(name, source), source.card)  # type: ignore[attr-defined]
    if isinstance(source, HasTrunks):
        card, trunks = source.card, source.trunks  # type: ignore[attr-defined]
        if not is_start:
            trunk = trunks.backbone.with_last_layer(None)
            return Opened(trunk, replace(card, input_shape=trunk.origin.shape))
        return Opened(trunks.by_role.get("start") or trunks.backbone.with_last_layer(source.fitted.last_layer), card)
    raise DoubtscopeError(f"{name} is not one network, so it can be neither a backbone nor a start.")
