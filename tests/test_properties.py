"""Any image and any settings give finite numbers or a plain error."""

import math
from contextlib import suppress
from functools import cache

import torch
from hypothesis import given, settings
from hypothesis import strategies as values

from benchmarks.shipped import shipped_lenets
from core import DoubtscopeError, load_dataset, load_model
from core.analysis.one_image import examine
from core.analysis.settings import Settings
from core.attribution import HEATMAPS
from core.backbones.lenet.lrp import RULES
from core.data.shifts import further_shifts
from core.figures.questions import PANELS, question_html
from core.figures.readout import readout_html
from core.measures import MEASURES
from pages.widgets.explore.questions import answer

opened = cache(load_model)
PIXELS = values.integers(-1, 40)
CHOICES = {
    "other": values.sampled_from(further_shifts()),
    "level": values.floats(0, 1) | values.floats(),
    "gaussian": values.floats(0, 1),
    "poisson": values.floats(0, 1),
    "box": PIXELS,
    "left": PIXELS,
    "clip": values.booleans(),
    "sampling": values.sampled_from(["fixed", "random"]),
    "measure": values.sampled_from(list(MEASURES)),
    "rule": values.sampled_from(list(RULES)),
    "method": values.sampled_from(list(HEATMAPS)),
    "seed": values.integers(-1, 2**32),
}
IMAGES = values.one_of(
    values.floats(0, 1).map(lambda shade: torch.full((1, 32, 32), shade)),
    values.integers(0, 19).map(lambda index: load_dataset("cifar10-sample").images[index]),
    values.integers(0, 1023).map(lambda place: (torch.arange(1024) == place).float().view(1, 32, 32)),
)


@settings(max_examples=80)
@given(
    values.sampled_from(sorted(shipped_lenets())),
    IMAGES,
    values.fixed_dictionaries({"draws": values.integers(1, 4)}, optional=CHOICES),
    values.sampled_from(list(PANELS)[:3]),
)
def test_examining_anything(name, image, choices, panel):
    with suppress(DoubtscopeError):
        result = examine(opened(name), image, Settings(**choices), image.flip(1))
        numbers = [part.value for part in result.prediction.parts.values() if part.value is not None]
        assert all(math.isfinite(value) and value >= 0 for value in numbers)
        assert result.prediction.reading in ("sure", "ambiguous", "unfamiliar")
        assert not result.maps or result.maps.evidence.isfinite().all()
        assert not (result.maps and len(numbers) == 3) or result.maps.total.isfinite().all()
        text = readout_html(result, None, {}) + question_html(result, panel, answer(result, panel, ()), ())
        assert not any(f"{edge}nan" in text for edge in " >M")
