"""The images behind a point of a curve. A study keeps only their positions; the rest follows from its seed."""

from dataclasses import replace
from typing import NamedTuple

from torch import Tensor

from core.analysis.one_image import predict_one
from core.analysis.results import Prediction
from core.analysis.settings import Settings
from core.data.datasets import Dataset
from core.data.shifts import PIXEL_NOISES
from core.data.shifts.thesis import box_corners
from core.model import Model
from core.study.batches import fetch, shifted_images
from core.study.plan import BOXES, Condition, Plan


class Example(NamedTuple):
    image: Tensor
    number: int  # Its index in its data set.
    settings: Settings  # These give that image the study's very noise and draws.
    prediction: Prediction


def example(model: Model, plan: Plan, condition: Condition, data: Dataset, position: int, measure: str) -> Example:
    positions = range(position, position + 1)
    batch, (channels, height, width) = fetch(plan, condition, data, positions), model.input_shape
    images, indices = shifted_images(plan, batch, channels), batch.indices
    settings = Settings(
        pattern=position,
        sampling=condition.sampling,
        repeat=position,
        draws=plan.draws,
        seed=plan.seed,
        measure=measure,
    )
    _, name, level = condition
    if level and name in BOXES:
        left, top = box_corners(int(level), (width, height), positions, plan.seed)[0].tolist()
        settings = replace(settings, box=int(level), left=left, top=top, colour=BOXES[name])
    elif level and name in PIXEL_NOISES:
        settings = replace(settings, **{name: level})  # type: ignore[arg-type]
    elif level:
        settings = replace(settings, other=name, level=float(level))
    return Example(images[0], int(indices[0]), settings, predict_one(model, images[0], settings))
