"""Fitting a model and data to each other."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..backbones.module.network import Network
from ..data.catalogue import CATALOGUE, OWN, best_present
from ..data.containers.entries import Listing
from ..data.containers.listings import is_named, list_images
from ..data.datasets import Dataset, load_dataset
from ..data.images import reads_digits
from ..data.labels import Match, match_labels
from ..data.own import OwnSet, Surveyed
from ..methods.fitting import seen_hashes
from ..model import AnyModel
from ..runtime.errors import DoubtscopeError, check_range
from .plan import DEFAULT_IMAGES, MAX_IMAGES, usual_foreign

MAX_FOREIGN = 8


@dataclass(frozen=True, eq=False)
class Setup:
    model: AnyModel  # A network now has its size, and names for its classes if the labels gave them.
    data: Dataset
    foreign: list[Dataset]  # These enter the verdicts.
    further_foreign: list[Dataset] = field(default_factory=list)
    match: Match | None = None
    stated: Mapping[str, int] = field(default_factory=dict)  # The index that the data itself gives each name.

    @property
    def sets(self) -> dict[str, Dataset]:
        return {each.name: each for each in (self.data, *self.foreign, *self.further_foreign)}

    @property
    def notes(self) -> list[str]:
        """How each of the user's sets was read and prepared, for a report."""
        own = [each for each in self.sets.values() if isinstance(each, OwnSet)]
        notes = [f"{each.title}: {note}" for each in own for note in each.notes]
        return [*notes, f"Labels were matched to classes {self.match.how}."] if self.match else notes


def match_listing(listing: Listing, model: AnyModel) -> Match | None:
    """None if there are no labels. A single folder around all the images is a label only if it names a class."""
    labels = [label for label in listing.labels or () if label]
    if not labels:
        return None
    named = not isinstance(model, Network) or bool(model.names)
    try:
        return match_labels(labels, model.classes, named, listing.stated, listing.in_folders)
    except DoubtscopeError:
        if listing.in_folders and len(set(labels)) == 1:
            return None
        raise


def set_up(
    model: AnyModel,
    data: Any = None,
    foreign: Sequence[Any] = (),
    images: int | None = None,
    seed: int = 0,
    on_image: Callable[[int], object] = int,
    most: int = DEFAULT_IMAGES,
    in_memory: bool = False,
) -> Setup:
    """`data` and each of `foreign` is a set's name or anything that `list_images` takes.

    Of the user's own data, `images` are prepared, or by default up to `most`.
    """
    if data is None and model.card["data"] == OWN:
        raise DoubtscopeError(f"Give {model.name} its images with --data: a folder, a zip, an .npz or a CSV.")
    data = best_present(model.card["data"]) if data is None else data
    check_range("The number of foreign sets", len(foreign), 0, MAX_FOREIGN)
    if images is not None:
        check_range("The number of images", images, 2, MAX_IMAGES, whole=True)
    foreign, further = usual_foreign(data) if is_named(data) and not foreign else (foreign, [])
    # A model of one of Doubtscope's own sets takes those as they are. Its card lists what a study must leave out.
    as_is = not isinstance(model, Network) and model.card["data"] != OWN
    count, match, stated = images or most, None, dict[str, int]()
    size = getattr(model, "size", None)
    needs_no_hashes = isinstance(model, Network) or (as_is and all(map(is_named, (data, *foreign))))
    seen = set() if needs_no_hashes else seen_hashes(model)
    options: dict[str, Any] = {
        "find_ink": None if isinstance(model, Network) else reads_digits(model) or None,
        "seen": seen,
        "on_image": on_image,
        "in_memory": in_memory,
    }
    if as_is and is_named(data):
        own: Dataset = load_dataset(data)
        if own.classes != model.classes:
            raise DoubtscopeError(f"{model.name} does not know the classes of {CATALOGUE[data].title}.")
    else:
        surveyed = Surveyed.of(list_images(data, in_memory=in_memory, size=size))
        if isinstance(model, Network):
            channels, *sides = surveyed.shape(size)
            model = replace(model, size=(size := (model.channels or channels, *sides)))
        listing = surveyed.listing
        match, stated = match_listing(listing, model), dict(listing.stated)
        if match and isinstance(model, Network):
            model = replace(model, names=match.classes)
        elif listing.labels and not match:
            note = f"The folder {listing.labels[0]} is none of the model's classes, so the images have no labels."
            surveyed = replace(surveyed, listing=listing.noting(note))
        indices = match.indices if match else None
        own = surveyed.prepare(OWN, model.input_shape, count, seed, classes=model.classes, indices=indices, **options)

    def open_foreign(number: int, source: Any) -> Dataset:
        if as_is and is_named(source):
            return load_dataset(source)
        surveyed = Surveyed.of(list_images(source, labelled=False, in_memory=in_memory, size=size))
        return surveyed.prepare(f"foreign-{number}", model.input_shape, min(count, len(own)), seed, **options)

    sets = [open_foreign(number, source) for number, source in enumerate([*foreign, *further], start=1)]
    return Setup(model, own, sets[: len(foreign)], sets[len(foreign) :], match, stated)
