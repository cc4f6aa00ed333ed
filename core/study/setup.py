"""Fitting a model and data to each other."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..analysis.matching import check_classes, match_listing, reads_digits
from ..data.catalogue import OWN, best_present, is_near, usual_foreign
from ..data.containers.entries import Listing
from ..data.containers.listings import is_named, list_images
from ..data.datasets import Dataset, load_dataset
from ..data.labels import Match
from ..data.own import OwnSet, Surveyed
from ..model import Adaptable, Lineage, Model, lineage_of
from ..runtime.errors import DoubtscopeError, check_range
from ..training.hold_out import HoldOut, Parted, names_of, parted
from ..training.splits import seen_hashes
from .held_out import check_held_out, held_out_sets, with_notes
from .plan import Plan
from .planning import DEFAULT_IMAGES, MAX_IMAGES, absent_near_notes, make_plan, seen_in

MAX_FOREIGN = 8


@dataclass(frozen=True, eq=False)
class Setup:
    model: Model  # A network now has its size, and names for its classes if the labels gave them.
    data: Dataset
    foreign: list[Dataset]  # These enter the verdicts.
    further_foreign: list[Dataset] = field(default_factory=list)
    match: Match | None = None
    stated: Mapping[str, int] = field(default_factory=dict)  # The index that the data itself gives each name.
    near: list[str] = field(default_factory=list)  # The names of those foreign sets that have the data's look.
    remarks: list[str] = field(default_factory=list)  # For a plan, on usual sets that are lacking.

    @property
    def sets(self) -> dict[str, Dataset]:
        return {each.name: each for each in (self.data, *self.foreign, *self.further_foreign)}

    def plan(self, **settings: Any) -> Plan:
        """Plan a study of this model and data. `settings` are those of `make_plan`."""
        sets: dict[str, Any] = {"foreign": self.foreign, "near": self.near, "further": self.further_foreign}
        plan, mapping = make_plan(self.model, self.data, **sets, **settings), self.match.indices if self.match else {}
        return replace(plan, mapping=mapping, notes=[*plan.notes, *self.remarks, *self.notes])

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
    *,
    near: Sequence[Any] = (),
    hold_out: HoldOut = None,
) -> Setup:
    """Open the data for a model. `data` and each foreign source is a set's name or anything that `list_images` takes.

    Of the user's own data, `images` are prepared, or by default up to `most`. The sets in `near` are foreign too, and
    so are the classes in `hold_out` and those that the model's card records as held out.
    """
    lineage, asked = lineage_of(model), names_of(hold_out)
    data = data_for(model, data)
    check_counts(foreign, near, images)
    # A model of one of Doubtscope's own sets takes those as they are. Its card lists what a study must leave out.
    as_is, count, match, stated = lineage.data != OWN, images or most, None, dict[str, int]()
    options: dict[str, Any] = {
        "find_ink": reads_digits(model) or None,
        "seen": hashes_to_avoid(lineage, (data, *foreign, *near)),
        "on_image": on_image,
        "in_memory": in_memory,
    }
    if as_is and is_named(data) and not (asked or lineage.held_out):
        own, parts = load_dataset(data), None
    else:  # Without some of its classes, a named set is like the user's own.
        listing = list_images(data, in_memory=in_memory, size=size_of(model))
        parts = parted(unseen([model], data, listing), asked, lineage.held_out)
        model, match, surveyed = adapted(model, parts, Surveyed.of(with_notes(parts)))
        indices, stated = match.indices if match else None, dict(surveyed.listing.stated)
        options["framing"] = model.card.framing
        own = surveyed.prepare(OWN, model.input_shape, count, seed, classes=model.classes, indices=indices, **options)
    check_classes(model, own)

    def prepared(name: str, source: Any) -> Dataset:
        if as_is and is_named(source):
            return load_dataset(source)
        surveyed = foreign_survey(source, model.input_shape, in_memory)
        return surveyed.prepare(name, model.input_shape, min(count, len(own)), seed, **options)

    return with_foreign(Setup(model, own, [], [], match, stated), data, foreign, near, parts, prepared)


def data_for(model: Model, data: Any) -> Any:
    """The data that was given, or else the test set of the model's own."""
    if data is None and lineage_of(model).data == OWN:
        raise DoubtscopeError(f"Give {model.name} its images with --data: a folder, a zip, an .npz or a CSV.")
    return best_present(lineage_of(model).data) if data is None else data


