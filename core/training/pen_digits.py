"""Made-up digits in the forms that people write, with those that MNIST lacks, such as a flagged 1 and a crossed 7.

They come from the same pen as the made-up glyphs, so that a network cannot tell the two by the look of their ink.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from .pen import POINTS, Hand, spline

# A form is a few strokes. A stroke is a smooth curve through knots, each an x and a y from 0 to 9, with y downwards.
FORMS = (
    (
        "50 12 05 28 59 88 95 82 50 31",
        "60 21 04 18 49 87 94 71 50",
        "31 04 18 49 87 93 70 30 12",
        "40 13 17 49 87 82 40",
        "61 30 03 17 49 87 83 50 21",
    ),
    (
        "50 49",
        "23 60, 60 69",
        "15 60, 60 69",
        "06 43 70, 70 69",
        "06 53 90, 90 79",
        "07 90, 90 79",
        "07 44 70, 70 74 79",
        "32 50, 50 59, 19 99",
        "14 50, 50 59, 19 99",
    ),
    (
        "12 30 70 83 56 09, 09 99",
        "12 40 71 74 48 19 07 26 58 99",
        "11 50 82 55 18 19 48 98",
        "23 11 50 82 65 19, 19 48 79 98",
        "21 50 62 45 19, 19 58 99",
        "02 40 71 64 27 09, 09 37 68 98",
    ),
    (
        "11 50 81 73 34, 34 75 97 69 29 08",
        "10 80, 80 34, 34 74 96 78 39 08",
        "12 30 70 72 44, 44 85 87 59 19",
        "21 60 82 54 34 64 96 78 39 07",
        "10 60 81 34, 34 74 86 58 29",
    ),
    (
        "20 05, 05 95, 70 79",
        "40 06, 06 96, 63 69",
        "70 06, 06 96, 70 79",
        "10 13 24 54 83, 80 79",
        "60 05, 05 95, 60 59",
        "30 14 25 85, 82 69",
        "20 04, 04 84, 80 89",
        "69 60, 60 15 26 96",
    ),
    (
        "90 20, 20 14, 14 53 85 88 49 08",
        "91 30, 30 13, 13 64 86 68 29 07",
        "90 41 22 24 65 87 59 18",
        "80 10, 10 14, 14 54 86 78 49 19",
        "90 31, 30 24, 24 54 76 58 09",
    ),
    (
        "70 31 05 18 49 87 75 45 17",
        "60 23 16 39 78 86 55 26 28",
        "81 50 12 06 39 78 96 64 25 06",
        "50 14 17 49 87 65 38",
    ),
    (
        "00 90, 90 39",
        "00 90, 90 39, 25 95",
        "01 40 80, 80 64 49, 15 94",
        "02 10, 10 90, 90 49",
        "02 10, 10 80, 80 49, 35 95",
        "10 41 80, 80 59, 25 95",
        "00 70, 70 59, 15 95",
        "01 30 70, 70 69, 35 95",
    ),
    (
        "81 50 11 23 66 88 49 18 26 63 81",
        "50 21 23 54 83 81 50, 54 15 18 59 98 85 54",
        "60 20 13 55 77 59 19 26 63 90",
        "71 40 12 44 86 79 29 16 54 82 60",
    ),
    (
        "81 50 11 13 44 82, 81 75 69",
        "81 50 11 03 35 73 81, 81 85 78 49 18",
        "70 30 02 24 63 80, 80 49",
        "83 44 13 21 60 92 86 58 19",
        "71 40 11 13 44 72, 72 86 69 29 08",
        "81 50 11 14 55 83, 80 89",
    ),
)


def _strokes(form: str) -> list[Tensor]:
    return [torch.tensor([[*map(int, knot)] for knot in stroke.split()]) / 9 - 0.5 for stroke in form.split(",")]


def digit_points(hand: Hand, form: str) -> Tensor:
    """Drawings of one form. Each knot strays, and strokes that share a knot still meet there, or nearly so."""
    strokes = _strokes(form)
    knots, which = torch.cat(strokes).unique(dim=0, return_inverse=True)
    moved = (knots + hand.normal(0.05, len(knots), 2) * hand.uniform(0.3, 1.2))[:, which]
    moved = moved + hand.normal(0.012, len(which), 2)
    lengths = torch.stack([stroke.diff(dim=0).norm(dim=1).sum() for stroke in strokes]).cumsum(0)
    counts = (POINTS * lengths / lengths[-1]).round().int().diff(prepend=torch.zeros(1, dtype=torch.int32)).tolist()
    curves = torch.block_diag(*(spline(len(stroke), count) for stroke, count in zip(strokes, counts, strict=True)))
    x, y = (curves @ moved).split(1, 2)
    # The digit's waist moves up or down, and one half is wider than the other.
    width = hand.uniform(0.4, 1.05) * (1 + hand.normal(0.25) * y)
    return torch.cat([x * width, y + hand.normal(0.22) * (y * y - 0.25)], 2)


def pen_digits(count: int, digits: Sequence[int], generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """About so many images [N,1,32,32], the same number for each of the `digits`, and their places among those."""
    images, labels = [], []
    for label, digit in enumerate(digits):
        for form in FORMS[digit]:
            hand = Hand(generator, max(count // len(digits) // len(FORMS[digit]), 1))
            images.append(hand.write(digit_points(hand, form)))
            labels.append(torch.full([hand.count], label))
    return torch.cat(images), torch.cat(labels)
