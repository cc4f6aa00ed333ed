"""Which figures there are, in their order. The page and the report both go through these lists."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import plotly.graph_objects as go

from ..data.shifts import NOISES, PIXEL_NOISES, further_shifts
from ..study.plan import BOXES, CLEAN
from . import charts, tables
from .panels import Selection

Drawn: TypeAlias = go.Figure | str | None  # A chart, HTML, or None where the studies lack its data.


class Exhibit(NamedTuple):
    title: str
    draw: Callable[[Selection], Drawn]
    number: str = ""  # The figure's number in the thesis, if it has one.

    @property
    def heading(self) -> str:
        return f"Figure {self.number}. {self.title}" if self.number else self.title


def _further_curves(shown: Selection) -> go.Figure | None:
    own = [name for study in shown.studies for name in study.plan.own_shifts]
    return charts.curves(shown, ["accuracy", "aleatoric", "epistemic"], [*own, *further_shifts()])


def _curves(metrics: list[str], shifts: tuple[str, ...]) -> Callable[[Selection], go.Figure | None]:
    return partial(charts.curves, metrics=metrics, shifts=shifts)


def _bars(part: str, near: bool = True) -> Callable[[Selection], go.Figure]:
    return partial(charts.foreign_bars, part=part, near=near)


def _clean_and_halfway(shown: Selection) -> list[tuple[str, float]]:
    levels = {name: steps for study in shown.studies for name, steps in study.plan.levels.items()}
    shifts = [name for name in NOISES if name in levels] or list(levels)[:3]
    return [(CLEAN, 0), *((name, levels[name][len(levels[name]) // 2]) for name in shifts)]


def _of_labels(draw: Callable[[Selection, list[tuple[str, float]]], Drawn]) -> Callable[[Selection], Drawn]:
    return lambda shown: (
        draw(shown, _clean_and_halfway(shown)) if any(each.plan.labelled for each in shown.studies) else None
    )


THESIS = {
    exhibit.number: exhibit
    for exhibit in (
        Exhibit("An image at every level", tables.levels_html, "4.2"),
        Exhibit("Training", charts.training, "4.4"),
        Exhibit("Accuracy under noise", _curves(["accuracy"], NOISES), "5.1"),
        Exhibit("Epistemic uncertainty under pixel noise", _curves(["epistemic"], PIXEL_NOISES), "5.2"),
        Exhibit("Aleatoric uncertainty under pixel noise", _curves(["aleatoric"], PIXEL_NOISES), "5.3"),
        Exhibit("Aleatoric uncertainty under a box", _curves(["aleatoric"], ("box",)), "5.4"),
        Exhibit("Aleatoric uncertainty on foreign data", _bars("aleatoric", near=False), "5.6"),
        Exhibit("Epistemic uncertainty under noise", _curves(["epistemic"], NOISES), "5.8"),
        Exhibit("Epistemic uncertainty on foreign data", _bars("epistemic", near=False), "5.9"),
        Exhibit("Aleatoric uncertainty by the box's colour", _curves(["aleatoric"], tuple(BOXES)), "A.1"),
        Exhibit("Epistemic uncertainty by the box's colour", _curves(["epistemic"], tuple(BOXES)), "A.2"),
        Exhibit("The escape code: labels given to foreign images", charts.escape_code, "A.3"),
    )
}

FOR_HYPOTHESIS = {
    "H1": THESIS["5.1"],
    "H2": Exhibit("Accuracy and total uncertainty under noise", _curves(["accuracy", "total"], NOISES)),
    "H3": THESIS["5.3"],
    "H4": THESIS["5.4"],
    "H5": Exhibit("Aleatoric uncertainty on every foreign set", _bars("aleatoric")),
    "H6": THESIS["5.8"],
    "H7": Exhibit("Epistemic uncertainty on every foreign set", _bars("epistemic")),
}

BEYOND = {
    "Decision": (Exhibit("Is it better than softmax confidence?", tables.decision_html),),
    "Calibration": (
        Exhibit("Reliability, clean and halfway along each noise", _of_labels(charts.reliability)),
        Exhibit("Expected calibration error", _curves(["ece"], NOISES)),
        Exhibit("Negative log-likelihood", _curves(["nll"], NOISES)),
        Exhibit("Brier score", _curves(["brier"], NOISES)),
    ),
    "Refusing": (
        Exhibit("Refuse the least sure, and accuracy becomes", _of_labels(tables.refusal_html)),
        Exhibit("Risk against coverage", _of_labels(charts.risk_coverage)),
    ),
    "Foreign data": (
        Exhibit("Telling foreign images from familiar ones", tables.detection_html),
        Exhibit("Foreign images under noise", tables.under_noise_html),
        Exhibit("Labels given to near foreign images", partial(charts.escape_code, kind="near")),
    ),
    "More shifts": (Exhibit("Further shifts, which enter no verdict", _further_curves),),
}
