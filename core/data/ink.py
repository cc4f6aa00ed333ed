"""Finding a digit in a picture, and laying it out as MNIST did (LeCun et al. 1998, section III.A)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image
from scipy import ndimage

FRAME, BOX = 28, 20  # MNIST fits a digit into the box, and puts its centre of mass in the middle of the frame.
STROKE_WIDTHS = (2.3, 3.4)  # In pixels of that box. Most of MNIST's strokes are in this range.
ZOOM = 5  # Strokes are redrawn at this multiple of the final size.
MIN_CONTRAST = 10  # Grey levels between ink and paper.

Box = tuple[slice, slice]


@dataclass(frozen=True, eq=False)
class Ink:
    """One reading of a picture: which marks are the digit."""

    strength: np.ndarray  # [H,W], 0 for paper and 1 for ink, stray marks included
    mask: np.ndarray  # [H,W], the digit's pixels
    box: Box

    @cached_property
    def extent(self) -> int:
        return max(self.mask[self.box].shape)

    @cached_property
    def width(self) -> float:
        return _stroke_width(self.mask[self.box])

    @cached_property
    def halo(self) -> np.ndarray:
        """The digit with its blurred edges."""
        return ndimage.maximum_filter(self.mask, 2 * round(1 + self.extent / 40) + 1)


def find_digit(grey: np.ndarray) -> np.ndarray | None:
    """uint8 [H,W] → uint8 [28,28], white on black, or None if the picture is not ink on a plain ground."""
    if _is_laid_out(grey):
        return grey
    ink = _find_ink(grey)
    return None if ink is None else _centre(_fit_box(ink))


def _is_laid_out(grey: np.ndarray) -> bool:
    if grey.shape != (FRAME, FRAME) or np.median(grey) > 0 or grey.max() < 250:
        return False
    centred = np.abs(np.subtract(ndimage.center_of_mass(grey), FRAME / 2)).max() <= 1
    return bool(centred and BOX - 2 <= max(grey[_bounds(grey > 0)].shape) <= BOX)


def _find_ink(grey: np.ndarray) -> Ink | None:
    drawn = _on_flat_paper(grey)
    if drawn and _is_digit(drawn, grey):
        return drawn
    for ink in _under_uneven_light(grey):
        if _is_digit(ink, grey):
            return ink
    return drawn if drawn and _is_two_tone(drawn) else None


def _on_flat_paper(grey: np.ndarray) -> Ink | None:
    """A drawing or a scan: the paper is the one tone that runs round the edge."""
    edge = _edge(grey)
    paper = int(np.median(edge))
    if np.mean(np.abs(edge.astype(int) - paper) <= 2) < 0.6:
        return None
    depth = grey.astype(np.float32) - paper
    return _trace((depth if depth.sum() > 0 else -depth).clip(0))


def _under_uneven_light(grey: np.ndarray) -> Iterator[Ink]:
    """Readings of a photo, for broad pens and then for fine ones, which narrow shadows cannot pass for."""
    if min(grey.shape) > 200:
        grey = ndimage.uniform_filter(grey, 3 if min(grey.shape) > 400 else 2)
    edges = _edge_energy(grey)
    for share in (0.4, 0.06):
        window = 2 * round(share * max(grey.shape) / 2) + 1
        readings = [ink for tones in (grey, 255 - grey) if (ink := _trace(_depth(tones, window)))]
        if readings:
            # Read with the wrong polarity, a digit's loops pass for ink, but they leave its outline unexplained.
            yield max(readings, key=lambda ink: edges[ink.halo].sum() * (1 - _edge(ink.mask).mean()))


def _depth(grey: np.ndarray, window: int) -> np.ndarray:
    """How far each pixel is below the paper, which is what remains when dark marks narrower than `window` close."""
    # Padding continues a gradient, a shadow or a table beyond the frame, so that they stay too broad to close.
    pad = window // 2 + 1
    paper = ndimage.grey_closing(np.pad(grey, pad, mode="edge"), window)[pad:-pad, pad:-pad]
    depth = (paper - grey).astype(np.float32)
    return (depth - np.quantile(depth[::2, ::2], 0.3)).clip(0)  # The closing rides on the peaks of the noise.


def _trace(depth: np.ndarray) -> Ink | None:
    """Keep the largest mark and the strokes that belong with it."""
    if depth.max() < MIN_CONTRAST:
        return None
    # A speck can be far darker than a pencil line, so the largest mark sets the contrast.
    floor = max(MIN_CONTRAST / 2, 0.25 * depth.max())
    labels, _ = ndimage.label(depth > floor, np.ones((3, 3)))
    marked = labels > 0
    main = np.bincount(labels[marked], depth[marked] ** 2).argmax()
    contrast = np.quantile(depth[labels == main], 0.9)
    strength = (depth / contrast).clip(max=1)
    mask = _gather(strength > 0.45)
    return Ink(strength, mask, _bounds(mask))


def _gather(marks: np.ndarray) -> np.ndarray:
    labels, _ = ndimage.label(marks, np.ones((3, 3)))
    areas = np.bincount(labels[marks])
    boxes = np.array([[y.start, x.start, y.stop, x.stop] for y, x in ndimage.find_objects(labels)])
    starts, stops, areas = boxes[:, :2], boxes[:, 2:], areas[1:]
    kept = np.arange(len(areas)) == areas.argmax()
    while True:
        start, stop = starts[kept].min(0), stops[kept].max(0)
        gaps = np.maximum(starts - stop, start - stops).max(1) / (stop - start).max()
        # The larger a mark, the further off it may lie: the bar of a 5 counts, and dust does not.
        grown = kept | ((areas >= 0.04 * areas.max()) & (gaps <= np.minimum(0.5, 1.5 * areas / areas.max())))
        if (grown == kept).all():
            return np.append(False, kept)[labels]
        kept = grown


def _is_digit(ink: Ink, grey: np.ndarray) -> bool:
    return ink.extent >= 8 and ink.width < 0.3 * ink.extent and ink.strength[~ink.halo].mean() < 0.05


def _is_two_tone(ink: Ink) -> bool:
    return bool(np.mean(ink.strength[ink.strength > 0.1] > 0.9) > 0.8)


def _edge_energy(grey: np.ndarray) -> np.ndarray:
    return ndimage.morphological_gradient(grey, 3).astype(np.float32) ** 2


def _fit_box(ink: Ink) -> np.ndarray:
    """The digit with its longer side 20 pixels, and strokes about as wide as MNIST's."""
    scale = BOX * ZOOM / ink.extent
    width = ink.width * scale
    strokes = _resize((ink.strength * ink.halo)[ink.box], scale)
    target = np.clip(width, *np.multiply(STROKE_WIDTHS, ZOOM))
    if target > width:
        # Shrunk, a hairline covers only part of each pixel.
        core = np.pad(strokes >= min(0.45, 0.25 * width, strokes.max()), 2 * ZOOM)
        grow = (target - width) / 2 * BOX * ZOOM / (BOX * ZOOM - target)  # Growing enlarges the digit too.
        strokes = (grow + 1 - ndimage.distance_transform_edt(~core)).clip(0, 1)
    elif target < width:
        depth = ndimage.distance_transform_edt(np.pad(strokes >= 0.45, 1))
        # Thin parts lose half their depth at most, so that no stroke is cut.
        shave = np.minimum((width - target) / 2, ndimage.maximum_filter(depth, 2 * ZOOM) / 2)
        strokes = (depth - shave).clip(0, 1)
    strokes = strokes[_bounds(strokes > 0.3 * strokes.max())]
    small = _resize(strokes, BOX / max(strokes.shape))
    return (255 * small / small.max()).round().astype(np.uint8)


