"""What a user's network answers on a study's own images, so that no study is ever reused for another network.

Weights do not say what `forward` or the preprocessing does, and a few probe images need not show it. So a plan holds a
sketch of the network's logits for its clean, foreign and shifted images, and whoever continues it must answer alike.
"""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from ..backbones.module.identity import DIRECTIONS, sketch
from ..backbones.module.network import Network
from ..runtime.devices import full_precision

Answers = dict[str, list[float]]  # "means", and for a network that ignores the seed also their "errors".

REPEATS = 16  # Passes for each image, where no pass can be repeated.
ROUNDING = 1e-4  # Of a sketch's size. Machines differ by about a hundredth of this.
SURPRISE = 5  # In standard deviations. Chance alone very rarely goes that far.


@torch.no_grad()
def sketches_of(network: Network, images: Tensor, seed: int) -> Tensor:
    """[R,N,DIRECTIONS] under one fixed draw or under every member. R is 1 unless the network ignores the seed."""
    repeats, draws = REPEATS if network.why_not_fixed else 1, network.members or 1
    with full_precision(network.device):
        return torch.stack([sketch(network.logits(images, draws, seed)) for _ in range(repeats)])


def as_answers(parts: Sequence[Tensor]) -> Answers:
    """Several results of `sketches_of`, in the form that a plan stores."""
    sketches = torch.cat(list(parts), dim=1).flatten(1)
    columns = {"means": sketches.mean(0)}
    if len(sketches) > 1:
        columns["errors"] = sketches.std(0) / len(sketches) ** 0.5
    return {name: [float(f"{value:.6g}") for value in values.tolist()] for name, values in columns.items()}


def agree(first: Mapping[str, list[float]], second: Mapping[str, list[float]]) -> bool:
    """Whether two networks answer alike, but for rounding and for chance that no seed controls."""
    if first.keys() != second.keys() or any(len(first[name]) != len(second[name]) for name in first):
        return False
    if not first:
        return True
    old, new = (
        {name: torch.tensor(each[name]).double().view(-1, DIRECTIONS) for name in each} for each in (first, second)
    )
    sizes = old["means"].norm(dim=1, keepdim=True)
    rounding, gaps = ROUNDING * (sizes + sizes.median()) + 1e-12, old["means"] - new["means"]
    if "errors" not in old:
        return bool((gaps.abs() <= rounding).all())
    variances = old["errors"].square() + new["errors"].square() + rounding.square()
    return _is_chance(gaps / variances.sqrt(), (old["errors"].square() - new["errors"].square()) / variances)


def _is_chance(gaps: Tensor, spreads: Tensor) -> bool:
    """For gaps between means in standard errors, and relative gaps between variances, both [N,DIRECTIONS]."""
    # A gap follows about Student's t with 30 degrees of freedom, whose square has this mean and this deviation.
    overall = gaps.square().mean() <= 1.07 + SURPRISE * 1.6 / len(gaps) ** 0.5
    # By chance each gap is as often positive as negative, whatever the noise is like.
    signed = torch.cat([gaps, spreads], dim=1)
    unbiased = (signed.sum(0).abs() <= SURPRISE * signed.norm(dim=0) + 1).all()
    return bool(overall and unbiased and gaps.abs().max() <= 2 * SURPRISE)
