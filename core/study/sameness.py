"""What a user's network answers on a study's own images, so that no study is ever reused for another network.

Weights do not say what `forward` or the preprocessing does, and a few probe images need not show it. So a plan holds a
sketch of the network's logits for its clean, foreign and shifted images, and whoever continues it must answer alike.
"""

import math
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from ..backbones.fingerprints import DIRECTIONS, sketch
from ..data.datasets import Dataset
from ..model import Differentiable, Model
from ..runtime.devices import full_precision
from .batches import fetch, naming, shifted_images
from .plan import Answers, Plan

# A plan holds a network's answers for so many values or images of each unshifted set, and a share for each level.
ANSWERED_VALUES, ANSWERED_IMAGES, ANSWERED_SHARE = 2**24, 1000, 1 / 64
REPEATS = 16  # Passes for each image, where no pass can be repeated.
ROUNDING = 1e-4  # As a share of a sketch's size. Machines differ by about a hundredth of this.
SURPRISE = 5  # In standard deviations. Chance alone very rarely goes that far.


@torch.no_grad()
def sketches_of(model: Model, images: Tensor, seed: int) -> Tensor:
    """Sketches [R,N,DIRECTIONS] of one fixed draw or of all members. R is 1 unless the model ignores the seed."""
    repeats, sampling = (REPEATS, "random") if model.card.why_not_fixed else (1, "fixed")

    def logits() -> Tensor:
        if isinstance(model, Differentiable):
            return model.logits(images, model.members or 1, seed)
        return model.predict(images, model.members or 1, sampling, seed).clamp_min(1e-30).log()

    with full_precision(model.device):
        return torch.stack([sketch(logits()) for _ in range(repeats)])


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
    """Whether chance explains the means' `gaps`, in standard errors, and the variances' relative gaps, `spreads`."""
    # A gap follows about Student's t with 30 degrees of freedom, whose square has this mean and this deviation.
    overall = gaps.square().mean() <= 1.07 + SURPRISE * 1.6 / len(gaps) ** 0.5
    # By chance each gap is as often positive as negative, whatever the noise is like.
    signed = torch.cat([gaps, spreads], dim=1)
    unbiased = (signed.sum(0).abs() <= SURPRISE * signed.norm(dim=0) + 1).all()
    return bool(overall and unbiased and gaps.abs().max() <= 2 * SURPRISE)


def answers_for(model: Model, plan: Plan, sets: Mapping[str, Dataset]) -> Answers:
    """What a user's network answers for some images of every condition. A model file's weights decide all of that."""
    if not model.card.runs_users_code:
        return {}
    most = min(ANSWERED_IMAGES, max(ANSWERED_VALUES // math.prod(model.input_shape), 1))
    parts: list[Tensor] = []
    for condition in (each for each in plan.conditions if each.sampling == plan.samplings[0]):
        name, images = plan.data_of(condition), plan.count_of(condition)
        count = min(most, images)
        count = math.ceil(count * ANSWERED_SHARE) if condition.level else count
        first = len(parts) * count % (images - count + 1)  # Each has other images, and another draw.
        batch = fetch(plan, condition, sets[name], range(first, first + count))
        with naming(condition):
            parts.append(sketches_of(model, shifted_images(plan, batch, model.input_shape[0]), seed=len(parts)))
    return as_answers(parts)
