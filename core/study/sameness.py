"""What a user's network answers on a study's own images, so that no study is ever reused for another network.

Weights do not say what `forward` or the preprocessing does, and a few probe images need not show it. So a plan holds a
sketch of the network's logits for its clean, foreign and shifted images, and whoever continues it must answer alike.
The same goes for the shifts and scores that are the user's own functions.
"""

import math
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from ..backbones.fingerprints import DIRECTIONS, projected, sketch
from ..data.datasets import Dataset
from ..data.pixels import fit
from ..model import Differentiable, Model
from ..runtime.devices import full_precision
from ..runtime.seeds import stream
from .batches import fetch, naming, shifted_images
from .plan import CLEAN, Answers, Condition, Plan

# A plan holds a network's answers for so many values or images of each unshifted set, and a share for each level.
ANSWERED_VALUES, ANSWERED_IMAGES, ANSWERED_SHARE = 2**24, 1000, 1 / 64
SHIFTED_IMAGES, SCORED_IMAGES = 8, 64  # For each level of a user's shift, and for each set under a user's score.
NETWORKS = ("means", "errors")  # The answers that are the network's own.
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
    return {name: _rounded(values) for name, values in columns.items()}


def _rounded(values: Tensor) -> list[float]:
    return [float(f"{value:.6g}") for value in values.flatten().tolist()]


def agree(first: Mapping[str, list[float]], second: Mapping[str, list[float]]) -> bool:
    """Whether two networks answer alike, but for rounding and for chance that no seed controls."""
    if first.keys() != second.keys() or any(len(first[name]) != len(second[name]) for name in first):
        return False
    old, new = (
        {name: torch.tensor(each[name]).double().view(-1, DIRECTIONS) for name in each} for each in (first, second)
    )
    exact = [name for name in old if not ("errors" in old and name in NETWORKS)]
    if not all(((old[name] - new[name]).abs() <= _rounding(old[name])).all() for name in exact):
        return False
    if "errors" not in old:
        return True
    rounding, gaps = _rounding(old["means"]), old["means"] - new["means"]
    variances = old["errors"].square() + new["errors"].square() + rounding.square()
    return _is_chance(gaps / variances.sqrt(), (old["errors"].square() - new["errors"].square()) / variances)


def _rounding(sketches: Tensor) -> Tensor:
    sizes = sketches.norm(dim=1, keepdim=True)
    return ROUNDING * (sizes + sizes.median()) + 1e-12


def _is_chance(gaps: Tensor, spreads: Tensor) -> bool:
    """Whether chance explains the means' `gaps`, in standard errors, and the variances' relative gaps, `spreads`."""
    # A gap follows about Student's t with 30 degrees of freedom, whose square has this mean and this deviation.
    overall = gaps.square().mean() <= 1.07 + SURPRISE * 1.6 / len(gaps) ** 0.5
    # By chance each gap is as often positive as negative, whatever the noise is like.
    signed = torch.cat([gaps, spreads], dim=1)
    unbiased = (signed.sum(0).abs() <= SURPRISE * signed.norm(dim=0) + 1).all()
    return bool(overall and unbiased and gaps.abs().max() <= 2 * SURPRISE)


def answers_for(model: Model, plan: Plan, sets: Mapping[str, Dataset], answered: int = ANSWERED_IMAGES) -> Answers:
    """What all of the user's code answers. The network gets at most `answered` images of a set."""
    return _of_network(model, plan, sets, answered) | answers_of_functions(model, plan, sets)


def answers_of_functions(model: Model, plan: Plan, sets: Mapping[str, Dataset]) -> Answers:
    """Sketches of what the user's shifts make of some images at every level, and of their scores for every set."""

    def images(shift: str, level: float, most: int) -> Tensor:
        condition = Condition(plan.samplings[0], shift, level)
        batch = fetch(plan, condition, sets[plan.data_of(condition)], range(min(most, plan.count_of(condition))))
        return shifted_images(plan, batch, model.input_shape[0])

    answers = {}
    for name in plan.own_shifts:
        shifted = (images(name, level, SHIFTED_IMAGES).flatten(1) for level in plan.levels[name][1:])
        answers[f"shift {name}"] = _rounded(torch.cat([projected(each) for each in shifted]))
    for name in plan.functions.get("scores", ()):
        parts = [fit(images(each, 0, SCORED_IMAGES), model.input_shape) for each in (CLEAN, *plan.all_foreign)]
        scores = []
        for part in parts:  # The probabilities are made up, as the model's own may not repeat.
            logits = 3 * torch.randn(plan.draws, len(part), len(model.classes), generator=stream(0, "scored"))
            scores.append(plan.function("scores", name)(model, part, plan.seed, 0, logits.softmax(2)))
        answers[f"score {name}"] = _rounded(projected(torch.cat(scores)[:, None]))
    return answers


def _of_network(model: Model, plan: Plan, sets: Mapping[str, Dataset], answered: int) -> Answers:
    """What a user's network answers for some images of every condition. A model file's weights decide all of that."""
    if not model.card.runs_users_code:
        return {}
    most = min(answered, max(ANSWERED_VALUES // math.prod(model.input_shape), 1))
    parts: list[Tensor] = []
    for condition in (each for each in plan.conditions if each.sampling == plan.samplings[0]):
        name, images = plan.data_of(condition), plan.count_of(condition)
        count = min(most, images)
        count = math.ceil(count * ANSWERED_SHARE) if condition.level else count
        first = len(parts) * count % (images - count + 1)  # Each has other images, and another draw.
        batch = fetch(plan, condition, sets[name], range(first, first + count))
        with naming(condition):
            shifted = fit(shifted_images(plan, batch, model.input_shape[0]), model.input_shape)
            parts.append(sketches_of(model, shifted, seed=len(parts)))
    return as_answers(parts)
