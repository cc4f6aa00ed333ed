"""Pictures that imitate handwriting on the drawing pad. They are for testing only, and no model trains on them.

The fonts come from Debian:

    apt-get install fonts-breip fonts-bwht fonts-comic-neue fonts-humor-sans fonts-kiloji fonts-klee \
        fonts-nanum-extra fonts-seto fonts-yusei-magic hershey-fonts-data
"""

import sys
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from .measure_uploads import PEN_PATHS, Rng, trace

Strokes = Sequence[np.ndarray]  # Each is points [P,2], x and y on a grid of 100. Strokes of over two points are curved.

SIDE, PEN = 280, 20  # As in pages/widgets/shared/frontend/pad.js.
SHARED = Path("/usr/share")
JAPANESE = ("kiloji.ttf", "KleeOne-Regular.ttf", "setofont.ttf")  # These also have Greek and Cyrillic.
KOREAN = ("NanumPen.ttf", "NanumBarunpenR.ttf")
LATIN = (
    *(f"BecauseWe{verb}-Regular.otf" for verb in ("Build", "Connect", "Create", "Learn", "Mentor", "Organize")),
    *("Breip.ttf", "ComicNeue-Regular.otf", "Humor-Sans.ttf", "YuseiMagic-Regular.ttf", *JAPANESE, *KOREAN),
)


@cache
def installed(folder: str, name: str) -> Path:
    return next((SHARED / folder).rglob(name), None) or sys.exit(f"The font {name} is missing. See scripts/hands.py.")


def from_font(character: str, fonts: Sequence[str], rng: Rng, width: float = PEN) -> Image.Image:
    """The character in one of these fonts, leaning and bent as by a hand, in strokes of about this width."""
    canvas, font = Image.new("L", (800, 800)), installed("fonts", str(rng.choice(fonts)))
    ImageDraw.Draw(canvas).text((400, 400), character, 255, ImageFont.truetype(font, 360), "mm")
    glyph = np.asarray(canvas.crop(canvas.getbbox()))
    places = np.mgrid[:SIDE, :SIDE] - SIDE / 2
    bends = [Image.fromarray(rng.normal(0, 5, (4, 4))).resize((SIDE, SIDE)) for _ in places]
    lean = (np.eye(2) + rng.normal(0, 0.08, (2, 2))) * max(glyph.shape) / rng.uniform(140, 200)
    sources = np.tensordot(lean, places + np.array(bends), 1) + np.reshape(glyph.shape, (2, 1, 1)) / 2
    ink = ndimage.map_coordinates(glyph, sources, order=1) > 127
    depth, distance = ndimage.distance_transform_edt(ink), ndimage.distance_transform_edt(~ink)
    # A stroke's mean depth is a quarter of its width. Strokes are only widened, as thinning would break them.
    growth = max(width - 4 * (depth[ink].mean() - 0.5), 0) / 2
    return Image.fromarray((255 * (growth + 1 - distance).clip(0, 1)).astype(np.uint8))


def from_strokes(strokes: Strokes, rng: Rng, tremor: float = 2) -> Image.Image:
    """The strokes drawn with the pad's pen, at some size. Strokes that share a point still meet there."""
    size, moved = rng.uniform(0.7, 1), cache(lambda x, y: np.array([x, y]) + rng.normal(0, tremor, 2))
    unsteady = [50 + size * (np.array([moved(*point) for point in each]) - 50) for each in strokes]
    return trace(unsteady, rng, PEN - 1)  # Pillow's circles are a pixel wider than their diameter.


def straight(*points: ArrayLike) -> Strokes:
    return [np.array(pair, float) for pair in pairwise(points)]


def hershey(character: str) -> Strokes:
    """A character of Hershey's Simplex Roman, a font of single strokes. Each letter in its file is one coordinate."""
    line = installed("hershey-fonts", "futural.jhf").read_text().splitlines()[ord(character) - ord(" ")]
    runs = (np.frombuffer(run.encode(), np.uint8).reshape(-1, 2) - float(ord("R")) for run in line[10:].split(" R"))
    return [stroke for run in runs for stroke in straight(*(50 + 3.8 * run))]


def plain_digit(digit: int) -> Strokes:
    return [np.reshape(stroke, (-1, 2)) for stroke in PEN_PATHS[digit]]


def continental_one(rng: Rng) -> Strokes:
    """A 1 with an upstroke of a quarter to two thirds of its height. One in four also has a foot."""
    length, angle = rng.uniform(20, 55), np.radians(rng.uniform(28, 50))
    foot = straight((36, 90), (78, 90)) if rng.random() < 0.25 else []
    return [*straight((60 - length * np.sin(angle), 10 + length * np.cos(angle)), (60, 10), (57, 90)), *foot]


def crossed_seven(rng: Rng) -> Strokes:
    end, height, reach = rng.uniform(35, 60), rng.uniform(45, 58), rng.uniform(12, 24)
    middle = np.interp(height, (12, 90), (76, end))
    return [*straight((24, 13), (76, 12), (end, 90)), *straight((middle - reach, height), (middle + reach, height))]


def zigzag(rng: Rng) -> Strokes:
    """Five to nine strokes, across or down. With fewer it would be a letter, or a 2 or a 3."""
    along, reach = np.linspace(8, 92, rng.integers(6, 11)), rng.uniform(15, 40)
    points = np.stack([along, 50 + reach * rng.choice([-1, 1]) * (-1) ** np.arange(len(along))], axis=1)
    return straight(*points[:, :: rng.choice([-1, 1])])


def spiral(rng: Rng) -> Strokes:
    shares = np.linspace(0, 1, 24)
    turned = rng.random() + rng.choice([-1, 1]) * rng.uniform(1.75, 3) * shares
    points = (3 + 45 * shares) * np.exp(2j * np.pi * turned)
    return [50 + np.stack([points.real, points.imag], axis=1)]


def plus(rng: Rng) -> Strokes:
    wide, high = rng.uniform(28, 42, 2)
    return [*straight((50 - wide, 50), (50 + wide, 50)), *straight((50, 50 - high), (50, 50 + high))]


def dot(rng: Rng) -> Strokes:
    """A click, or a click in which the pointer slips."""
    start = rng.uniform(25, 75, 2)
    return straight(start, start + rng.integers(2) * rng.normal(0, 1, 2))


SCRIBBLES: dict[str, Callable[[Rng], Strokes]] = {"zigzag": zigzag, "spiral": spiral, "plus": plus, "dot": dot}
