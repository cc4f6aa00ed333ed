"""Measuring how often a model misses foreign images, for its card."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import torch

from ..backbones.frozen import HasTrunks
from ..data.catalogue import CATALOGUE, is_near, usual_foreign
from ..data.containers.entries import Listing
from ..data.containers.listings import list_images
from ..data.datasets import Dataset, load_dataset
from ..data.own import Surveyed
from ..data.pixels import fit
from ..measures.missed import Missed, updated
from ..model import Model
from ..runtime.errors import DoubtscopeError
from .hold_out import parted
from .task import OnProgress, unreported

MOST, MOST_FROZEN = 1000, 200  # So many images of each set are read: by a LeNet, and by a model on frozen features.
CHUNK = 100
STAGE = "Foreign images"


def short_title(name: str, title: str) -> str:
    """What a sentence calls a set. An embedded stand-in is told from the full set."""
    entry = CATALOGUE.get(name)
    return title if entry is None else f"{entry.title} (sample)" if entry.embedded else entry.title


def missed_in(
    model: Model, data: Dataset, near: bool, most: int, on_progress: OnProgress = unreported, **draws: Any
) -> Missed:
    """Read up to `most` of a foreign set's images, by default under the draws that Explore and `predict` use."""
    assert model.card.yardstick
    chosen, title, probs = data.shuffled_order(0)[:most], short_title(data.name, data.title), []
    for first in range(0, len(chosen), CHUNK):
        on_progress(f"{STAGE}: {title}", first, len(chosen))
        probs.append(model.predict(fit(data.take(chosen[first : first + CHUNK]).images, model.input_shape), **draws))
    on_progress(f"{STAGE}: {title}", len(chosen), len(chosen))
    return Missed(title, near, model.card.yardstick.reader.counts(torch.cat(probs, dim=1))[0], len(chosen))


def with_missed(model: Model, missed: Sequence[Missed]) -> Model:
    """The model with these figures added to its yardstick, in place of earlier ones for the same sets."""
    yardstick = model.card.yardstick
    assert yardstick
    card = replace(model.card, yardstick=replace(yardstick, missed=updated(yardstick.missed, missed)))
    return replace(model, card=card)  # type: ignore[type-var]


def most_for(model: Model) -> int:
    return MOST_FROZEN if isinstance(model, HasTrunks) else MOST


def measured(
    model: Model,
    held: Mapping[str, Listing] | None = None,
    say: Callable[[str], object] = str,
    on_progress: OnProgress = unreported,
    most: int | None = None,
) -> Model:
    """A trained model with its misses on the sets at hand: its held-out classes, and the usual sets for its data.

    `held` has the held-out classes of the user's data. A set that cannot be read is passed over, so that it does not
    cost the training.
    """
    missed, most = [], most or most_for(model)
    for opening, near in _at_hand(model, held or {}, most):
        try:
            data = opening()
        except DoubtscopeError as error:
            say(f"A foreign set was not measured. {error}")
        else:
            missed.append(missed_in(model, data, near, most, on_progress))
    return with_missed(model, missed)


def _at_hand(model: Model, held: Mapping[str, Listing], most: int) -> Iterator[tuple[Callable[[], Dataset], bool]]:
    """What opens each set, and whether that is a near one."""
    card, data = model.card, model.card.lineage.data
    if data in CATALOGUE and card.lineage.held_out:
        held = parted(list_images(data), (), card.lineage.held_out).held

    def prepared(listing: Listing) -> Dataset:
        find_ink = card.reads_digits or None
        return Surveyed.of(listing).prepare("", card.input_shape, most, find_ink=find_ink, framing=card.framing)

    yield from ((partial(prepared, each), True) for each in held.values())
    yield from ((partial(load_dataset, name), is_near(name, data)) for name in chain(*usual_foreign(data)))
