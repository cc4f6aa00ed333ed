"""One image under one set of settings: all that Explore shows and `doubtscope explain` draws."""

import math
from dataclasses import replace

import torch
from torch import Tensor

from ..attribution.maps import Maps, explain, obstacle
from ..data.pixels import match_channels
from ..data.shifts.applying import levels_for
from ..measures.uncertainty import PARTS, decompose
from ..model import Model
from .results import Part, Prediction, Result, Sweep
from .settings import Settings

HEATMAPS_OFF = "Heatmaps are off. For a large network they take seconds."


def predict_one(model: Model, image: Tensor, settings: Settings) -> Prediction:
    probs = model.predict(image, settings.draws, settings.sampling, settings.seed, start=settings.repeat)
    values, yardstick = torch.cat(decompose(probs, settings.measure)).tolist(), model.card.yardstick
    parts = {
        name: Part(None, None)
        if math.isnan(value)
        else Part(value, yardstick.percentile(settings.measure, name, value) if yardstick else None)
        for name, value in zip(PARTS, values, strict=True)
    }
    _, epistemic, total = values if settings.measure == "variance" else map(float, decompose(probs))
    return Prediction(model.classes, probs[:, 0].cpu(), parts, yardstick.read(total, epistemic) if yardstick else None)


def examine(model: Model, image: Tensor, settings: Settings, partner: Tensor | None = None) -> Result:
    return with_maps(before_maps(model, image, settings, partner))


def before_maps(
    model: Model, image: Tensor, settings: Settings, partner: Tensor | None = None, unshifted: Prediction | None = None
) -> Result:
    """The result with its maps still to come. If the `unshifted` prediction is known, it takes one prediction."""
    settings = settings.within(*image.shape[1:])
    shifted = match_channels(settings.apply(image, partner), model.input_shape[0])
    unshifted = unshifted or predict_one(model, image, settings)
    prediction = predict_one(model, shifted, settings) if settings.is_shifted else unshifted
    reason = obstacle(model, settings.method, settings.measure) or (None if settings.heatmaps else HEATMAPS_OFF)
    return Result(model, settings, shifted, prediction, unshifted, None, reason)


def with_maps(result: Result) -> Result:
    return _with_maps(result, result.settings.method, result.prediction.index) if result.awaits_maps else result


def with_all_evidence(result: Result) -> Result:
    """Add the evidence for every class. `examine` finds it for the prediction alone, where that is quicker."""
    if not result.maps or len(result.maps.classes) != 1:
        return result
    lrp = _with_maps(result, "lrp", None).maps
    return replace(result, maps=lrp and result.maps._replace(evidence=lrp.evidence, classes=lrp.classes))


def _with_maps(result: Result, method: str, only: int | None) -> Result:
    now = result.settings
    maps = explain(
        result.model, result.image, now.draws, now.seed, method=method, measure=now.measure, rule=now.rule, only=only
    )
    return replace(result, maps=Maps(*(part.cpu() for part in maps)))


def sweep(model: Model, image: Tensor, settings: Settings, field: str, partner: Tensor | None = None) -> Sweep:
    """The uncertainties at every level of one setting: "gaussian", "poisson", "box" or "level"."""
    name = settings.other if field == "level" else field
    side = min(image.shape[1:])
    levels = tuple(range(0, side + 1, max(side // 32, 1))) if name == "box" else levels_for(name, side)
    images = torch.stack([replace(settings, **{field: level}).apply(image, partner) for level in levels])  # type: ignore[arg-type]
    # Every level needs the same draws, so under random sampling each takes the same position in turn.
    batches = [images] if settings.sampling == "fixed" else images.split(1)
    probs = [
        model.predict(batch, settings.draws, settings.sampling, settings.seed, start=settings.repeat)
        for batch in batches
    ]
    aleatoric, epistemic, _ = decompose(torch.cat(probs, dim=1), settings.measure)
    return Sweep(field, name, levels, {"aleatoric": aleatoric.tolist(), "epistemic": epistemic.tolist()})
