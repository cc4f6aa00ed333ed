"""Fitting a model and data to each other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from torch import Tensor

from ..data.catalogue import CATALOGUE, OWN, best_present
from ..data.datasets import Dataset, load_dataset
from ..data.images import reads_digits
from ..data.labels import Match, match_labels
from ..data.listings import list_images, of_arrays
from ..data.own import Surveyed
from ..data.pixels import fit, to_floats
from ..errors import DoubtscopeError, check_range
from ..lenet import SIDE
from ..model import AnyModel
from ..networks.network import Network
from .plan import DEFAULT_IMAGES, MAX_IMAGES, usual_foreign

MAX_FOREIGN = 8


@dataclass(frozen=True, eq=False)
class Setup:
    model: AnyModel  # A network now has its size, and names for its classes if the labels gave them.
    data: Dataset
    foreign: list[Dataset]  # These enter the verdicts.
    further_foreign: list[Dataset] = field(default_factory=list)
    match: Match | None = None

    @property
    def sets(self) -> dict[str, Dataset]:
        return {each.name: each for each in (self.data, *self.foreign, *self.further_foreign)}


def is_named(source: Any) -> bool:
    """One of Doubtscope's own sets. `./mnist` is a folder."""
    return isinstance(source, str) and source in CATALOGUE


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
    count, match = images or most, None
    # A shipped kind of model takes Doubtscope's own sets as they are.
    as_is = not isinstance(model, Network)
    if as_is and is_named(data):
        own: Dataset = load_dataset(data)
        if own.classes != model.classes:
            raise DoubtscopeError(f"{model.name} does not know the classes of {CATALOGUE[data].title}.")
    else:
        surveyed = _surveyed(data, model, True, in_memory)
        if isinstance(model, Network):
            channels, *sides = surveyed.shape(model.size)
            model = replace(model, size=(model.channels or channels, *sides))
        if labels := surveyed.listing.labels:
            match = match_labels(labels, model.classes, not isinstance(model, Network) or bool(model.names))
            model = replace(model, names=match.classes) if isinstance(model, Network) else model
        own = surveyed.prepare(
            OWN,
            model.input_shape,
            count,
            seed,
            classes=model.classes,
            indices=match.indices if match else None,
            find_ink=reads_digits(model) or None,
            seen=set(model.card.get("seen_hashes", ())),
            on_image=on_image,
            in_memory=in_memory,
        )

    def open_foreign(number: int, source: Any) -> Dataset:
        if as_is and is_named(source):
            return load_dataset(source)
        surveyed = _surveyed(source, model, False, in_memory)
        options: dict[str, Any] = {
            "find_ink": reads_digits(model) or None,
            "on_image": on_image,
            "in_memory": in_memory,
        }
        return surveyed.prepare(f"foreign-{number}", model.input_shape, min(count, len(own)), seed, **options)

    sets = [open_foreign(number, source) for number, source in enumerate([*foreign, *further], start=1)]
    return Setup(model, own, sets[: len(foreign)], sets[len(foreign) :], match)


def _surveyed(source: Any, model: AnyModel, labelled: bool, in_memory: bool) -> Surveyed:
    if not is_named(source):
        return Surveyed.of(list_images(source, labelled=labelled, in_memory=in_memory))
    named = load_dataset(source)
    height, width = (getattr(model, "size", None) or (SIDE, SIDE))[-2:]

    def read(index: int) -> Tensor:
        """Resized once, and as `load_dataset` does it."""
        image = to_floats(named.pixels[index : index + 1])[0]
        return fit(image, (len(image), height, width))

    labels = [named.classes[label] for label in named.labels.tolist()] if labelled else None
    if labels and isinstance(model, Network) and not model.names:
        labels = [*map(str, named.labels.tolist())]
    return Surveyed.of(of_arrays(named.title, len(named), read, labels))
