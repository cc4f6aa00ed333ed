"""Finding a digit in a picture, and laying it out as MNIST did.

The layout is that of LeCun, Bottou, Bengio and Haffner, "Gradient-Based Learning Applied to Document Recognition".
"""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .tracer import VIEW, trained_tracer

FRAME, BOX = 28, 20  # MNIST fits a digit into the box, and puts its centre of mass in the middle of the frame.
ROOM = 1.7  # A close look takes in this many times the digit's longer side.
LOOKS = 4  # At most. Two are usual.
HAZE_COST = 30  # The log odds of handwriting that a wholly hazy drawing would need. Crisp strokes need about 4.5.
INKED = 0.4  # Of the tracer's strokes, which run from 0 to 1.
SURELY_INKED = 0.6  # The first look leaves out doubtful lines. Close up, an underline then runs right across.
GAIN = 1.08  # The middle of a stroke becomes fully white, as MNIST's are.


class Square(NamedTuple):
    """A part of a picture, in its pixels. It may reach past the picture's edges."""

    middle: Tensor  # The row and the column.
    side: float


@torch.no_grad()
def find_digit(grey: np.ndarray) -> np.ndarray | None:
    """uint8 [H,W] → uint8 [28,28], white on black, or None if the picture shows no handwriting."""
    picture = torch.tensor(grey).float() / 255
    if _is_laid_out(picture):
        return grey
    seen, evidence = Square(torch.tensor(picture.shape) / 2, max(picture.shape)), []
    for look in range(LOOKS):
        tones, inside = _cut(picture, seen, VIEW)
        logits, written = trained_tracer()(tones[None], inside[None])
        strokes = (F.logsigmoid(logits[0]) - F.logsigmoid(logits.max())).exp()  # The strongest becomes 1.
        digit, scale = _around(strokes, INKED if look else SURELY_INKED), seen.side / len(strokes)
        evidence.append(float(written))
        if look and 0.45 < digit.side / len(strokes) < 0.85:
            break
        seen = Square(seen.middle + scale * (digit.middle - len(strokes) / 2), ROOM * scale * digit.side)
    # Two looks count, as the whole picture may be too coarse to tell by, and one detail of a scene may look like a
    # stroke. In a scene the tracer also draws hazily, with many values between 0 and 1.
    haze = float((strokes * (1 - strokes)).sum() / strokes.sum())
    if evidence[0] + evidence[-1] < HAZE_COST * haze and not _is_two_tone(picture):
        return None
    return _centred(_cut(strokes, digit, BOX)[0])


def _is_two_tone(picture: Tensor) -> bool:
    """Whether it is one ink on flat paper, as on the drawing pad. Whatever that shows, it is no photo."""
    low, high = picture.aminmax()
    dark, light = int((picture < low.lerp(high, 0.1)).sum()), int((picture > low.lerp(high, 0.9)).sum())
    return picture.numel() - dark - light < min(dark, light) / 2


def _is_laid_out(picture: Tensor) -> bool:
    if picture.shape != (FRAME, FRAME) or picture.median() > 0 or picture.max() < 0.98:
        return False
    extent = max(np.ptp(axis) + 1 for axis in picture.numpy().nonzero())
    return bool(BOX - 2 <= extent <= BOX and (_centre_of_mass(picture) - FRAME / 2).abs().max() <= 1)


def _cut(picture: Tensor, square: Square, size: int) -> tuple[Tensor, Tensor]:
    """The square at `size` pixels a side, antialiased, and which of those lie inside the picture."""
    step, weights, inside = square.side / size, [], []
    for middle, length in zip(square.middle, picture.shape, strict=True):
        places = middle + step * (torch.arange(size) - (size - 1) / 2)
        inside.append((places + step / 2 > 0) & (places - step / 2 < length))
        offsets = places.clamp(0.5, length - 0.5)[:, None] - (torch.arange(length) + 0.5)
        # Each new pixel is the mean of the old ones that it covers. When enlarging, that is linear interpolation.
        weights.append(F.normalize(((max(step, 1) + 1) / 2 - offsets.abs()).clamp(0, 1), p=1, dim=1))
    return weights[0] @ picture @ weights[1].T, inside[0][:, None] & inside[1]


def _around(strokes: Tensor, inked: float) -> Square:
    """The smallest square that holds the strokes, to a quarter of a pixel."""
    fine = F.interpolate(strokes[None, None], scale_factor=4, mode="bilinear")[0, 0]
    places = (fine > inked * fine.max()).nonzero()
    low, high = places.amin(0) / 4, (places.amax(0) + 1) / 4
    return Square((low + high) / 2, float((high - low).max()))


def _centre_of_mass(digit: Tensor) -> Tensor:
    return torch.stack([digit.sum(1), digit.sum(0)]) @ torch.arange(len(digit)).float() / digit.sum()


def _centred(digit: Tensor) -> np.ndarray:
    """Move by whole pixels, as MNIST did, and never so far that ink leaves the frame."""
    digit = (GAIN * digit / digit.max()).clamp(max=1)
    top, left = (FRAME / 2 - _centre_of_mass(digit)).round().int().clamp(0, FRAME - BOX).tolist()
    framed = F.pad(digit, (left, FRAME - BOX - left, top, FRAME - BOX - top))
    return (255 * framed).round().byte().numpy()
