"""Running a model on clean, noisy and foreign images, so that any one image can be placed among them."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

import torch
from torch import Tensor

from ..data.catalogue import FOREIGN, FURTHER_FOREIGN, OWN, best_present, sample_of
from ..data.datasets import Dataset, load_dataset
from ..data.pixels import fit
from ..data.shifts import NOISES
from ..data.shifts.applying import levels_for, shift
from ..measures.thresholds import Yardstick
from ..measures.uncertainty import decompose
from ..model import Adaptable, Model
from ..runtime.errors import DoubtscopeError
from .results import Clouds
from .settings import default_draws, is_large

POINTS = 120  # So many images of each kind make a cloud of points.


@lru_cache(maxsize=64)
def clouds(model: Model, measure: str) -> Clouds:
    """Each kind of image's two uncertainties, under the default draws."""
    yardstick = model.card.yardstick
    probs = (yardstick and yardstick.examples) or {name: model.predict(each) for name, each in pictures(model).items()}
    parts = {name: decompose(each, measure) for name, each in probs.items()}
    return {
        name: tuple(zip(each.aleatoric.tolist(), each.epistemic.tolist(), strict=True)) for name, each in parts.items()
    }


@lru_cache(maxsize=4)
def pictures(model: Model) -> dict[str, Tensor]:
    """Clean, noisy and foreign images from the embedded samples, or from the full set where a sample is too small."""
    if (sample := sample_of(model.card.lineage.data)) == OWN:
        return {}
    own = load_dataset(sample).without(model.card.lineage.seen)
    with suppress(DoubtscopeError):  # A damaged download is reported where it is asked for.
        own = own if len(own) >= POINTS else load_dataset(best_present(sample))
    return _choose(model, own, [load_dataset(sample_of(name)) for name in (*FOREIGN[sample], *FURTHER_FOREIGN)], POINTS)


def _choose(model: Model, own: Dataset, foreign: Sequence[Dataset], count: int) -> dict[str, Tensor]:
    def some(data: Dataset, size: int) -> Tensor:
        return fit(data.take(data.shuffled_order(0)[:size]).images, model.input_shape)

    clean, side = some(own, count), min(model.input_shape[1:])
    changes = [(name, levels_for(name, side)) for name in NOISES]
    changes = [(name, levels[-(-step * (len(levels) - 1) // 8)]) for name, levels in changes for step in range(1, 9)]  # type: ignore[misc]
    parts = clean[torch.arange(count) % len(clean)].tensor_split(len(changes))
    noisy = [shift(part, *change, seed) for seed, (part, change) in enumerate(zip(parts, changes, strict=True))]  # type: ignore[arg-type]
    chosen = {"clean": clean, "noisy": torch.cat(noisy)}
    return chosen | ({"foreign": torch.cat([some(each, count // len(foreign)) for each in foreign])} if foreign else {})


def calibrate(model: Model, data: Dataset, foreign: Sequence[Dataset]) -> Model:
    """Measure a yardstick on the user's images for a user's network. Other models come with their own."""
    if not isinstance(model, Adaptable):
        return model
    sampling, draws = "random" if model.card.why_not_fixed else "fixed", default_draws(model)
    chosen = _choose(model, data, foreign, POINTS // 3 if is_large(model) else POINTS)
    probs = {name: model.predict(images, draws, sampling) for name, images in chosen.items()}
    return model.told(yardstick=Yardstick.of(probs["clean"], probs))
