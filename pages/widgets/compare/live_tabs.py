"""The tabs that run every chosen model on one image. The image and its shifts are Explore's."""

from collections.abc import Callable
from dataclasses import replace

import streamlit as st

from core.analysis.one_image import examine
from core.analysis.results import Result
from core.analysis.yardstick import clouds
from core.figures.compare import planes_html, rows_html
from core.model import Model

from ..shared import stage
from ..shared.chosen_image import Chosen
from ..shared.datasets import cloud_sets
from ..shared.errors import errors_shown
from ..shared.trail import trail
from ..shared.view_state import view
from ..shared.worker import compute
from .url import compare_query

Draw = Callable[[list[Result], Chosen], str]


def live(draw: Draw, models: list[Model], chosen: Chosen) -> None:
    """Run the models on the chosen image, and show the HTML that `draw` makes of their results."""
    if models:
        _result(draw, models, chosen)


@st.fragment(key="result")
@errors_shown()
def _result(draw: Draw, models: list[Model], chosen: Chosen) -> None:
    now = replace(view(), heatmaps=view().heatmaps and draw is rows)
    results = [compute(examine, model, chosen.image, now, chosen.partner) for model in models]
    stage.show(chosen, draw(results, chosen), compare_query())


def rows(results: list[Result], chosen: Chosen) -> str:
    return rows_html(results)


def planes(results: list[Result], chosen: Chosen) -> str:
    points = [compute(clouds, each.model, each.settings.measure, *cloud_sets(each.model)) for each in results]
    return planes_html(results, points, [trail(result, chosen) for result in results])
