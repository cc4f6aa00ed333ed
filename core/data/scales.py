"""Which stored values are black and white, for pixels whose file or array does not say."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..runtime.errors import DoubtscopeError

USUAL_WHITES = (1, 255, 4095, 65535)
OVERSHOOT = 0.05  # Resampling and noise take a few values this far past the range. They are clipped.
STRAY = 2  # In a set of floats to 1, single images may reach this value. They are clipped too.


class Scale(NamedTuple):
    black: float
    white: float


class Extent(NamedTuple):
    """The values that one image holds."""

    kind: str  # "integer" or "float"
    low: float
    high: float

    @classmethod
    def of(cls, values: np.ndarray) -> "Extent":
        return cls("float" if values.dtype.kind == "f" else "integer", float(values.min()), float(values.max()))


def scale_for(extent: Extent) -> Scale:
    """A usual range where the values fill a third of it or more, and their own range where they fill very little.

    Between the two the scale changes gradually, so that no single pixel can turn a picture dark.
    """
    _, low, high = extent
    if extent.kind == "integer" and low >= 0 and 1 < high <= 255:
        return Scale(0, 255)
    below_zero = -low / max(high - low, 1)
    black = low * float(np.interp(below_zero, [OVERSHOOT, 2 * OVERSHOOT], [0, 1])) if below_zero > OVERSHOOT else 0
    peak = max(high - black, 1)
    if usual := next((white for white in USUAL_WHITES if white / 3 <= peak <= white * (1 + OVERSHOOT)), None):
        return Scale(black, black + usual)
    # Each pair is a peak and its white, both as shares of a usual white.
    shares = (1 / 12, 1 / 12), (1 / 3, 1), (1 + OVERSHOOT, 1), (1.25, 1.25)
    peaks, whites = np.log([np.multiply(share, white) for white in USUAL_WHITES for share in shares]).T
    stretch = np.exp(np.interp(np.log(peak), peaks, whites - peaks))
    return Scale(black, black + float(peak * stretch))


def shared_scales(title: str, extents: Sequence[Extent]) -> dict[str, Scale]:
    """One scale for all of a set's integer images, and one for all its float images."""
    scales = {}
    for kind in sorted({extent.kind for extent in extents}):
        low = min(extent.low for extent in extents if extent.kind == kind)
        peaks = [extent.high for extent in extents if extent.kind == kind]
        high = max(peaks)
        if kind == "float" and high > 1 and np.median([peak for peak in peaks if peak > 0]) <= 1 + OVERSHOOT:
            if high > STRAY:
                raise DoubtscopeError(
                    f"Most images of {title} have values up to 1, but one reaches {high:g}. Give them all one scale."
                )
            high = 1
        scales[kind] = scale_for(Extent(kind, low, high))
    return scales


def least_usual_scale(extent: Extent) -> Scale:
    """The least usual range that holds one image. It does not depend on the set, so it serves to recognise images."""
    black = min(extent.low, 0)
    peak = extent.high - black
    return Scale(black, black + next((white for white in USUAL_WHITES if peak <= white * 1.001), peak))
