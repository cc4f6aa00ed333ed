"""Logistic regression on frozen features, which every linear head on them is built from.

The loss is Σ wᵢ·NLLᵢ + ½·strength·‖W − W₀‖², where W₀ is a start's layer, or else zero. So that a strength means the
same for every backbone, the features are first centred, and scaled by one number to a root mean square length of 1.
This is scikit-learn's `LogisticRegression` on such features with C = 1/strength, except that the bias is not quite
free: it has a faint penalty, which keeps it finite for a class without images.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..training.features import FeatureTask

STRENGTHS = tuple(10 ** (-step / 2) for step in range(-4, 11))  # From 100 down to 0.00001.
BIAS_STRENGTH = 1e-4
ITERATIONS, HISTORY = 200, 10


class Linear(NamedTuple):
    layer: Tensor  # [K,D+1]
    strength: float


@torch.inference_mode(False)
@torch.enable_grad()
def minimise(loss: Callable[..., Tensor], *guesses: Tensor) -> list[Tensor]:
    """The arguments of the lowest loss, by L-BFGS."""
    arguments = [each.clone().requires_grad_() for each in guesses]
    optimiser = torch.optim.LBFGS(
        arguments, max_iter=ITERATIONS, history_size=HISTORY, tolerance_change=1e-7, line_search_fn="strong_wolfe"
    )

    def step() -> Tensor:
        optimiser.zero_grad()
        (value := loss(*arguments)).backward()
        return value.detach()

    optimiser.step(step)
    return [each.detach() for each in arguments]


@torch.inference_mode(False)
@torch.no_grad()
def fit_linear(
    features: Tensor,
    labels: Tensor,
    classes: int,
    strength: float,
    weights: Tensor | None = None,
    *,
    centre: Tensor | None = None,
    guess: Tensor | None = None,
) -> Tensor:
    """The layer [K,D+1] for features [N,D+1] and labels [N], by L-BFGS.

    `weights` [N] weigh the images. The penalty pulls towards the layer `centre`, and the search begins at `guess`.
    """
    mean, labels = features[:, :-1].mean(0), labels.to(features.device)
    scale = (features[:, :-1] - mean).square().sum(1).mean().sqrt().clamp_min(1e-12)
    # With its constant as small as a typical direction of the features, the bias is about as easy to find as they are.
    constant = (features.shape[1] - 1) ** -0.25
    inputs = F.pad((features[:, :-1] - mean) / scale, (0, 1), value=constant)
    weights = torch.ones_like(inputs[:, 0]) if weights is None else weights.to(inputs)
    centre = features.new_zeros(classes, features.shape[1]) if centre is None else centre
    offsets, first = features @ centre.T, (centre if guess is None else guess) - centre
    bias = (first[:, -1] + first[:, :-1] @ mean) / constant
    penalties = F.pad(torch.full_like(mean, strength), (0, 1), value=BIAS_STRENGTH * constant**2)

    def loss(change: Tensor) -> Tensor:
        losses = F.cross_entropy(offsets + inputs @ change.T, labels, reduction="none")
        return weights @ losses + (penalties * change.square()).sum() / 2

    (change,) = minimise(loss, torch.cat([first[:, :-1] * scale, bias[:, None]], dim=1))
    matrix = change[:, :-1] / scale
    return centre + torch.cat([matrix, (constant * change[:, -1] - matrix @ mean)[:, None]], dim=1)


def best_linear(
    features: Tensor,
    labels: Tensor,
    classes: int,
    held_out: tuple[Tensor, Tensor],
    weights: Tensor | None = None,
    *,
    centre: Tensor | None = None,
    strengths: Sequence[float] = STRENGTHS,
    on_step: Callable[[int, int], object] = lambda done, total: None,
) -> Linear:
    """Weaken the penalty step by step, for as long as that lowers the NLL of the `held_out` features and labels.

    Each class is also credited with a share of one held-out mistake. A few easy images would otherwise ask for a head
    that is never in doubt.
    """
    held, truth = held_out[0], held_out[1].to(features.device)
    best, lowest = None, torch.inf
    for step, strength in enumerate(strengths):
        on_step(step, len(strengths))
        layer = fit_linear(features, labels, classes, strength, weights, centre=centre, guess=best and best.layer)
        cost = cautious_nll(held @ layer.T, truth)
        if best and cost >= lowest:
            break
        best, lowest = Linear(layer, strength), cost
    on_step(len(strengths), len(strengths))
    assert best
    return best


def cautious_nll(logits: Tensor, labels: Tensor) -> float:
    """The mean NLL of logits [N,K], as if one more image had turned up whose label is anyone's guess."""
    return float(F.cross_entropy(logits, labels.to(logits.device), label_smoothing=1 / (len(labels) + 1)))


def lowest_among(values: Sequence[float], cost: Callable[[float], float]) -> float:
    """The value of lowest cost, by bisection. The cost must fall and then rise."""
    return values[bisect_left(range(len(values) - 1), True, key=lambda at: cost(values[at + 1]) >= cost(values[at]))]


def linear_for(task: FeatureTask) -> Linear:
    """The best layer for the task's images. With a start, it is that network's layer, adapted to them."""
    return best_linear(
        task.training_features.values,
        task.training.labels,
        task.classes,
        (task.validation_features.values, task.validation.labels),
        centre=task.last_layer,
        on_step=lambda done, total: task.progress("Fitting a linear head", done, total),
    )


def layer_to_build_on(task: FeatureTask) -> Tensor:
    """The start's own last layer, or else one that is fitted now."""
    return linear_for(task).layer if task.last_layer is None else task.last_layer
