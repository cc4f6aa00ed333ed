"""Where clean, noisy and foreign images lie in the plane of a model's two uncertainties."""

from functools import lru_cache

import torch
from torch import Tensor

from .data.catalogue import best_present, sample_of
from .data.datasets import load_dataset
from .model import Model
from .shifts import NOISES, SHIFTS, shift
from .study.plan import FOREIGN, FURTHER_FOREIGN
from .uncertainty import decompose

POINTS = 120  # In each cloud.


@lru_cache(maxsize=64)
def clouds(model: Model, measure: str) -> dict[str, Tensor]:
    """(aleatoric, epistemic) [N,2] under the default draws, for "clean", "noisy" and "foreign"."""
    return {
        name: torch.stack(decompose(model.predict(each), measure)[:2], 1).cpu()
        for name, each in pictures(model).items()
    }


def pictures(model: Model) -> dict[str, Tensor]:
    return _pictures(sample_of(model.card["data"]), tuple(model.card.get("seen", ())))


@lru_cache(maxsize=4)
def _pictures(sample: str, seen: tuple[int, ...]) -> dict[str, Tensor]:
    """From embedded samples, unless the model's own is too small and its full set is here."""
    own = load_dataset(sample).without(seen)
    own = own if len(own) >= POINTS else load_dataset(best_present(sample))
    clean = own.take(own.shuffled_order(0)[:POINTS]).images
    levels = [(name, SHIFTS[name].levels[-1] * step / 8) for name in NOISES for step in range(1, 9)]
    parts = clean[torch.arange(POINTS) % len(clean)].chunk(len(levels))
    noisy = [
        shift(part, name, round(level) if name == "box" else level, seed)
        for seed, (part, (name, level)) in enumerate(zip(parts, levels, strict=True))
    ]
    foreign = [load_dataset(sample_of(name)) for name in (*FOREIGN[sample], *FURTHER_FOREIGN)]
    colour = [
        each.take(each.shuffled_order(0)[: POINTS // len(foreign)]).images.expand(-1, 3, -1, -1) for each in foreign
    ]
    return {"clean": clean, "noisy": torch.cat(noisy), "foreign": torch.cat(colour)}
