"""Made-up characters: pen strokes from random numbers alone, with no font and no letter's shape behind them.

They follow habits that most scripts share. Strokes run between a few places, start where another ends or from its
middle, and are often mirrored. By chance some look like a letter, and a few like a digit.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle, islice

import torch
from torch import Tensor

from .pen import POINTS, Hand, spline
from .pen_digits import FORMS, digit_points

CHUNK = 100
STROKES = 6
ALONG = torch.linspace(0, 1, POINTS // STROKES)[:, None]
# The digits that are no digit when they are flipped along these axes. Others stay one: a mirrored 2 is a 5.
NO_DIGIT = {(3,): (3, 4, 6, 7, 9), (2,): (4, 6, 7, 9), (2, 3): (3, 4, 7)}


def _place(hand: Hand) -> Tensor:
    """A point of a 3×3 grid, or now and then any point."""
    return (hand.uniform(-1.35, 1.35, 1, 2).round() / 2).where(hand.chance(0.85), hand.uniform(-0.5, 0.5, 1, 2))


def _stroke(hand: Hand, start: Tensor, end: Tensor, curved: Tensor) -> Tensor:
    """A straight line, or where it is `curved`, a bow to one side that may be as deep as a cup."""
    across = (end - start).flip(2) * torch.tensor([1, -1])
    depth = hand.uniform(0.15, 1).where(hand.chance(0.5), hand.uniform(-1, -0.15)) * curved
    bow = (across / across.norm(dim=2, keepdim=True).clamp_min(1e-3)) * depth * (math.pi * ALONG).sin()
    return start.lerp(end, (1 - (math.pi * ALONG).cos()).where(curved, 2 * ALONG) / 2) + bow


def _built(hand: Hand) -> Tensor:
    """Two to six strokes. In a symmetric glyph, every second stroke mirrors the one before."""
    symmetric, curviness = hand.chance(0.45), hand.uniform(-0.5, 0.7)
    mirror = torch.tensor([-1, 1]).where(hand.chance(0.6), torch.tensor([1, -1]))
    used = (2 + 5 * hand.uniform(0, 1) ** 1.7).long()
    used += symmetric * (used % 2)
    strokes, end = list[Tensor](), _place(hand)
    for number in range(STROKES):
        start = end
        if strokes:
            middle = hand.one_of(torch.stack(strokes, 1)[:, :, len(ALONG) // 2])
            start = end.where(hand.chance(0.5), middle.where(hand.chance(0.4), _place(hand)))
            start = strokes[0][:, :1].where(hand.chance(0.15), start)
        end = _place(hand)
        for _ in range(3):
            end = end.where((end - start).norm(dim=2, keepdim=True) > 0.3, _place(hand))
        # Many strokes are level or upright.
        end = start.where(hand.chance(0.3) & ((end - start).abs() == (end - start).abs().amin(2, keepdim=True)), end)
        stroke = _stroke(hand, start, end, hand.uniform(0, 1) < curviness)
        if number % 2:
            stroke = (strokes[-1] * mirror).where(symmetric, stroke)
        end = stroke[:, -1:]
        strokes.append(stroke)
    slips = [stroke + hand.normal(0.025, 1, 2).lerp(hand.normal(0.035, 1, 2), ALONG) for stroke in strokes]
    return _proportioned(hand, torch.cat([slip.where(at < used, slips[0]) for at, slip in enumerate(slips)], 1))


def _proportioned(hand: Hand, points: Tensor) -> Tensor:
    """Give drawings a height of 1 and a width like a character's, unless they are flat."""
    points = points / (points.amax(1, keepdim=True) - points.amin(1, keepdim=True)).clamp_min(0.3)
    width = hand.uniform(0.55, 1.15).where(hand.chance(0.75), hand.uniform(1, 2))
    return points * torch.cat([width, hand.uniform(1, 1)], 2)


