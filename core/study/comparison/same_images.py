"""One set of images for all the models of a comparison.

The data is read once, at one size, and without any image that one of the models saw in training. Each model then gets
those images with the labels in the order of its own classes.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch

from ...analysis.matching import reads_digits
from ...data.catalogue import OWN
from ...data.containers.listings import list_images
from ...data.labels import Match
from ...data.own import UNLABELLED, OwnSet, Surveyed
from ...data.pixels import Shape
from ...model import Model, lineage_of
from ...training.hold_out import HoldOut, names_of, parted
from ..held_out import with_notes
from ..setup import Setup, adapted, data_for, foreign_survey, hashes_to_avoid, size_of, unseen, with_foreign
from .failures import Failures


class Sources(NamedTuple):
    data: Any
    foreign: Sequence[Any]
    near: Sequence[Any]
    hold_out: HoldOut
    images: int  # The most that are taken of each set.
    seed: int
    in_memory: bool


def set_up_all(
    methods: Mapping[str, Sequence[Model]], sources: Sources, failures: Failures, on_image: Callable[[int], object]
) -> tuple[dict[str, list[Setup]], list[str]]:
    """A set-up for each model that fits the data, and notes on what it cost to give all of them the same images."""
    every = [model for each in methods.values() for model in each]
    data, sizes = data_for(every[0], sources.data), {size and size[-2:] for size in map(size_of, every)}
    listing = list_images(data, in_memory=sources.in_memory, size=sizes.pop() if len(sizes) == 1 else None)
    recorded = [name for model in every for name in lineage_of(model).held_out]
    parts = parted(unseen(every, data, listing), names_of(sources.hold_out), recorded)
    surveyed, fitting = Surveyed.of(with_notes(parts)), {}
    for name, models in methods.items():
        with failures.of(name):
            fitting[name] = [adapted(model, parts, surveyed) for model in models]
    if not fitting:
        return {}, []
    every = [model for each in fitting.values() for model, _, _ in each]
    first, _, surveyed = next(iter(fitting.values()))[0]
    shape, framings = _shape(every, surveyed), [model.card.framing for model in every]
    is_framed_alike = framings.count(framings[0]) == len(framings)
    options: dict[str, Any] = {
        "find_ink": any(map(reads_digits, every)) or None,
        "framing": framings[0] if is_framed_alike else None,
        "seen": _seen(every, (data, *sources.foreign, *sources.near)),
        "on_image": on_image,
        "in_memory": sources.in_memory,
    }
    unmatched = dict.fromkeys(surveyed.listing.labels or (), 0)
    own = surveyed.prepare(OWN, shape, sources.images, sources.seed, indices=unmatched, **options)

    def prepared(name: str, source: Any) -> OwnSet:
        return foreign_survey(source, shape, sources.in_memory).prepare(name, shape, len(own), sources.seed, **options)

    common = Setup(first, own, [], stated=dict(surveyed.listing.stated))
    common = with_foreign(common, data, sources.foreign, sources.near, parts, prepared)
    setups = {
        name: [replace(common, model=model, data=_labelled(own, model, match), match=match) for model, match, _ in each]
        for name, each in fitting.items()
    }
    notes = [f"{each.title}: {note}" for each in common.sets.values() for note in _left_out(each)]
    if others := [name for name, each in setups.items() if any(x.model.input_shape != shape for x in each)]:
        size = "x".join(map(str, shape))
        notes.append(f"The images were prepared and shifted at {size}, and then resized for {', '.join(others)}.")
    if not is_framed_alike:
        notes.append("The models frame a picture in different ways, so all of them got its largest centre.")
    return setups, notes


def _shape(models: Sequence[Model], surveyed: Surveyed) -> Shape:
    """The models' one shape. If they differ it is the largest, but no larger than the largest image.

    So no model loses detail that it could use, and no noise is so fine that resizing averages it away needlessly.
    """
    shapes = {model.input_shape for model in models}
    if len(shapes) == 1:
        return shapes.pop()
    wanted, found = (map(max, zip(*each, strict=True)) for each in (shapes, surveyed.shapes.values()))
    channels, height, width = map(min, wanted, found)
    return channels, height, width


def _seen(models: Sequence[Model], sources: Sequence[Any]) -> set[str]:
    """Hashing a named training set takes seconds, so models that saw the same images count once."""
    lineages = {repr((x.data, x.named_sets, x.seen_hashes)): x for x in map(lineage_of, models)}
    return {each for lineage in lineages.values() for each in hashes_to_avoid(lineage, sources)}


def _labelled(own: OwnSet, model: Model, match: Match | None) -> OwnSet:
    labels = [match.indices[label] for label in own.given_labels] if match else [UNLABELLED] * len(own)
    return replace(own, classes=model.classes, labels=torch.tensor(labels))


def _left_out(data: Any) -> list[str]:
    return [note for note in data.notes if note.startswith("Left out")]