def _centre(digit: np.ndarray) -> np.ndarray:
    """Move by whole pixels, as MNIST did, and never so far that ink leaves the frame."""
    room = FRAME - np.array(digit.shape)
    before = np.round(FRAME / 2 - np.array(ndimage.center_of_mass(digit))).astype(int).clip(0, room)
    return np.pad(digit, np.stack([before, room - before], axis=1))


def _resize(values: np.ndarray, scale: float) -> np.ndarray:
    height, width = (max(1, round(side * scale)) for side in values.shape)
    method = Image.Resampling.BOX if scale < 1 else Image.Resampling.BICUBIC
    return np.asarray(Image.fromarray(values.astype(np.float32)).resize((width, height), method)).clip(0, 1)


def _stroke_width(mask: np.ndarray) -> float:
    """Twice the area over the perimeter. Counting pixel sides overstates a curve's length by 4/π."""
    padded = np.pad(mask, 1)
    sides = sum(np.count_nonzero(np.diff(padded, axis=axis)) for axis in (0, 1))
    return float(2 * np.count_nonzero(mask) / (sides * np.pi / 4))


def _bounds(mask: np.ndarray) -> Box:
    rows, columns = np.flatnonzero(mask.any(1)), np.flatnonzero(mask.any(0))
    return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)


def _edge(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])
