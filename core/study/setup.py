"""Fitting a model and data to each other."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..analysis.matching import check_classes, match_listing, reads_digits
from ..data.catalogue import OWN, best_present, usual_foreign
from ..data.containers.listings import is_named, list_images
from ..data.datasets import Dataset, load_dataset
from ..data.labels import Match
from ..data.own import OwnSet, Surveyed
from ..model import Adaptable, Lineage, Model
from ..runtime.errors import DoubtscopeError, check_range
from ..training.splits import seen_hashes
from .plan import Plan
from .planning import DEFAULT_IMAGES, MAX_IMAGES, make_plan

MAX_FOREIGN = 8


@dataclass(frozen=True, eq=False)
class Setup:
    model: Model  # A network now has its size, and names for its classes if the labels gave them.
    data: Dataset
    foreign: list[Dataset]  # These enter the verdicts.
    further_foreign: list[Dataset] = field(default_factory=list)
    match: Match | None = None
    stated: Mapping[str, int] = field(default_factory=dict)  # The index that the data itself gives each name.

    @property
    def sets(self) -> dict[str, Dataset]:
        return {each.name: each for each in (self.data, *self.foreign, *self.further_foreign)}

    def plan(self, **settings: Any) -> Plan:
        """Plan a study of this model and data. `settings` are those of `make_plan`."""
        plan = make_plan(self.model, self.data, foreign=self.foreign, further=self.further_foreign, **settings)
        return replace(plan, mapping=self.match.indices if self.match else {}, notes=[*plan.notes, *self.notes])

    @property
    def notes(self) -> list[str]:
        """How each of the user's sets was read and prepared, for a report."""
        own = [each for each in self.sets.values() if isinstance(each, OwnSet)]
        notes = [f"{each.title}: {note}" for each in own for note in each.notes]
        return [*notes, f"Labels were matched to classes {self.match.how}."] if self.match else notes


def runs_without_data(model: Model) -> bool:
    """Whether the model brings no images of its own, and yet needs none to learn its size from."""
    if isinstance(model, Adaptable):
        return model.stated_size() is not None
    return model.card.lineage.data == OWN


def set_up(
    model: Model,
    data: Any = None,
    foreign: Sequence[Any] = (),
    images: int | None = None,
    seed: int = 0,
    on_image: Callable[[int], object] = int,
    most: int = DEFAULT_IMAGES,
    in_memory: bool = False,
) -> Setup:
    """Open the data for a model. `data` and each of `foreign` is a set's name or anything that `list_images` takes.

    Of the user's own data, `images` are prepared, or by default up to `most`.
    """
    lineage = Lineage() if isinstance(model, Adaptable) else model.card.lineage
    if data is None and lineage.data == OWN:
        raise DoubtscopeError(f"Give {model.name} its images with --data: a folder, a zip, an .npz or a CSV.")
    data = best_present(lineage.data) if data is None else data
    check_range("The number of foreign sets", len(foreign), 0, MAX_FOREIGN)
    if images is not None:
        check_range("The number of images", images, 2, MAX_IMAGES, whole=True)
    foreign, further = usual_foreign(data) if is_named(data) and not foreign else (foreign, [])
    # A model of one of Doubtscope's own sets takes those as they are. Its card lists what a study must leave out.
    as_is, count, match, stated = lineage.data != OWN, images or most, None, dict[str, int]()
    size = model.stated_size() if isinstance(model, Adaptable) else model.input_shape
    options: dict[str, Any] = {
        "find_ink": reads_digits(model) or None,
        "seen": set() if as_is and all(map(is_named, (data, *foreign))) else seen_hashes(lineage),
        "on_image": on_image,
        "in_memory": in_memory,
    }
    if as_is and is_named(data):
        own: Dataset = load_dataset(data)
    else:
        surveyed = Surveyed.of(list_images(data, in_memory=in_memory, size=size))
        model = model.told(shape=surveyed.shape(size)) if isinstance(model, Adaptable) else model
        listing = surveyed.listing
        match, stated = match_listing(listing, model), dict(listing.stated)
        if match and isinstance(model, Adaptable):
            model = model.told(classes=match.classes)
        elif listing.labels and not match:
            note = f"The folder {listing.labels[0]} is none of the model's classes, so the images have no labels."
            surveyed = replace(surveyed, listing=listing.noting(note))
        indices = match.indices if match else None
        options["framing"] = model.card.framing
        own = surveyed.prepare(OWN, model.input_shape, count, seed, classes=model.classes, indices=indices, **options)
    check_classes(model, own)

    def open_foreign(number: int, source: Any) -> Dataset:
        if as_is and is_named(source):
            return load_dataset(source)
        surveyed = Surveyed.of(list_images(source, labelled=False, in_memory=in_memory, size=model.input_shape))
        return surveyed.prepare(f"foreign-{number}", model.input_shape, min(count, len(own)), seed, **options)

    sets = [open_foreign(number, source) for number, source in enumerate([*foreign, *further], start=1)]
    return Setup(model, own, sets[: len(foreign)], sets[len(foreign) :], match, stated)
