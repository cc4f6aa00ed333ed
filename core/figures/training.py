"""Figures about training: a run's curves, and the three lessons."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from html import escape
from typing import Any, NamedTuple

import plotly.graph_objects as go

from ..runtime.folders import ASSETS
from .panels import Grid, x_axis
from .style import COLOURS, number

LESSON_RESULTS = ASSETS / "lessons.json"
_CURVES = {
    "Accuracy": {"accuracy": "training", "validation_accuracy": "validation"},
    "Loss": {"loss": "training", "validation_nll": "validation"},
    "Mean σ": {"sigma": "training"},
}


def _line(name: str, colour: str, **more: Any) -> dict[str, Any]:
    return {"name": name, "legendgroup": name, "line": {"color": COLOURS[colour]}, "mode": "lines+markers"} | more


def history_figure(histories: Mapping[str, Sequence[Mapping[str, float]]]) -> go.Figure:
    """A row for each run. The σ panel is left out where no run has one."""
    has_sigma = {name: "sigma" in history[-1] for name, history in histories.items()}
    columns = 2 + any(has_sigma.values())
    grid = Grid(columns * len(histories), columns)
    for run, history in histories.items():
        for title, curves in list(_CURVES.items())[: 2 + has_sigma[run]]:
            grid.panel(escape(f"{run} · " * (len(histories) > 1) + title), x_axis("epoch", showgrid=False), "")
            for key, name in curves.items():
                x, y = zip(*((epoch["epoch"], epoch[key]) for epoch in history if key in epoch), strict=True)
                marker = {"size": 5 if len(x) < 30 else 1}
                grid.add(x=x, y=y, **_line(name, "total" if name == "training" else "accuracy", marker=marker))
        grid.panels += columns - 2 - has_sigma[run]
    return grid.figure()


class Lesson(NamedTuple):
    question: str
    axis: str


LESSONS = {
    "images": Lesson("Does more data reduce epistemic uncertainty?", "training images"),
    "beta": Lesson("What does β do?", "β"),
    "prior_std": Lesson("What does the prior's width do?", "prior σ"),
}


@cache
def lesson_results() -> dict[str, Any]:
    return json.loads(LESSON_RESULTS.read_bytes())


def lesson_figure(setting: str) -> go.Figure:
    runs, grid = lesson_results()[setting], Grid(3, 3)
    x = [run[setting] for run in runs]
    ticks = [f"{value / 1000:.0f}k" if value >= 1000 else f"{value:g}" for value in x]
    panels: dict[str, tuple[dict[str, str], dict[str, Any]]] = {
        "Uncertainty": ({"aleatoric": "aleatoric", "epistemic": "epistemic"}, {"type": "log", "dtick": 1}),
        "Accuracy": ({"accuracy": "accuracy"}, {"tickformat": ".1~%"}),
        "Mean σ": ({"sigma": "total"}, {"rangemode": "tozero"}),
    }
    for title, (curves, y_axis) in panels.items():
        axis = x_axis(LESSONS[setting].axis, type="log", tickvals=x, ticktext=ticks, showgrid=False)
        grid.panel(title, axis, "", **y_axis)
        for key, colour in curves.items():
            grid.add(x=x, y=[run[key] for run in runs], hovertemplate="%{y:.3g}", **_line(key, colour))
    return grid.figure()


def lesson_sentence(setting: str) -> str:
    runs = lesson_results()[setting]
    first, last, best = runs[0], runs[-1], max(runs, key=lambda run: run["accuracy"])

    def change(key: str) -> str:
        return f"{'rises' if last[key] > first[key] else 'falls'} from {number(first[key])} to {number(last[key])}"

    return (
        f"From {first[setting]:,g} to {last[setting]:,g}, the epistemic part {change('epistemic')}, the aleatoric part "
        f"{change('aleatoric')} and the mean σ {change('sigma')}. "
        f"Accuracy is highest at {best[setting]:,g}: {best['accuracy']:.1%}."
    )
