"""Fitting a model and data to each other, and checking that they do fit: a wrong set-up gives a plausible report."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import torch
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

CHECKED_IMAGES = 200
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


class Check(NamedTuple):
    """The network as it is, on the first clean images."""

    images: Tensor  # The first eight
    captions: list[str]
    checked: int
    accuracy: float | None  # None without labels.
    chance: float
    rival_accuracy: float  # Under the other order of the labels, where there is one.

    @property
    def is_near_chance(self) -> bool:
        """Within a tenth of the way to perfect, or within what luck gives."""
        luck = 2.33 * math.sqrt(self.chance * (1 - self.chance) / self.checked)
        margin = min(max(0.1 * (1 - self.chance), luck), 0.5 * (1 - self.chance))
        return self.accuracy is not None and self.accuracy < self.chance + margin

    def refuse_if_wrong(self, setup: Setup) -> None:
        if self.accuracy is not None and self.rival_accuracy > self.accuracy + 0.1:
            raise DoubtscopeError(
                f"Clean accuracy is {self.accuracy:.0%} with the labels as class indices, but "
                f"{self.rival_accuracy:.0%} in torchvision's order (0, 1, 10, 2 and so on), so no study was run. "
                "Name the classes in the order of the network's logits, with wrap(module, classes=…)."
            )
        if self.is_near_chance:
            how = f"the labels were matched {setup.match.how}, which may be wrong" if setup.match else "other classes"
            raise DoubtscopeError(
                f"Clean accuracy is {self.accuracy:.0%}, and chance is {self.chance:.0%}, so no study was run. Likely "
                f"causes: {how}; the preprocessing is missing or differs from training's, as images arrive in 0..1 and "
                f"in RGB order; the size {'x'.join(map(str, setup.model.input_shape))} is not training's; the weights "
                "were not loaded. If all that is right, add --skip-check."
            )


def check(setup: Setup) -> Check:
    data, classes = setup.data, setup.model.classes
    chosen = torch.arange(min(len(data), CHECKED_IMAGES))
    predictions = torch.cat([setup.model.plain(data.take(part).images).argmax(1).cpu() for part in chosen.split(20)])
    labels, first = data.labels[chosen], chosen[:8]
    captions = [
        f"{classes[label] if label >= 0 else 'no label'}\npredicted: {classes[prediction]}"
        for label, prediction in zip(labels[first].tolist(), predictions[first].tolist(), strict=True)
    ]
    accuracy, chance = None, 1 / len(classes)
    if setup.match or labels.min() >= 0:
        accuracy = float((predictions == labels).double().mean())
        if len(labels.unique()) > 1:  # What guessing with the network's own preferences would get.
            shares = [each.bincount(minlength=len(classes)).double() / len(each) for each in (labels, predictions)]
            chance = max(chance, float(shares[0] @ shares[1]))
    rival = 0.0
    if setup.match and setup.match.rival:
        other = {setup.match.indices[label]: index for label, index in setup.match.rival.items()}
        rival = float((predictions == torch.tensor([other[label] for label in labels.tolist()])).double().mean())
    return Check(data.take(first).images, captions, len(chosen), accuracy, chance, rival)
