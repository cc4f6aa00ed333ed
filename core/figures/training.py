"""Figures about training: the photos, a run's curves, and the three lessons."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from html import escape
from typing import Any, NamedTuple

import plotly.graph_objects as go

from ..runtime.folders import ASSETS
from .panels import Grid, x_axis
from .style import COLOURS, TEMPLATES

LESSON_RESULTS = ASSETS / "lessons.json"
_CURVES = {
    "Accuracy": {"accuracy": "training", "validation_accuracy": "validation"},
    "Loss": {"loss": "training", "validation_nll": "validation"},
    "Mean σ": {"sigma": "training"},
}


class ClassOfPhotos(NamedTuple):
    name: str
    photos: int
    sources: list[str]  # A few of them, as data URLs.


def photos_html(classes: Sequence[ClassOfPhotos]) -> str:
    return TEMPLATES.get_template("photos.html").render(classes=classes)


def _line(name: str, colour: str, **more: Any) -> dict[str, Any]:
    return {"name": name, "legendgroup": name, "line": {"color": COLOURS[colour]}, "mode": "lines+markers"} | more


def history_figure(histories: Mapping[str, Sequence[Mapping[str, float]]]) -> go.Figure:
    """Draw a row of training curves for each run. The σ panel is left out where no run has one."""
    has_sigma = {name: "sigma" in history[-1] for name, history in histories.items()}
    columns = 3 if any(has_sigma.values()) else 2
    grid = Grid(columns * len(histories), columns)
    for run, history in histories.items():
        titles = [title for title in _CURVES if has_sigma[run] or title != "Mean σ"]
        for title in titles:
            grid.panel(escape(f"{run} · {title}" if len(histories) > 1 else title), x_axis("epoch", showgrid=False), "")
            for key, name in _CURVES[title].items():
                x, y = zip(*((epoch["epoch"], epoch[key]) for epoch in history if key in epoch), strict=True)
                marker = {"size": 5 if len(x) < 30 else 1}
                grid.add(x=x, y=y, **_line(name, "total" if name == "training" else "accuracy", marker=marker))
        grid.panels += columns - len(titles)
    return grid.figure()


@cache
def lesson_results() -> dict[str, Any]:
    return json.loads(LESSON_RESULTS.read_bytes())


def lesson_figure(setting: str, axis_title: str) -> go.Figure:
    runs, grid = lesson_results()[setting], Grid(3, 3)
    x = [run[setting] for run in runs]
    ticks = [f"{value / 1000:.0f}k" if value >= 1000 else f"{value:g}" for value in x]
    panels: dict[str, tuple[dict[str, str], dict[str, Any]]] = {
        "Uncertainty": ({"aleatoric": "aleatoric", "epistemic": "epistemic"}, {"type": "log", "dtick": 1}),
        "Accuracy": ({"accuracy": "accuracy"}, {"tickformat": ".1~%"}),
        "Mean σ": ({"sigma": "total"}, {"rangemode": "tozero"}),
    }
    for title, (curves, y_axis) in panels.items():
        axis = x_axis(axis_title, type="log", tickvals=x, ticktext=ticks, showgrid=False)
        grid.panel(title, axis, "", **y_axis)
        for key, colour in curves.items():
            grid.add(x=x, y=[run[key] for run in runs], hovertemplate="%{y:.3g}", **_line(key, colour))
    return grid.figure()