def check_counts(foreign: Sequence[Any], near: Sequence[Any], images: int | None) -> None:
    check_range("The number of foreign sets", len(foreign) + len(near), 0, MAX_FOREIGN)
    if images is not None:
        check_range("The number of images", images, 2, MAX_IMAGES, whole=True)


def hashes_to_avoid(lineage: Lineage, sources: Sequence[Any]) -> set[str]:
    """The hashes of the training images that these sources could hold."""
    return set() if lineage.data != OWN and all(map(is_named, sources)) else seen_hashes(lineage)


def size_of(model: Model) -> tuple[int, ...] | None:
    return model.stated_size() if isinstance(model, Adaptable) else model.input_shape


def adapted(model: Model, parts: Parted, surveyed: Surveyed) -> tuple[Model, Match | None, Surveyed]:
    """The model with the size and the names that the data gives it, the match of its labels, and the noted data."""
    model = model.told(shape=surveyed.shape(size_of(model))) if isinstance(model, Adaptable) else model
    check_held_out(model, parts)
    listing = surveyed.listing
    match = match_listing(listing, model)
    if match and isinstance(model, Adaptable):
        model = model.told(classes=match.classes)
    elif listing.labels and not match:
        note = f"The folder {listing.labels[0]} is none of the model's classes, so the images have no labels."
        surveyed = replace(surveyed, listing=listing.noting(note))
    return model, match, surveyed


def foreign_survey(source: Any, size: Sequence[int], in_memory: bool) -> Surveyed:
    """A held-out class comes as a listing, and keeps the images of all its splits."""
    is_listed = isinstance(source, Listing) and source.whole is not None
    return Surveyed.of(source if is_listed else list_images(source, labelled=False, in_memory=in_memory, size=size))


def with_foreign(
    setup: Setup,
    data: Any,
    foreign: Sequence[Any],
    near: Sequence[Any],
    parts: Parted | None,
    prepared: Callable[[str, Any], Any],
) -> Setup:
    """Add the given foreign sets, or else the usual ones for `data`. `prepared` gets a set's name and its source."""
    takes_usual, declared = is_named(data) and not foreign, [each for each in near if is_named(each)]
    further: Sequence[Any] = []
    if takes_usual:
        foreign, further = ([name for name in names if name not in declared] for names in usual_foreign(data))
    close: list[Dataset] = (
        [*held_out_sets(setup.model, parts, lambda at, each: prepared(f"near-{at}", each))] if parts else []
    )
    close += [prepared(f"near-{number}", source) for number, source in enumerate(near, start=len(close) + 1)]
    sets = [prepared(f"foreign-{number}", source) for number, source in enumerate([*foreign, *further], start=1)]
    by_catalogue = [
        each
        for each, source in zip(sets, foreign, strict=False)
        if is_named(source) and is_near(source, data if is_named(data) else lineage_of(setup.model).data)
    ]
    return replace(
        setup,
        foreign=[*sets[: len(foreign)], *close],
        further_foreign=sets[len(foreign) :],
        near=[each.name for each in (*by_catalogue, *close)],
        remarks=absent_near_notes(data) if takes_usual and setup.data.name == OWN else [],  # Else the plan adds them.
    )


def unseen(models: Sequence[Model], data: Any, listing: Listing) -> Listing:
    """The listing of `data`, without the images of an embedded sample that a model's card lists by their places."""
    seen = {place for each in models if is_named(data) and lineage_of(each).seen for place in seen_in(each, data)}
    if not seen:
        return listing
    others = listing.only([place for place in range(len(listing.names)) if place not in seen])
    return others.noting(f"Left out: {len(seen):,} images seen in training.")
