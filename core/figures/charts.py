"""A study's figures. A clickable point carries (study id, sampling, shift, level, metric)."""

import math
from collections.abc import Sequence
from functools import lru_cache
from html import escape

import numpy as np
import plotly.graph_objects as go
import torch
from PIL import Image, ImageOps

from ..analysis.results import MAX_SHOWN
from ..data.catalogue import CATALOGUE, SHOWCASE, sample_of
from ..data.datasets import load_dataset
from ..data.shifts import SHIFTS
from ..data.shifts.applying import shift
from ..measures.uncertainty import PARTS
from ..study.plan import BOXES, CLEAN, Condition, base_shift, shift_title, shift_unit
from ..study.storage import Study
from ..study.summary import COVERAGES
from .panels import Grid, Selection, x_axis
from .tiles import data_url, to_picture
from .training import history_figure

LABELS = {"nll": "NLL", "ece": "ECE", "brier": "Brier score"}
THUMBNAILS = 7
MAX_COLUMNS = 4
PADDING = 0.04  # The share of the x axis that is left free at each end.


def sample_picture(study: Study, name: str, level: float) -> str | None:
    """One image at a level of a shift: an embedded one, or the first of the user's own."""
    if name in study.plan.own_shifts or base_shift(name) not in SHIFTS:  # A study does not keep its user's code.
        return None
    if study.plan.data in CATALOGUE:
        return _embedded_picture(sample_of(study.plan.data), name, level)
    return None if study.previews is None else _shifted_picture(study.previews[:2], name, level)


@lru_cache(maxsize=1024)
def _embedded_picture(data: str, name: str, level: float) -> str:
    sample = load_dataset(data)
    return _shifted_picture(
        torch.cat([each([SHOWCASE[data]]).images for each in (sample.take, sample.partners)]), name, level
    )


def _shifted_picture(pair: torch.Tensor, name: str, level: float) -> str:
    picture = to_picture(shift(pair, base_shift(name), level, colour=BOXES.get(name, "black"))[0])
    smooth = Image.Resampling.NEAREST if max(picture.size) <= 64 else Image.Resampling.BILINEAR
    return data_url(ImageOps.contain(picture, (64, 64), smooth))


def _levels(studies: Sequence[Study], shifts: Sequence[str]) -> dict[str, list[float]]:
    """The levels of those `shifts` that any of the studies ran."""
    return {name: study.plan.levels[name] for name in shifts for study in studies if name in study.plan.levels}


def _y_title(shown: Selection, metrics: Sequence[str]) -> str:
    if len(metrics) > 1:
        return "mean over images"
    return f"{metrics[0]} ({shown.measure})" if metrics[0] in PARTS else LABELS.get(metrics[0], metrics[0])


def curves(shown: Selection, metrics: Sequence[str], shifts: Sequence[str]) -> go.Figure | None:
    """Means against level, in bands of one standard error. A row of panels shares its y axis."""
    levels = _levels(shown.studies, shifts)
    if not levels or not any(study.plan.labelled or metric in PARTS for study in shown.studies for metric in metrics):
        return None
    # A study starts a new row, unless it has only one panel.
    columns = min(len(levels), MAX_COLUMNS) if len(levels) > 1 else 2
    spare = -len(levels) % columns if len(levels) > 1 else 0
    grid = Grid(len(shown.groups) * (len(levels) + spare), columns, below=88)
    for group in shown.groups:
        y_axis: dict[str, str] = {"rangemode": "tozero"}
        for name, steps in levels.items():
            last = steps[-1]
            axis = x_axis(shift_unit(name), range=[-PADDING * last, (1 + PADDING) * last], showgrid=False)
            grid.panel(shown.title(group, shift_title(name)), axis, _y_title(shown, metrics), **y_axis)
            y_axis.setdefault("matches", f"y{grid.suffix}")
            for level in steps[:: math.ceil(len(steps) / THUMBNAILS)]:
                if source := sample_picture(group[0], name, level):
                    grid.picture(source, (level / last + PADDING) / (1 + 2 * PADDING), width=0.13)
            for metric in metrics:
                if chance := _chance(metric, len(group[0].classes)):
                    grid.guide("chance", [0, last], [chance, chance])
                for study in (each for each in group if name in each.plan.levels):
                    for sampling in shown.samplings(study):
                        _curve(grid, shown, study, sampling, name, metric)
        grid.panels += spare
    return grid.figure()


def _chance(metric: str, classes: int) -> float | None:
    """The score of a model that gives every class the same probability."""
    return {"accuracy": 1 / classes, "nll": math.log(classes), "brier": 1 - 1 / classes}.get(metric)


def _curve(grid: Grid, shown: Selection, study: Study, sampling: str, name: str, metric: str) -> None:
    points = {
        level: mean
        for level in study.plan.levels[name]
        if (mean := study.mean(Condition(sampling, name, level), metric, shown.measure))
    }
    x, means = list(points), np.array([mean for mean, _ in points.values()])
    errors = np.array([error or 0 for _, error in points.values()])
    series = shown.series(study, LABELS.get(metric, metric), sampling)
    grid.add(
        x=x + x[::-1],
        y=[*(means + errors), *(means - errors)[::-1]],
        mode="none",
        fill="toself",
        fillcolor=shown.colour(study, metric, 0.18),
        hoverinfo="skip",
        legendgroup=series["legendgroup"],
    )
    grid.add(
        x=x,
        y=means.tolist(),
        customdata=[[study.plan.id, sampling, name, level, metric] for level in x],
        hovertemplate="%{y:.3g} at %{x}",
        **series,
        **shown.line(study, metric, sampling),
    )


