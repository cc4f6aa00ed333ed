"""Learning what the cues mean, with no foreign image at hand.

Landmarks are made several times over, each time without some classes, some images and some shifts. What was left out
then plays the part of new classes, of further images of the known ones, and of damage that nobody foresaw.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ...runtime.errors import DoubtscopeError
from ...runtime.seeds import stream
from ..linear import lowest_among, minimise
from .examples import Examples
from .head import Odds
from .landmarks import GRAPHIC, NEIGHBOURS, NOVELTIES, Landmarks

CLASS_GROUPS, IMAGE_GROUPS, SHIFT_GROUPS, LEAST_ROUNDS = 8, 4, 3, 6
MOST_ASKED = 500  # So many examples of each kind are looked at in a round.
PENALTY = 1e-2
GRAPHIC_SLOPE, LEAST_GRAPHIC = 16, 0.12
FALSE_ALARMS = 0.025  # The mean chance of being foreign that clean images may get.
PATIENCE = 10  # With so many validation images, half of the difference that they show is believed.


class Rehearsed(NamedTuple):
    """The cues of each kind of example, as landmarks that did not know them saw them."""

    clean: Tensor
    damaged: Tensor
    unforeseen: Tensor  # Damaged by a shift that was left out.
    new: Tensor
    new_and_damaged: Tensor


def rehearse(examples: Examples, graphics: Tensor, on_round: Callable[[int, int], object]) -> Rehearsed:
    rounds = [*_rounds(examples, graphics, on_round)]
    rehearsed = Rehearsed(*map(torch.cat, zip(*rounds, strict=True))) if rounds else None
    if not rehearsed or not all(map(len, rehearsed)):
        raise DoubtscopeError("Familiarity needs several training images of at least two classes.")
    return rehearsed


def _rounds(examples: Examples, graphics: Tensor, on_round: Callable[[int, int], object]) -> Iterator[list[Tensor]]:
    present, classes = examples.labels.unique(return_inverse=True)
    groups, clean, generator = min(len(present), CLASS_GROUPS), examples.is_clean, stream(0, "rehearsal")
    for number in range(rounds := max(groups, LEAST_ROUNDS)):
        on_round(number, rounds)
        new = classes % groups == number % groups
        asked = ~new & (examples.sources % IMAGE_GROUPS == number % IMAGE_GROUPS)
        unforeseen = ~clean & (examples.shifts % SHIFT_GROUPS == number % SHIFT_GROUPS)
        known = ~(new | asked | unforeseen)
        if (known & clean).sum() >= NEIGHBOURS:
            landmarks = Landmarks.of(examples.take(known), graphics)
            kinds = asked & clean, asked & ~clean & ~unforeseen, asked & unforeseen, new & clean, new & ~clean
            rows = [kind.nonzero()[:, 0] for kind in kinds]
            rows = [each[torch.randperm(len(each), generator=generator)[:MOST_ASKED]] for each in rows]
            yield [landmarks.cues(examples.take(each).features) for each in rows]
    on_round(rounds, rounds)


def weights_for(rehearsed: Rehearsed, validation: Tensor) -> Tensor:
    """The weights of the `Odds`, with a sharpness of 1. `validation` has the real landmarks' cues for clean images."""
    # Landmarks of all the examples lie a little nearer to every image than a round's did.
    drift = (validation.mean(0) - rehearsed.clean.mean(0)) * len(validation) / (len(validation) + PATIENCE)
    clean, damaged, unforeseen, new, new_and_damaged = (cues + drift for cues in rehearsed)
    scaling = standardising(torch.cat([clean, damaged, unforeseen, new]))
    # The cues of novelty count alike. Weights that suit the classes at hand do worse on the next new class.
    novelty = standardising(torch.cat([clean, new]))
    novelty = torch.stack([novelty[:NOVELTIES].sum(0), constant := novelty[-1]])

    def three_kinds(of_damage: Tensor, of_novelty: Tensor) -> Tensor:
        layer = torch.stack([0 * constant, of_damage @ scaling, of_novelty @ novelty])
        losses = (_nll(cues, layer, kind) for cues, kind in ((clean, 0), (damaged, 1), (unforeseen, 1), (new, 2)))
        return sum(losses) / 4 + PENALTY * (of_damage[:-1].square().sum() + of_novelty[0].square()) / 2

    def two_kinds(row: Tensor) -> Tensor:
        layer = torch.stack([0 * constant, row @ scaling])
        losses = _nll(torch.cat([damaged, unforeseen]), layer, 0) + _nll(new_and_damaged, layer, 1)
        return losses / 2 + PENALTY * row[:-1].square().sum() / 2

    of_damage, of_novelty = minimise(three_kinds, torch.zeros_like(constant), constant.new_zeros(2))
    # Where the user's own images are graphics, as handwriting is, it takes more to count as a foreign one.
    limit = max(LEAST_GRAPHIC, float(torch.cat([clean, damaged])[:, GRAPHIC].quantile(0.99)))
    rows = Odds(
        damaged=of_damage @ scaling,
        new=of_novelty @ novelty,
        graphic=GRAPHIC_SLOPE * (torch.eye(len(constant)).to(constant)[GRAPHIC] - limit * constant),
        new_if_damaged=minimise(two_kinds, torch.zeros_like(constant))[0] @ scaling,
        caution=0 * constant,
        sharpness=0 * constant,
    )
    foreign = Odds.of(clean, torch.stack(rows)).foreign
    cautions = [-step / 20 for step in range(200)]
    caution = lowest_among(cautions, lambda caution: abs(float((foreign + caution).sigmoid().mean()) - FALSE_ALARMS))
    return torch.stack(rows._replace(caution=caution * constant))


def standardising(cues: Tensor) -> Tensor:
    """The matrix that gives each cue a mean of 0 and a deviation of 1, and passes the constant on.

    It drops the cue for graphics, which has its own rule, and any cue that does not vary. Those that compare classes
    do not, where a round knows just one.
    """
    deviations, means = torch.std_mean(cues, dim=0)
    scales = torch.where(deviations > 1e-3, 1 / deviations, 0)
    scales[GRAPHIC] = 0
    matrix = F.pad(scales, (0, 1), value=1).diag()
    matrix[:-1, -1] = -means * scales
    return matrix


def _nll(cues: Tensor, layer: Tensor, kind: int) -> Tensor:
    return -(F.pad(cues, (0, 1), value=1) @ layer.T).log_softmax(1)[:, kind].mean()
