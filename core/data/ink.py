"""Finding a digit in a picture, and laying it out as MNIST did (LeCun et al. 1998, section III.A)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from PIL import Image
from scipy import ndimage

FRAME, BOX = 28, 20  # MNIST fits a digit into the box, and puts its centre of mass in the middle of the frame.
STROKE_WIDTHS = (2.2, 3.2)  # In pixels of that box. Most of MNIST's strokes are in this range.
ZOOM = 5  # Strokes are redrawn at this multiple of the final size.
MIN_CONTRAST = 10  # Grey levels between ink and paper.
MAX_UNTIDINESS = 0.7

Box = tuple[slice, slice]


@dataclass(frozen=True, eq=False)
class Ink:
    """One reading of a picture: which marks are the digit."""

    strength: np.ndarray  # [H,W], 0 for paper and 1 for ink, stray marks included
    mask: np.ndarray  # [H,W], the digit's pixels
    box: Box
    contrast: float  # In grey levels.
    rules: np.ndarray  # [H,W], where the lines of a box, an underline or a grid were erased

    @cached_property
    def extent(self) -> int:
        return max(self.mask[self.box].shape)

    @cached_property
    def width(self) -> float:
        return _stroke_width(self.mask[self.box])

    @cached_property
    def thickest(self) -> float:
        """The diameter of the largest disc inside the digit."""
        return float(2 * ndimage.distance_transform_edt(np.pad(self.mask[self.box], 1)).max() - 1)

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
    if drawn and _is_strokes(drawn) and _untidiness(drawn, grey) < MAX_UNTIDINESS:
        return drawn
    if photographed := _photographed(grey):
        return photographed
    # A blot on the drawing pad is no digit, but it is no photo either.
    return drawn if drawn and _is_two_tone(drawn) else None


def _on_flat_paper(grey: np.ndarray) -> Ink | None:
    """A drawing or a scan: the paper is the one tone that runs round the edge."""
    edge = _edge(grey)
    paper = int(np.median(edge))
    if np.mean(np.abs(edge.astype(int) - paper) <= 3) < 0.6:
        return None
    depth = grey.astype(np.float32) - paper
    return _trace((depth if (depth * np.abs(depth)).sum() > 0 else -depth).clip(0))


def _photographed(grey: np.ndarray) -> Ink | None:
    """Try dark and light ink, from a broad pen and from one too fine for a shadow to pass for."""
    if min(grey.shape) > 400:
        grey = ndimage.uniform_filter(grey, 3)  # Sensor noise and the grain of the paper.
    edges = ndimage.morphological_gradient(grey, 3 + 2 * (max(grey.shape) // 300))
    readings = (_under_uneven_light(grey, dark, pen) for dark in (True, False) for pen in (0.4, 0.08))
    fits = {ink: _outline_fit(ink, edges) for ink in readings if ink and _is_strokes(ink)}
    for ink in sorted(fits, key=fits.__getitem__, reverse=True):
        # A poor fit is some detail of a scene, however tidy.
        if fits[ink] >= 0.6 * max(fits.values()) and _untidiness(ink, grey) < MAX_UNTIDINESS:
            return ink
    return None


def _under_uneven_light(grey: np.ndarray, dark: bool, pen: float) -> Ink | None:
    """The marks that are narrower than the share `pen` of the picture."""
    reach = round(pen * max(grey.shape) / 2)
    # Repeating the edge continues a shadow or a table beyond the frame, so that it is too broad to be a mark.
    ink = _trace(_depth(grey, dark, reach, "edge"))
    if ink and ink.mask[ink.box].shape[0] > 0.7 * len(grey) and _edge(ink.mask).any():
        # In a tight crop it would do the same to the bar of a 7.
        return _trace(_depth(grey, dark, reach, "reflect"))
    return ink


def _depth(grey: np.ndarray, dark: bool, reach: int, beyond: Literal["edge", "reflect"]) -> np.ndarray:
    """How far each pixel is from the paper, which is what a morphological closing leaves."""
    tones, pad = grey if dark else 255 - grey, reach + 1
    paper = ndimage.grey_closing(np.pad(tones, pad, mode=beyond), 2 * reach + 1)[pad:-pad, pad:-pad]
    depth = (paper - tones).astype(np.float32)
    depth = (depth - np.quantile(depth[::2, ::2], 0.3)).clip(0)  # The closing rides on the peaks of the noise.
    if dark:  # Shade lowers the contrast in proportion.
        depth *= (paper.max() / np.maximum(paper, 1, dtype=np.float32)).clip(max=2)
    return depth


def _trace(depth: np.ndarray) -> Ink | None:
    """Keep the largest mark and the strokes that belong with it."""
    if depth.max() < MIN_CONTRAST:
        return None
    # A speck can be far darker than a pencil line, so the largest mark sets the contrast.
    floor = max(MIN_CONTRAST / 2, 0.25 * depth.max())
    depth, rules = _without_rules(depth, floor)
    labels, _ = ndimage.label(depth > floor, np.ones((3, 3)))
    marked = labels > 0
    main = np.bincount(labels[marked], depth[marked] ** 2).argmax()
    contrast = np.quantile(depth[labels == main], 0.9)
    strength = (depth / contrast).clip(max=1)
    mask = _gather(strength > 0.45)
    return Ink(strength, mask, _bounds(mask), float(contrast), rules)


def _without_rules(depth: np.ndarray, floor: float) -> tuple[np.ndarray, np.ndarray]:
    """Erase straight lines that overshoot the rest of the ink at both ends, as no bar or stem of a digit does."""
    marks = _gather(depth > floor)
    box = _bounds(marks)
    spans = marks[box].shape
    bands = {axis: band for axis in (0, 1) if (band := _rule_band(marks, axis, spans[axis])).any()}
    # Above an underline, the only upright line is the stem of a 1 or a 4, so the second try spares it.
    for axes in ((1, 0), (1,)):
        if not bands.keys() >= set(axes):
            continue
        rest, rules = depth, np.any([bands[axis] for axis in axes], axis=0)
        for axis in axes:
            line = marks & bands[axis]
            # A stroke survives where it is broader than the line, as when it crosses it, or where it is darker.
            broad = _runs(rest, round(_stroke_width(line)) + 2, 1 - axis)
            rest = np.where(bands[axis] & (rest < 1.3 * np.quantile(depth[line], 0.7)), broad, rest)
        if (rest > floor).any():
            inner = _bounds(_gather(rest > max(floor, 0.45 * rest.max())))
            extent = max(depth[inner].shape)
            overshoot = min(min(inner[a].start - box[a].start, box[a].stop - inner[a].stop) for a in axes)
            if overshoot > 0.08 * extent and 1.15 * extent < max(spans[axis] for axis in axes) < 12 * extent:
                return rest, rules
    return depth, np.zeros_like(marks)


def _rule_band(marks: np.ndarray, axis: int, span: int) -> np.ndarray:
    """The surroundings of thin lines that run along `axis` for most of `span`, give or take two degrees."""
    widened = ndimage.maximum_filter1d(marks, 3 + 2 * (span // 80), 1 - axis)
    band = _runs(widened, int(0.85 * span) + 1, axis)
    if not (marks & band).any() or _stroke_width(marks & band) > 0.04 * span:
        return np.zeros_like(marks)
    return ndimage.maximum_filter(band, 3)


def _runs(values: np.ndarray, length: int, axis: int) -> np.ndarray:
    return ndimage.grey_opening(values, (1, length) if axis else (length, 1), mode="constant")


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


def _is_strokes(ink: Ink) -> bool:
    return ink.extent >= 8 and ink.thickest < 0.42 * ink.extent


def _outline_fit(ink: Ink, edges: np.ndarray) -> float:
    """Large for a slender mark whose whole outline follows edges, unlike a shadow or the inside of a loop."""
    outline = ink.mask & ~ndimage.minimum_filter(ink.mask, 3)
    along = edges[outline]
    if not along.size:
        return 0
    return float(len(along) * along.mean() * np.quantile(along, 0.1) * (0.5 - ink.thickest / ink.extent))


def _untidiness(ink: Ink, grey: np.ndarray) -> float:
    """Near 0 for even strokes on a plain ground, and about 2 for an object in a scene.

    No single sign tells a grainy pencil line from a bird in the sky, so five are added up.
    """
    margin = ink.extent // 4 + 2
    near = tuple(slice(max(0, side.start - margin), side.stop + margin) for side in ink.box)
    clutter = (ink.strength[near] * ~ink.halo[near]).mean()
    lumpiness = max(0, ink.thickest / max(ink.width, 2) - 1.8)  # Crossing strokes reach about 1.8.
    patchiness = max(0, 0.9 - np.median(ink.strength[ink.mask]))
    height, width = ink.mask[ink.box].shape
    squatness = np.clip(width / height - 1.1, 0, 0.5)  # Capped, so that a clean dash or a row of digits is still ink.
    return float(7 * _texture(ink, grey) + 5 * clutter + lumpiness + 3 * patchiness + squatness)


def _texture(ink: Ink, grey: np.ndarray) -> float:
    """The ground's typical detail against the ink's contrast, at a scale too coarse for noise and ruled lines."""
    scale = min(1, 32 / max(grey.shape))
    detail = np.abs(ndimage.laplace(_resize(grey / 255, scale)))
    ground = ~ndimage.maximum_filter(_resize(ink.mask | ink.rules, scale) > 0, 3)
    return float(np.median(detail[ground]) * 255 / ink.contrast) if ground.any() else 0


def _is_two_tone(ink: Ink) -> bool:
    return bool(np.mean(ink.strength[ink.strength > 0.1] > 0.9) > 0.8)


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