def foreign_bars(shown: Selection, part: str, near: bool = True) -> go.Figure:
    """One part's mean on clean and on foreign data, with its standard error. The thesis had no `near` sets."""
    grid = Grid(len(shown.groups), 1 if shown.overlay else 2, 56)
    for group in shown.groups:
        grid.panel(shown.title(group), {"type": "category", "tickangle": 0}, _y_title(shown, [part]))
        for study in group:
            plan = study.plan
            names = [CLEAN, *(name for name in plan.all_foreign if near or name not in plan.near)]
            for sampling in plan.samplings:
                conditions = [Condition(sampling, name) for name in names]
                bars = {each: mean for each in conditions if (mean := study.mean(each, part, shown.measure))}
                grid.add(
                    type="bar",
                    x=[_data_label(study, condition) for condition in bars],
                    y=[mean for mean, _ in bars.values()],
                    error_y={"array": [error for _, error in bars.values()], "thickness": 1, "color": "#8a8f98"},
                    customdata=[[plan.id, *condition, part] for condition in bars],
                    marker={"color": shown.colour(study, part, 1 if sampling == "fixed" else 0.5)},
                    hovertemplate="%{y:.3g}",
                    **shown.series(study, part, sampling),
                )
    return grid.figure()


def _data_label(study: Study, condition: Condition) -> str:
    title = escape(study.plan.describe(study.plan.data_of(condition))).replace(" ", "<br>", 1).replace("embedded ", "")
    if condition.shift in study.plan.near:
        return f"{title}<br>near"
    return title + ("<br>its own data" if condition.shift == CLEAN else "")


def escape_code(shown: Selection, kind: str = "far") -> go.Figure | None:
    """The labels given to the images of the far or the near sets, each with its accuracy on clean ones."""
    if not (panels := sum(len(study.plan.kinds.get(kind, ())) for study in shown.studies)):
        return None
    grid = Grid(panels, min(panels, 2), 62)
    apart = Selection(shown.studies)
    for study in shown.studies:
        plan = study.plan
        clean = study.summary(Condition(plan.samplings[0], CLEAN)) or {}
        ticks = [
            f"{escape(name)}<br>{'–' if share is None else f'{share:.0%}'}"
            for name, share in zip(study.classes, clean.get("class_accuracy", [None] * len(study.classes)), strict=True)
        ]
        for name in plan.kinds.get(kind, ()):
            axis = x_axis(
                "predicted label, and its accuracy on clean images", type="category", tickangle=0, tickfont={"size": 10}
            )
            grid.panel(apart.title([study], plan.describe(name)), axis, "share of images", tickformat=".0%")
            for sampling in plan.samplings:
                if summary := study.summary(Condition(sampling, name)):
                    counts = summary["predicted"]
                    labels = sorted(sorted(range(len(counts)), key=counts.__getitem__)[-MAX_SHOWN:])
                    grid.add(
                        type="bar",
                        x=[ticks[label] for label in labels],
                        y=[counts[label] / summary["n"] for label in labels],
                        customdata=[[plan.id, sampling, name, 0, "total"]] * len(labels),
                        marker={"color": apart.colour(study, "total", 1 if sampling == "fixed" else 0.5)},
                        hovertemplate="%{y:.1%}",
                        **apart.series(study, sampling),
                    )
    return grid.figure()


def training(shown: Selection) -> go.Figure | None:
    histories = {study.title: history for study in shown.studies if (history := study.history())}
    return history_figure(histories) if histories else None


def condition_title(name: str, level: float) -> str:
    return f"{shift_title(name)} {level:g}" if level else "Clean"


def reliability(shown: Selection, changes: Sequence[tuple[str, float]]) -> go.Figure:
    """Accuracy against confidence, for each (shift, level). A point's area grows with its bin's images."""
    grid = Grid(len(shown.groups) * len(changes), len(changes))
    for group in shown.groups:
        for change in changes:
            axis = x_axis("confidence", range=[0, 1.04])
            grid.panel(shown.title(group, condition_title(*change)), axis, "accuracy", range=[-0.04, 1.06])
            grid.guide("perfect calibration", [0, 1], [0, 1])
            for study in group:
                for sampling in study.plan.samplings:
                    if study.plan.labelled and (summary := study.summary(Condition(sampling, *change))):
                        confidence, accuracy, counts = zip(*summary["reliability"], strict=True)
                        style = shown.line(study, "accuracy", sampling)
                        style["mode"] = "markers"
                        style["marker"]["size"] = [4 + 16 * (count / summary["n"]) ** 0.5 for count in counts]
                        hover = {"text": counts, "hovertemplate": "%{y:.0%} right of %{text} at %{x:.0%}"}
                        grid.add(x=confidence, y=accuracy, **hover, **style, **shown.series(study, sampling))
    return grid.figure()


def risk_coverage(shown: Selection, changes: Sequence[tuple[str, float]]) -> go.Figure:
    """The error rate among the images kept, when those with the highest total uncertainty are refused."""
    grid = Grid(len(shown.groups) * len(changes), len(changes))
    for group in shown.groups:
        for change in changes:
            axis = x_axis("coverage: the share kept", tickformat=".0%")
            grid.panel(
                shown.title(group, condition_title(*change)), axis, "risk", rangemode="tozero", tickformat=".1~%"
            )
            for study in group:
                for sampling in study.plan.samplings:
                    summary = study.summary(Condition(sampling, *change))
                    if risks := summary and summary.get("risks", {}).get(f"{shown.measure}_total"):
                        style = shown.line(study, "total", sampling) | shown.series(study, sampling)
                        grid.add(x=COVERAGES, y=risks, hovertemplate="%{y:.1%} wrong at %{x:.0%}", **style)
    return grid.figure()
