"""Trying a model on frozen features against its plain classifier, on images that it never saw. One pass serves both."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ..analysis.settings import Settings
from ..analysis.yardstick import foreign_or_samples
from ..data.catalogue import OWN
from ..data.datasets import Dataset
from ..model import Model, draws_given
from ..runtime.devices import full_precision
from ..training.task import OnProgress
from .guard.guarding import first_copies
from .planning import seen_in
from .trial import Trial, Tried, tried_image

NOISE = 0.3  # The level of the Gaussian noise.
MOST_HELD_OUT, MOST_NAMED = 1000, 300  # Clean images of the user's, or of one of Doubtscope's own sets.
MOST_OTHERS = 60  # Of each other kind.
CHUNK = 8
STAGE = "Trying it on held-out photos"


def try_out(
    model: Model,
    data: Dataset,
    foreign: Sequence[Dataset],
    on_progress: OnProgress,
    run: Callable[..., Any] = lambda function, *arguments: function(*arguments),
) -> Trial:
    """Try the model on `data`, which is a `Setup`'s. `run(function, *arguments)` does the computing."""
    order, seen = data.shuffled_order(0), torch.tensor(seen_in(model, data.name))
    unseen = order[~torch.isin(order, seen)][: MOST_HELD_OUT if data.name == OWN else MOST_NAMED]
    held_out = unseen[first_copies(data.take(part).images for part in unseen.split(CHUNK))]
    kinds = [(data, 0.0, held_out), (data, NOISE, held_out[:MOST_OTHERS])]
    kinds += [(each, 0.0, each.shuffled_order(0)[:MOST_OTHERS]) for each in foreign_or_samples(model, foreign)]
    trial, done, total = [], 0, sum(len(places) for *_, places in kinds)
    for each, gaussian, places in kinds:
        answers = []
        for part in places.split(CHUNK):
            on_progress(STAGE, done, total)
            images = torch.stack([tried_image(model, each, gaussian, place) for place in part.tolist()])
            answers.append(run(_before_and_after, model, images))
            done += len(part)
        plain, probs = (torch.cat(column, dim=-2) for column in zip(*answers, strict=True))
        trial.append(Tried(each.name, gaussian, places, plain, probs))
    return trial


@torch.inference_mode(False)  # As in `predict`, since heatmaps reuse the cached draws.
@torch.no_grad()
def _before_and_after(model: Any, images: Tensor) -> tuple[Tensor, Tensor]:
    with full_precision(model.device):
        features, fitted = model.features(images), model.fitted
        plain = fitted.plain_logits(features) if features.logits is None else features.logits
        drawn = fitted.drawn_logits(features, draws_given(model, Settings.draws), Settings.seed, None)
    return plain.softmax(1).cpu(), drawn.softmax(2).cpu()
