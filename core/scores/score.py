"""What a score is, and the one call that computes any of them."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..data.pixels import as_batch, match_channels
from ..model import Model, sized_for
from ..runtime.code import found_in, names_code, parts_of
from ..runtime.devices import full_precision
from ..runtime.errors import DoubtscopeError, check_choice, check_range
from ..runtime.functions import name_of
from ..runtime.seeds import MAX_SEED
from . import DISTANCES, SCORES
from .outputs import outputs_of, why_no_features
from .own import OwnScore, needs_fitting
from .references import fit_reference, labelled_reference

REGRAD_PARTS = {
    "classes": "√p weights the classes, in place of p",
    "layers": "deeper layers weigh more",
    "copies": "gradients are averaged over noisy copies",
}
PREFERRED = ("regrad", "weight-perturbation")  # The default is the first of these that a model has.


class ScoreOptions(NamedTuple):
    seed: int
    start: int  # The first image's position, from which its noise follows.
    parts: Collection[str]  # The parts of REGrad that are switched on.


class Score(NamedTuple):
    """A way to score images. `compute(model, images, options)` gets a checked batch [N,C,H,W] and gives [N]."""

    title: str
    compute: Callable[[Any, Tensor, ScoreOptions], Tensor]
    obstacle: Callable[[Any], str | None] = lambda model: None  # Why it cannot score a model, if it cannot.


def check_score(model: Model, name: str) -> None:
    check_choice("score", name, [*SCORES, *DISTANCES])
    if reason := why_no_features(model) if name in DISTANCES else SCORES[name].obstacle(model):
        raise DoubtscopeError(reason)


def supported_scores(model: Model) -> list[str]:
    """The scores that this model gives for an image alone, with no reference."""
    return [name for name, score in SCORES.items() if not score.obstacle(model)]


@torch.no_grad()
def epistemic_score(
    model: Model,
    images: Tensor,
    method: str | Callable[..., Any] | None = None,
    seed: int = 0,
    *,
    parts: Collection[str] = tuple(REGRAD_PARTS),
    start: int = 0,
    reference: Any = None,
) -> Tensor:
    """Score how unfamiliar each of the `images` is to one network, as float64 [N] on the CPU. Higher is less familiar.

    The network is the mean of `model`, or its first member, so no posterior is needed.

    - `method` is "input-perturbation", "weight-perturbation", "exgrad", "regrad" or "energy", or one of the distances
      "mahalanobis", "relative-mahalanobis" and "nearest-neighbours". docs/attribution.md defines them. By default it
      is "regrad", or else the first of "weight-perturbation" and "input-perturbation" that the model has.
      It may also be a function of yours, "file.py:name" or a pytorch-ood detector, as docs/plug-in.md describes.
    - `reference` is the familiar images that a distance is measured from: a path, a data set, a loader, images or an
      (images, labels) pair. Each call puts up to 5,000 of them through the network, so score many images at once.
      A detector that needs fitting is fitted on them, as a copy.
    - `parts` are the parts of REGrad that are switched on.
    - An image's noise follows from the `seed` and its position, and `start` is the first image's position.
    """
    model = sized_for(model, as_batch(images).shape[1:])
    if method is None:
        method = next((name for name in PREFERRED if not SCORES[name].obstacle(model)), "input-perturbation")
    chosen: Any = found_in(*parts_of(str(method))) if names_code(method) else method
    if is_built_in := isinstance(chosen, str):
        check_score(model, chosen)
    name, is_distance = chosen if is_built_in else name_of(chosen), is_built_in and chosen in DISTANCES
    if is_distance and reference is None:
        raise DoubtscopeError(
            f"{name} compares images with familiar ones. Give those to epistemic_score as reference=, "
            "or run a study, which ranks it."
        )
    if reference is not None and not (is_distance or needs_fitting(chosen)):
        raise DoubtscopeError(f"{name} takes no reference. These do: {', '.join(DISTANCES)}, and detectors that fit.")
    check_range("The seed", seed, 0, MAX_SEED, whole=True)
    check_range("The first image's position", start, 0, MAX_SEED, whole=True)
    parts = [parts] if isinstance(parts, str) else parts
    for part in parts:
        check_choice("part of REGrad", part, REGRAD_PARTS)
    images = match_channels(as_batch(images, model.input_shape), model.input_shape[0])
    if not len(images):
        return torch.empty(0, dtype=torch.float64)
    with full_precision(model.device):
        if is_distance:
            return _distance(model, images, name, reference, seed)
        if not is_built_in:
            familiar = None if reference is None else partial(labelled_reference, model, reference, seed)
            return OwnScore.of(name, chosen, model, familiar, seed)(model, images, seed, start)
        return SCORES[name].compute(model, images, ScoreOptions(seed, start, parts)).cpu().double()


def _distance(model: Any, images: Tensor, name: str, reference: Any, seed: int) -> Tensor:
    fitted, features = fit_reference(model, reference, seed), outputs_of(model.backbone(), images).features
    assert features is not None
    return fitted.distances(features)[name]
