"""Fitting a user's pictures and labels to a model."""

from PIL import Image

from ..data.containers.entries import Listing
from ..data.datasets import Dataset
from ..data.images import Prepared, prepare
from ..data.labels import Match, match_labels
from ..model import Adaptable, Model, sized_for
from ..runtime.errors import DoubtscopeError

CHECKED_IMAGES = 200  # Labels are checked against a model's answers for this many images.


def reads_digits(model: Model) -> bool:
    return not isinstance(model, Adaptable) and model.card.reads_digits  # A network without a size has no card yet.


def prepare_for(picture: Image.Image, model: Model, find_ink: bool = True) -> Prepared:
    """Turn a picture in mode L or RGB into the model's input."""
    model = sized_for(model, (len(picture.getbands()), picture.height, picture.width))
    return prepare(picture, model.input_shape, find_ink if reads_digits(model) else None, model.card.framing)


def match_listing(listing: Listing, model: Model) -> Match | None:
    """Match the labels, if any, to classes. One folder around all the images is a label only if it names a class."""
    labels = [label for label in listing.labels or () if label]
    if not labels:
        return None
    try:
        card = model.card
        return match_labels(labels, card.classes, card.has_names, listing.stated, listing.in_folders, card.other_names)
    except DoubtscopeError:
        if listing.in_folders and len(set(labels)) == 1:
            return None
        raise


def check_classes(model: Model, data: Dataset) -> None:
    if data.classes != model.classes:
        raise DoubtscopeError(f"{model.name} does not know the classes of {data.title}.")
