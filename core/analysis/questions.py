"""Further questions about an examined image: what if it were blurred, which map is true, and how odd is it."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import lru_cache

import torch
from torch import Tensor

from ..attribution import HEATMAPS
from ..attribution.blur import SHARE, blur_blamed
from ..attribution.faithfulness import BASELINES, blur_test, simple_baselines
from ..attribution.maps import uncertainty_maps
from ..model import Model
from ..runtime.errors import DoubtscopeError
from ..scores.score import epistemic_score, supported_scores
from .one_image import predict_one
from .results import Prediction, Result, Tested
from .yardstick import pictures


def _estimable(result: Result) -> list[str]:
    return [part for part in ("aleatoric", "epistemic") if result.prediction.parts[part].value is not None]


def what_if(result: Result) -> dict[str, tuple[Tensor, Prediction]]:
    """For each part: the image with the pixels blurred that its map blames most, and the prediction then."""
    answers = {}
    for part in _estimable(result) if result.maps else ():
        image = blur_blamed(result.image, getattr(result.maps, part)[None], torch.tensor([SHARE]))[0, 0]
        answers[part] = image, predict_one(result.model, image, result.settings)
    return answers


def side_by_side(result: Result, methods: Iterable[str] = HEATMAPS) -> dict[str, dict[str, Tested]]:
    """For each part: those maps that the model and the measure support, and then the baselines."""
    model, image, now = result.model, result.image, result.settings
    names = [*(name for name in methods if name not in BASELINES), "gradient"]
    maps = {}
    for name in names:
        with suppress(DoubtscopeError):
            maps[name] = uncertainty_maps(model, image, now.draws, now.seed, name, now.measure, now.rule).cpu()
    maps |= {name: each.expand(2, -1, -1) for name, each in simple_baselines(image, now.seed).items()}
    tested = {}
    for place, part in enumerate(_estimable(result)):
        stack = torch.stack([each[place] for each in maps.values()])
        drops = blur_test(model, image, stack, part, now.draws, now.seed, now.measure)[:, -1]
        tested[part] = dict(zip(maps, map(Tested, stack, drops.tolist()), strict=True))
    return tested


def ranked_scores(result: Result, parts: Collection[str]) -> dict[str, tuple[float, int | None]]:
    """Each epistemic score, and the percentage of clean images that it is above, where some are at hand."""
    ranked = {}
    for name in supported_scores(result.model):
        value = epistemic_score(result.model, result.image, name, result.settings.seed, parts=parts)
        clean = _clean_scores(result.model, name, tuple(parts) if name == "regrad" else ())
        ranked[name] = float(value), None if clean is None else int(100 * (clean < value).double().mean())
    return ranked


@lru_cache(maxsize=64)
def _clean_scores(model: Model, name: str, parts: tuple[str, ...]) -> Tensor | None:
    return epistemic_score(model, pictures(model)["clean"], name, parts=parts) if pictures(model) else None
