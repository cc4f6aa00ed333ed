"""Fitting frozen networks and training data to each other: their sizes, their framing and their classes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ..backbones.module.wrapping import Size, parse_size
from ..backbones.trunk import Trunks
from ..data.catalogue import full_of, sample_of
from ..data.datasets import Dataset, load_dataset
from ..data.labels import match_labels
from ..data.own import OwnSet
from ..data.pixels import Shape
from ..model import Adaptable, Card
from ..runtime.errors import DoubtscopeError
from ..training.hold_out import check_no_output, check_not_trained, without_classes
from ..training.recipe import TRAINING_DATA
from ..training.splits import prepared_for_training, surveyed_for_training
from ..training.task import OnProgress
from .module_sizes import with_size
from .networks import ShapeAt, Sides, is_from_hub, opened

# A backbone from the hub takes images of these sides, unless the user gives a size. Enlarged pictures need more.
HUB_SIDE, ENLARGED_SIDE = 112, 140
TINY = 3, HUB_SIDE - 1, HUB_SIDE - 1  # Pictures within this shape have to be enlarged.


class Setup(NamedTuple):
    trunks: Trunks
    data: str | OwnSet  # A named set, or the user's images as the model will get them.
    card: Card  # The new model's classes and input.
    sources: list[Card]  # The cards of the start and of the backbone, in that order, as far as they are given.
    notes: list[str]


def set_up(
    data: Any,
    backbone: Any,
    start: Any,
    size: Size | None,
    layer: str | None,
    device: str,
    on_progress: OnProgress,
    held_out: Sequence[str] = (),
) -> Setup:
    """`backbone` and `start` are what `resolved` gives, and one of them may be None."""
    sides = parse_size(size)
    asked = backbone, start, sides, layer, device
    if isinstance(data, str) and data in TRAINING_DATA:
        return _of_ready(data, without_classes(load_dataset(sample_of(data)), held_out), asked, held_out)
    if isinstance(data, OwnSet) and data.hashes:  # It has been prepared for training already.
        return _of_ready(data, data, asked, held_out)
    surveyed, match = surveyed_for_training(data)
    shapes = set(surveyed.shapes.values())
    start, of_start = (start, []) if sides else with_size(start, surveyed, is_start=True)
    backbone, of_backbone = (backbone, []) if sides else with_size(backbone, surveyed, is_start=False)
    trunks, sources, notes = _open(surveyed.shape, shapes, backbone, start, sides, layer, device)
    _check_held_out(trunks, sources, held_out, match.classes)
    notes = [*of_start, *of_backbone, *notes]
    source, listing = sources[0], surveyed.listing
    card = Card(match.classes, source.input_shape, runs_users_code=trunks.runs_users_code, framing=source.framing)
    card = replace(card, reads_digits=source.reads_digits)
    if trunks.start:
        known = source.classes, source.has_names
        match = match_labels(listing.labels or (), *known, listing.stated, listing.in_folders, source.other_names)
        card = replace(card, classes=match.classes, other_names=source.other_names)
        notes.append(f"The labels were matched to the start's classes {match.how}.")
    elif _are_small(shapes, source.input_shape) and not card.reads_digits:
        card = replace(card, input_shape=surveyed.shape(None), framing=None)
    data = prepared_for_training(surveyed, match, card.input_shape, card.framing, on_progress, card.reads_digits)
    return Setup(trunks, data, card, sources, notes)


def _of_ready(data: str | OwnSet, example: Dataset, asked: tuple[Any, ...], held_out: Sequence[str]) -> Setup:
    """Images like those of `example` keep their shape and their classes, and the networks resize them inside."""
    _, channels, height, width = example.take([0]).images.shape

    def shape_at(sides: Sides | None) -> Shape:
        return (channels, sides[-2], sides[-1]) if sides else (channels, height, width)

    trunks, sources, notes = _open(shape_at, {shape_at(None)}, *asked)
    _check_held_out(trunks, sources, held_out, example.classes)
    theirs, classes = sources[0].classes, example.classes
    if trunks.start and (theirs != classes if sources[0].has_names else len(theirs) != len(classes)):
        raise DoubtscopeError(f"The start, {trunks.start.origin.description}, has other classes than {example.title}.")
    reads_digits = isinstance(data, str) and full_of(data) == "mnist"
    card = Card(classes, shape_at(None), runs_users_code=trunks.runs_users_code, reads_digits=reads_digits)
    return Setup(trunks, data, card, sources, notes)


def _check_held_out(trunks: Trunks, sources: list[Card], held_out: Sequence[str], others: Sequence[str]) -> None:
    """A class that the start answers with, or that Doubtscope taught to either network, would not be foreign."""
    if trunks.start:
        check_no_output("The start", sources[0], held_out, others)
    for role, card in zip(("The start", "The backbone")[not trunks.start :], sources, strict=False):
        check_not_trained(role, card.lineage, held_out, card.classes)


def _open(
    shape_at: ShapeAt,
    shapes: set[Shape],
    backbone: Any,
    start: Any,
    sides: Sides | None,
    layer: str | None,
    device: str,
) -> tuple[Trunks, list[Card], list[str]]:
    """A size is for a start that lacks one. Otherwise it is for the network that gives the features, as a layer is."""
    sizes_start = backbone is None or (isinstance(start, Adaptable) and not start.stated_size())
    given = {}
    if start:
        its_sides, its_layer = sides if sizes_start else None, None if backbone else layer
        given["start"] = opened(start, its_sides, its_layer, True, shape_at, device)
        shapes = shapes if _are_small(shapes, TINY) else {given["start"].card.input_shape}  # The backbone gets those.
    if backbone:
        sides = None if sizes_start else sides
        if not sides and is_from_hub(backbone):
            sides = (ENLARGED_SIDE if _are_small(shapes, TINY) else HUB_SIDE,) * 2
        given["backbone"] = opened(backbone, sides, layer, False, shape_at, device)
    found = {role: each.trunk for role, each in given.items()}
    trunks = Trunks(found.get("backbone") or found["start"], found.get("start"))
    if not backbone:
        _ = trunks.backbone.last_layer  # A start that has none is refused now, before any image is read.
    notes = [
        "The {} is {}, which gets images of {}x{}.".format(role, trunk.origin.description, *trunk.origin.shape[1:])
        for role, trunk in found.items()
    ]
    if getattr(trunks.backbone.network, "is_extractor", False):
        notes.append("Its output comes from no linear layer, so that output is the features. --layer chooses others.")
    return trunks, [each.card for each in given.values()], notes


def _are_small(shapes: set[Shape], taken: Shape) -> bool:
    """Whether all pictures have one size, which is within the network's. Shifts then act on their real pixels."""
    (height, width), *others = {shape[1:] for shape in shapes}
    return not others and height <= taken[1] and width <= taken[2]
