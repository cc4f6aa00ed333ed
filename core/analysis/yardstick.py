"""What a model's uncertainty is like on clean, noisy and foreign images: the yardstick for any one image."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from ..backbones.module.network import Network
from ..data.catalogue import OWN, best_present, sample_of
from ..data.datasets import Dataset, load_dataset
from ..data.pixels import fit
from ..data.shifts import NOISES, levels_for, shift
from ..measures.uncertainty import MEASURES, decompose, percentiles
from ..model import Model
from ..runtime.errors import DoubtscopeError
from ..study.plan import FOREIGN, FURTHER_FOREIGN

POINTS = 120  # In each cloud.


@lru_cache(maxsize=64)
def clouds(model: Model, measure: str) -> dict[str, Tensor]:
    """(aleatoric, epistemic) [N,2] under the default draws, for "clean", "noisy" and "foreign", where there are any."""
    if "clouds" in model.card:
        return model.card["clouds"][measure]
    return {name: _points(model.predict(each), measure) for name, each in pictures(model).items()}


def _points(probs: Tensor, measure: str) -> Tensor:
    return torch.stack(decompose(probs, measure)[:2], 1).cpu()


@lru_cache(maxsize=4)
def pictures(model: Model) -> dict[str, Tensor]:
    """From embedded samples, unless the model's own is too small and its full set is here."""
    if (sample := sample_of(model.card["data"])) == OWN:
        return {}
    own = load_dataset(sample).without(model.card.get("seen", ()))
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


def calibrate(network: Network, data: Dataset, foreign: Sequence[Dataset], draws: int, count: int) -> Network:
    """A user's network comes with no card, so its yardstick is measured on `count` of the user's images."""
    sampling = "random" if network.why_not_fixed else "fixed"
    probs = {
        name: network.predict(each, draws, sampling) for name, each in _choose(network, data, foreign, count).items()
    }
    measured: dict[str, Any] = {
        "percentiles": percentiles(probs["clean"]),
        "clouds": {measure: {name: _points(each, measure) for name, each in probs.items()} for measure in MEASURES},
    }
    return replace(network, measured=measured)
