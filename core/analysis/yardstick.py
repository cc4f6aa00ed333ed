"""Running a model on clean, noisy and foreign images, so that any one image can be placed among them."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import torch
from torch import Tensor

from ..data.catalogue import FOREIGN, FURTHER_FOREIGN, OWN, best_present, is_embedded, near_sets, sample_of
from ..data.datasets import Dataset, load_dataset
from ..data.own import OwnSet
from ..data.pixels import fit
from ..data.shifts import NOISES
from ..data.shifts.applying import levels_for, shift
from ..measures.thresholds import Yardstick
from ..measures.uncertainty import decompose
from ..model import Adaptable, Model
from ..runtime.errors import DoubtscopeError
from ..training.foreign import missed_in, most_for, with_missed
from ..training.hold_out import without_classes
from .results import Clouds
from .settings import default_draws, is_large

POINTS = 120  # So many images of each kind make a cloud of points. A large model gets a third of them.
CHUNK = 4  # A large model's clouds are computed in such pieces, which are kept if the work is broken off.
FOREIGN_SAMPLES = ("cifar10-sample", "letters-sample", "fashion-mnist-sample")


@lru_cache(maxsize=64)
def clouds(model: Model, measure: str, *sets: Dataset) -> Clouds:
    """Each kind of image's two uncertainties, under the default draws. `sets` are as for `pictures`."""
    yardstick = model.card.yardstick
    probs = (yardstick and yardstick.examples) or {
        name: torch.cat([_predicted(model, part) for part in parts], dim=1)
        for name, parts in _pieces(model, *sets).items()
    }
    parts = {name: decompose(each, measure) for name, each in probs.items()}
    return {
        name: tuple(zip(each.aleatoric.tolist(), each.epistemic.tolist(), strict=True)) for name, each in parts.items()
    }


@lru_cache(maxsize=4)
def _pieces(model: Model, *sets: Dataset) -> dict[str, Sequence[Tensor]]:
    return {name: each.split(CHUNK if is_large(model) else POINTS) for name, each in pictures(model, *sets).items()}


@lru_cache(maxsize=64)
def _predicted(model: Model, images: Tensor) -> Tensor:
    return model.predict(images)


def foreign_or_samples(model: Model, foreign: Sequence[Dataset]) -> Sequence[Dataset]:
    """The foreign sets, or if there are none, embedded samples of other things than the model's own set."""
    return foreign or [load_dataset(name) for name in FOREIGN_SAMPLES if name != sample_of(model.card.lineage.data)]


def _points(model: Model) -> int:
    return POINTS // 3 if is_large(model) else POINTS


@lru_cache(maxsize=4)
def pictures(model: Model, *sets: Dataset) -> dict[str, Tensor]:
    """Clean, noisy and foreign images, from the user's `sets`: the model's own first, and then any foreign ones.

    Without those they come from the embedded samples, or from the full set where a sample is too small.
    """
    if sets:
        return _choose(model, sets[0], foreign_or_samples(model, sets[1:]))
    if (sample := sample_of(model.card.lineage.data)) == OWN:
        return {}
    own = load_dataset(sample).without(model.card.lineage.seen)
    with suppress(DoubtscopeError):  # A damaged download is reported where it is asked for.
        own = own if len(own) >= POINTS else load_dataset(best_present(sample))
    own = without_classes(own, model.card.lineage.held_out)
    foreign = map(sample_of, (*FOREIGN[sample], *near_sets(sample), *FURTHER_FOREIGN))
    return _choose(model, own, [load_dataset(name) for name in foreign if is_embedded(name)])


def _choose(model: Model, own: Dataset, foreign: Sequence[Dataset]) -> dict[str, Tensor]:
    def some(data: Dataset, size: int) -> Tensor:
        return fit(data.take(data.shuffled_order(0)[:size]).images, model.input_shape)

    count = _points(model)
    clean, side = some(own, count), min(model.input_shape[1:])
    changes = [(name, levels_for(name, side)) for name in NOISES]
    changes = [(name, levels[-(-step * (len(levels) - 1) // 8)]) for name, levels in changes for step in range(1, 9)]  # type: ignore[misc]
    parts = clean[torch.arange(count) % len(clean)].tensor_split(len(changes))
    noisy = [shift(part, *change, seed) for seed, (part, change) in enumerate(zip(parts, changes, strict=True))]  # type: ignore[arg-type]
    chosen = {"clean": clean, "noisy": torch.cat(noisy)}
    return chosen | ({"foreign": torch.cat([some(each, count // len(foreign)) for each in foreign])} if foreign else {})


def calibrate(model: Model, data: Dataset, foreign: Sequence[Dataset], near: Collection[str] = ()) -> Model:
    """Measure a yardstick on the user's images for a user's network. `near` names the near ones of the foreign sets.

    Other models come with their own, and are only tried on those of the user's foreign sets that it does not have.
    """
    if not isinstance(model, Adaptable):
        if not model.card.yardstick:
            return model
        known = {each.title for each in model.card.yardstick.missed}
        new = [each for each in foreign if isinstance(each, OwnSet) and each.title not in known]
        missed = [missed_in(model, each, each.name in near, most_for(model)) for each in new]
        return with_missed(model, missed) if missed else model
    sampling, draws = "random" if model.card.why_not_fixed else "fixed", default_draws(model)
    probs = {name: model.predict(images, draws, sampling) for name, images in _choose(model, data, foreign).items()}
    yardstick = Yardstick.of(probs["clean"], probs)
    told, count = model.told(yardstick=yardstick), _points(model)
    missed = [missed_in(told, each, each.name in near, count, draws=draws, sampling=sampling) for each in foreign]
    return model.told(yardstick=replace(yardstick, missed=tuple(missed)))
