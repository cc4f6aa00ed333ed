"""A comparison's figures for a paper. A method keeps its style in all of them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...study.comparison.columns import Column
from ...study.comparison.result import Comparison
from ...study.plan import shift_title, shift_unit
from ...study.storage import Study
from ...study.summary import COVERAGES
from .canvas import ColumnFigure, blank, label, line_style, with_legend
from .cells import ON_FOREIGN, arrow, figures_in, mark_of

ON_CLEAN = ("accuracy", "nll", "ece", "auroc_mistakes")
UNDER_SHIFT = {"accuracy": "Accuracy", "ece": "ECE", "aleatoric": "Aleatoric", "epistemic": "Epistemic"}
NAME_LETTERS, ROW = 20, 0.125  # In an interval plot, the letters in a line of a name, and that line's inches.
MARKERS_A_LINE = 6
FEWEST_IN_BIN = 5  # A reliability bin with fewer images is mostly noise.


class Plot(NamedTuple):
    caption: str
    methods: list[str]  # Those that have something to show in it.
    draw: Callable[[Sequence[str]], ColumnFigure]


def plots_of(result: Comparison) -> dict[str, Plot]:
    """The figures that this comparison has the numbers for, by name."""
    plots, marks = {}, "with 95% bootstrap intervals. A marker is hollow where a method is clearly behind the best."
    for name, about, wanted in (("clean", "Clean images", ON_CLEAN), ("foreign", "Finding foreign images", ON_FOREIGN)):
        columns = [column for column in result.columns if column.name in wanted]
        having = [each for each in result.names if any(each in figures_in(result, column.name) for column in columns)]
        plots[name] = Plot(f"{about}, {marks}", having, partial(_intervals, result, columns))
    # A score's row has the probabilities of its method's row, so it would draw the same line again.
    predicting = [name for name in result.names if result.rankings[name]["mistakes"] == "total"]
    plots["risk-coverage"] = Plot(
        "The error rate among the clean images that are kept, when the most doubtful ones are refused.",
        [name for name in result.names if name in result.curves],
        partial(_risk_coverage, result),
    )
    plots["reliability"] = Plot(
        f"Accuracy against confidence on clean images. A faint marker is a bin of under {FEWEST_IN_BIN} images.",
        [name for name in predicting if name in result.curves],
        partial(_reliability, result),
    )
    studied = [name for name in predicting if result.studies.get(name)]
    for shift in result.studies[studied[0]][0].plan.levels if studied else ():
        caption = f"{shift_title(shift)}: means under the {result.settings.measure} measure, ± one standard error."
        plots[f"shift-{shift}"] = Plot(caption, studied, partial(_under_shift, result, shift))
    return {name: plot for name, plot in plots.items() if plot.methods}


def _style(result: Comparison, name: str) -> dict[str, Any]:
    return line_style(result.names.index(name))


def _line(panel: Any, result: Comparison, name: str, x: Sequence[float], y: Any) -> None:
    """Each method's markers begin at another point, so that they do not all hide each other."""
    step = max(len(x) // MARKERS_A_LINE, 1)
    panel.plot(x, y, markevery=(result.names.index(name) % step, step), clip_on=False, **_style(result, name))


def _with_legend(result: Comparison, names: Sequence[str], height: float) -> ColumnFigure:
    return with_legend(height, names, [*map(result.names.index, names)])


def _panels(figure: ColumnFigure, count: int, sharey: bool = False) -> list[Any]:
    """So many panels, two to a row."""
    panels = list(figure.subplots((count + 1) // 2, min(count, 2), sharey=sharey, squeeze=False).flat)
    for spare in panels[count:]:
        spare.remove()
    return panels[:count]


def _intervals(result: Comparison, columns: Sequence[Column], names: Sequence[str]) -> ColumnFigure:
    labels = [label(name, NAME_LETTERS) for name in names]
    lines = len(names) * max(1 + each.count("\n") for each in labels)
    figure = blank((len(columns) + 1) // 2 * (0.4 + ROW * lines))
    for panel, column in zip(_panels(figure, len(columns), sharey=True), columns, strict=True):
        found = figures_in(result, column.name)
        for row, cell in ((row, found[name]) for row, name in enumerate(names) if name in found):
            style = _style(result, cell.method)
            is_behind = len(found) > 1 and not mark_of(cell, len(found) - 1)
            panel.hlines(row, cell.low, cell.high, style["color"])
            panel.plot(cell.value, row, **style, markersize=4, markerfacecolor="white" if is_behind else None)
        panel.set_yticks(range(len(names)), labels)
        panel.set_ylim(len(names) - 0.5, -0.5)
        panel.set_title(f"{column.title} {arrow(column)}", size=7, pad=3)
        panel.locator_params(axis="x", nbins=2, steps=[1, 2, 5, 10])
        panel.grid(axis="y", color="0.92", linewidth=0.5)
        panel.set_axisbelow(True)
    return figure


def _risk_coverage(result: Comparison, names: Sequence[str]) -> ColumnFigure:
    [panel] = _panels(figure := _with_legend(result, names, 1.9), 1)
    for name in names:
        _line(panel, result, name, COVERAGES, result.curves[name]["risks"])
    panel.set(xlabel="Coverage (share of images kept)", ylabel="Risk (error rate)", xlim=(0, 1), ylim=(0, None))
    return figure


def _reliability(result: Comparison, names: Sequence[str]) -> ColumnFigure:
    [panel] = _panels(figure := _with_legend(result, names, 2.3), 1)
    panel.plot([0, 1], [0, 1], color="0.75", linewidth=0.6)
    for name in names:
        bins = np.array(result.curves[name]["reliability"])
        is_full, style = bins[:, 2] >= FEWEST_IN_BIN, _style(result, name) | {"clip_on": False}
        panel.plot(*bins[is_full, :2].T, **style)
        panel.plot(*bins[~is_full, :2].T, **style | {"linestyle": "none", "alpha": 0.3})
    panel.set(xlabel="Confidence", ylabel="Accuracy", xlim=(0, 1), ylim=(0, 1))
    return figure


def _curve(studies: Sequence[Study], shift: str, metric: str, measure: str) -> np.ndarray:
    """The means and their standard errors [2,levels], both averaged over the seeds. NaN is not estimable."""
    curves = [
        [study.mean(each, metric, measure) or [None, None] for each in study.plan.curve(study.plan.samplings[0], shift)]
        for study in studies
    ]
    return np.array(curves, dtype=float).mean(0).T


def _under_shift(result: Comparison, shift: str, names: Sequence[str]) -> ColumnFigure:
    levels, measure = result.studies[names[0]][0].plan.levels[shift], result.settings.measure
    drawn = {}
    for metric, title in UNDER_SHIFT.items():
        curves = {name: _curve(result.studies[name], shift, metric, measure) for name in names}
        if estimable := {name: curve for name, curve in curves.items() if not np.isnan(curve[0]).all()}:
            drawn[title] = estimable
    drawn = drawn or {"Total": {name: _curve(result.studies[name], shift, "total", measure) for name in names}}
    figure = _with_legend(result, names, 0.35 + 1.1 * ((len(drawn) + 1) // 2))
    panels = _panels(figure, len(drawn))
    for panel, (title, curves) in zip(panels, drawn.items(), strict=True):
        for name, (means, errors) in curves.items():
            colour = _style(result, name)["color"]
            panel.fill_between(levels, means - errors, means + errors, color=colour, alpha=0.15, linewidth=0)
            _line(panel, result, name, levels, means)
        panel.set(ylabel=title, ylim=(0, None))
        panel.locator_params(nbins=4)
    for panel in panels[-2:]:
        panel.set_xlabel(label(shift_unit(shift), 20))
    figure.suptitle(label(shift_title(shift), 44), size=8)
    return figure
