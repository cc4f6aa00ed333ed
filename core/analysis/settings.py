"""All that a reader can set about one image: its shifts, the sampling, the measure and the maps."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from torch import Tensor

from ..attribution import HEATMAPS
from ..backbones.frozen import HasTrunks
from ..backbones.lenet.lrp import RULES
from ..data.pixels import MAX_SIDE
from ..data.shifts import NOISES, PIXEL_NOISES, SHIFTS, further_shifts
from ..data.shifts.applying import BOX_COLOURS, levels_for, shift
from ..measures import MEASURES
from ..model import MAX_DRAWS, SAMPLINGS, Model
from ..runtime.errors import check_choice, check_range
from ..runtime.seeds import MAX_SEED


@dataclass(frozen=True)
class Settings:
    """Shifts apply in this order: the other shift, Gaussian noise, Poisson noise, the box."""

    other: str = "rotation"
    level: float = 0.0  # The level of the other shift.
    gaussian: float = 0.0
    poisson: float = 0.0
    box: int = 0
    left: int = 8
    top: int = 8
    colour: str = "black"
    clip: bool = True
    pattern: int = 0  # The position whose noise this image gets.
    sampling: str = "fixed"
    repeat: int = 0  # The position whose draws it gets under random sampling.
    draws: int = 15
    seed: int = 0
    measure: str = "variance"
    rule: str = "composite"
    method: str = "blur-gradient"  # The heatmap that draws the uncertainty maps.
    heatmaps: bool = True

    def __post_init__(self) -> None:
        choices = {
            "other": further_shifts(),
            "colour": BOX_COLOURS,
            "sampling": SAMPLINGS,
            "measure": MEASURES,
            "rule": RULES,
            "method": HEATMAPS,
        }
        for name, allowed in choices.items():
            check_choice(name, getattr(self, name), list(allowed))
        check_range("level", self.level, 0, SHIFTS[self.other].limit or MAX_SIDE)
        for name in PIXEL_NOISES:
            check_range(name, getattr(self, name), 0, 1)
        highest = {"box": MAX_SIDE, "left": MAX_SIDE, "top": MAX_SIDE, "seed": MAX_SEED}
        for name, high in (highest | {"pattern": 10**9, "repeat": 10**9}).items():
            check_range(name, getattr(self, name), 0, high, whole=True)
        check_range("The number of draws", self.draws, 1, MAX_DRAWS, whole=True)

    def within(self, height: int, width: int) -> Self:
        """Fit the settings to an image: push the box inside it, and take the other shift's nearest level for it."""
        box = min(self.box, height, width)
        level = min(levels_for(self.other, min(height, width)), key=lambda each: abs(each - self.level))
        return replace(
            self, box=box, left=min(self.left, width - box), top=min(self.top, height - box), level=float(level)
        )

    @property
    def is_shifted(self) -> bool:
        return any((self.level, self.gaussian, self.poisson, self.box))

    def apply(self, image: Tensor, partner: Tensor | None = None) -> Tensor:
        now = self.within(*image.shape[1:])
        shifted = partial(shift, clip=now.clip, colour=now.colour, corner=(now.left, now.top), partners=partner)
        for name, level in ((now.other, now.level), *((name, getattr(now, name)) for name in NOISES)):
            image = shifted(image, name, level, now.seed, start=now.pattern) if level else image
        return image


def is_large(model: Model) -> bool:
    """Whether its networks get images that are too large to redraw heatmaps and curves at every step of a slider."""
    inside = [each.origin.shape for each in model.trunks.by_role.values()] if isinstance(model, HasTrunks) else []
    return max(map(math.prod, [model.input_shape, *inside])) > 3 * 64 * 64


def is_slow(model: Model) -> bool:
    """Whether it is large, and each of its draws may take a pass of its own."""
    return is_large(model) and not isinstance(model, HasTrunks)


def default_draws(model: Model) -> int:
    return 5 if is_slow(model) else Settings.draws
