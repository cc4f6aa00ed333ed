"""Many pictures at once: which to relabel, and which to collect more of."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from PIL import Image
from torch import Tensor

from ..data.containers.entries import Listing
from ..data.images import read_picture
from ..data.labels import match_labels
from ..data.rivals import Rival, find_rival
from ..model import Model, lineage_of
from ..runtime.errors import DoubtscopeError
from ..training.hold_out import names_class, parted
from .matching import CHECKED_IMAGES, match_listing, prepare_for
from .one_image import predict_one
from .results import Prediction
from .settings import Settings

LABELS_IN_DOUBT = "check the folders' names"


class Row(NamedTuple):
    file: str
    label: str | None = None  # The name of its folder in a zip.
    prediction: str | None = None
    probability: float | None = None
    aleatoric: float | None = None
    epistemic: float | None = None
    reading: str | None = None
    advice: str = ""


def picture_at(listing: Listing, place: int) -> Image.Image:
    return read_picture(listing.read(place), scales=listing.scales)


def known_labels(model: Model, listing: Listing) -> dict[str, int]:
    """Match the folders to classes as a study does. If that fails, keep only the folders that name a class.

    A class that the model was trained without has no index, and beside it a number need not be the model's index.
    """
    held_out, labels = lineage_of(model).held_out, sorted(set(filter(None, listing.labels or ())))
    with suppress(DoubtscopeError):
        return match.indices if (match := match_listing(parted(listing, (), held_out).kept, model)) else {}
    indices: dict[str, int] = {}
    for label in (each for each in labels if not held_out or names_class(model.card, each)):
        with suppress(DoubtscopeError):
            indices |= match_labels([label], model.classes, named=True, other_names=model.card.other_names).indices
    return indices


def triage(
    model: Model, listing: Listing, settings: Settings, run: Callable[..., Any], find_ink: bool
) -> Iterator[tuple[Row, Tensor | None]]:
    """A row and the prepared image for each picture in order, and then a row for each file that is not used.

    `run(function, *arguments)` does the computing, but not the decoding, which may be slow.
    """

    def examine(place: int) -> tuple[Tensor, Prediction]:
        image = prepare_for(picture_at(listing, place), model, find_ink).image
        return image, run(predict_one, model, image, settings)

    indices, labels = known_labels(model, listing), listing.labels or []
    if not indices and len(set(labels)) < 2:  # One folder around everything is no label, unless it names a class.
        labels = [""] * len(listing.names)
    # No picture's label is disputed before the labels as a whole have been checked, on pictures from every folder.
    judged, checked = [place for place, label in enumerate(labels) if label in indices], {}
    for place in judged[:: 1 + len(judged) // CHECKED_IMAGES]:
        with suppress(DoubtscopeError):
            checked[place] = examine(place)
    answers = [found.index for _, found in checked.values()]
    rival = find_rival([labels[place] for place in checked], answers, indices, model.classes, listing.stated)
    for place, (name, label) in enumerate(zip(listing.names, labels, strict=True)):
        try:
            image, found = checked.pop(place) if place in checked else examine(place)
        except DoubtscopeError as error:
            yield Row(name, label or None, advice=f"unreadable: {error}"), None
            continue
        values = found.parts["aleatoric"].value, found.parts["epistemic"].value
        advice = _advice(found, label, indices, rival)
        yield Row(name, label or None, found.label, found.confidence, *values, found.reading, advice), image
    for name, why in listing.skipped:
        yield Row(name, advice=f"not used: {why}"), None


def _advice(found: Prediction, label: str, indices: dict[str, int], rival: Rival | None) -> str:
    if rival and label in rival.moved:
        return (
            f"{LABELS_IN_DOUBT}: the model agrees with {rival.own_accuracy:.0%} of the labels, "
            f"but {rival.accuracy:.0%} {rival.description}"
        )
    if found.reading == "sure" and label in indices and indices[label] != found.index:
        return "relabel: sure of another class"
    return {"unfamiliar": "collect more like it", "ambiguous": "relabel or retake"}.get(found.reading or "", "")