def _flowing(hand: Hand) -> Tensor:
    """One line through a few points, smooth or with corners. Some drift sideways, as joined writing does."""
    count = int(hand.uniform(4, 11)[0])
    knots = hand.uniform(-0.5, 0.5, count, 2)
    drift = torch.stack([torch.linspace(-0.5, 0.5, count), 0.5 - torch.arange(count) % 2], 1)
    drift = (drift * hand.uniform(-1, 1, 1, 2).sign()).lerp(knots, hand.uniform(0.05, 0.7))
    knots = drift.where(hand.chance(0.75), drift.flip(2)).where(hand.chance(0.4), knots)
    corners = torch.nn.functional.interpolate(knots.mT, POINTS, mode="linear", align_corners=True).mT
    return _proportioned(hand, corners.where(hand.chance(0.35), spline(count, POINTS) @ knots))


def _winding(hand: Hand) -> Tensor:
    """An open arc, or a line that winds inwards."""
    along = torch.linspace(0, 1, POINTS)[:, None]
    is_arc = hand.chance(0.6)
    angles = (
        hand.uniform(0, 2 * math.pi) + 2 * math.pi * hand.uniform(0.4, 0.8).where(is_arc, hand.uniform(1.3, 3)) * along
    )
    radii = 1 - along * hand.uniform(0, 0.25).where(is_arc, hand.uniform(0.6, 1))
    return _proportioned(hand, radii * torch.cat([angles.cos(), angles.sin() * hand.uniform(-1, 1).sign()], 2))


def _digit(hand: Hand, forms: Sequence[str]) -> Tensor:
    return digit_points(hand, forms[int(hand.uniform(0, len(forms) - 1e-3)[0])])


def _together(first: Tensor, second: Tensor) -> Tensor:
    """Two drawings as one, with their points thinned out."""
    both = torch.cat([first, second], 1)
    return both[:, torch.linspace(0, both.shape[1] - 1, POINTS).round().long()]


def _overwritten(hand: Hand, forms: Sequence[str]) -> Tensor:
    """A digit with one long stroke too many, which mostly stands clear of it."""
    digit, tries = _digit(hand, forms), []
    for _ in range(6):
        start = hand.one_of(digit).where(hand.chance(0.4), _place(hand))
        tries.append(_stroke(hand, start, 1.2 * _place(hand), hand.chance(0.3)))
    strokes = torch.stack(tries, 1)
    lengths = (strokes[:, :, -1] - strokes[:, :, 0]).norm(dim=2)
    clear = (torch.cdist(strokes, digit[:, None, ::3]).amin(3) > 0.13).float().mean(2) * lengths
    return _together(digit, strokes.take_along_dim(clear.clamp_max(0.55).argmax(1).view(-1, 1, 1, 1), 1)[:, 0])


def _compound(hand: Hand, forms: Sequence[str]) -> Tensor:
    """Two drawings side by side or one above the other, which may overlap."""
    lots = hand.uniform(0, 1, 2)[0]
    parts = [_built(hand) if lot < 0.4 else _flowing(hand) if lot < 0.8 else _digit(hand, forms) for lot in lots]
    first, second = ((part - part.mean(1, keepdim=True)) * hand.uniform(0.5, 1, 1, 2) for part in parts)
    axis = torch.tensor([1, 0]).where(hand.chance(0.6), torch.tensor([0, 1]))
    return _proportioned(hand, _together(first, second + axis * hand.uniform(0.3, 0.9) + hand.normal(0.12, 1, 2)))


def glyphs(count: int, digits: Sequence[int], generator: torch.Generator) -> Iterator[Tensor]:
    """About so many images, as chunks [100,1,32,32] in which the families take turns. Some have `digits` as parts."""
    # A 1 is no part, as it becomes another digit so easily.
    forms, hand = [form for digit in digits if digit != 1 for form in FORMS[digit]], Hand(generator, CHUNK)
    with_digits = partial(_compound, forms=forms), partial(_overwritten, forms=forms)
    families: list[Callable[[Hand], Tensor]] = [*[_built] * 10, *[_flowing] * 4, *with_digits * 2, _winding]
    return (hand.write(family(hand)) for family in islice(cycle(families), math.ceil(count / CHUNK)))


def mirrored(images: Tensor, digits: Tensor) -> Tensor:
    """All mirror images of these digits [N,1,H,W] that are no digit themselves."""
    return torch.cat(
        [images[torch.isin(digits, digits.new_tensor(kept))].flip(axes) for axes, kept in NO_DIGIT.items()]
    )
