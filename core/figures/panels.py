"""What every Plotly figure of a study shares: the grid, and how a series looks."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import plotly.graph_objects as go
from PIL import ImageColor

from ..study.storage import Study
from .style import COLOURS, MODEL_COLOURS

# The toolbar's camera saves a vector file, fit for a paper.
CONFIG = {
    "displaylogo": False,
    "showSendToCloud": False,  # Plotly would add a button that uploads the chart.
    "toImageButtonOptions": {"format": "svg", "filename": "doubtscope"},
    "modeBarButtonsToRemove": ["select2d", "lasso2d", "zoomIn2d", "zoomOut2d", "autoScale2d"],
}
DASHES = {"fixed": "solid", "random": "dot"}
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "x", "star")
SHADES = (0, 0.5, -0.35, 0.25, -0.18, 0.65)  # Overlaid studies get lighter or darker, so that a part keeps its hue.
GUIDE = {"color": "#8a8f98", "width": 1, "dash": "dash"}
PANEL_HEIGHT, ABOVE, LEGEND = 185, 34, 30


@dataclass(frozen=True)
class Selection:
    """What is shown. Studies get panels of their own unless they are overlaid."""

    studies: tuple[Study, ...]
    measure: str = "variance"
    overlay: bool = False
    sampling: str | None = None  # If set, only this sampling is shown, and colours stand for models, not parts.

    def samplings(self, study: Study) -> list[str]:
        ran = study.plan.samplings
        return [self.sampling if self.sampling in ran else ran[0]] if self.sampling else ran

    @property
    def groups(self) -> list[Sequence[Study]]:
        return [self.studies] if self.overlay else [[study] for study in self.studies]

    def title(self, group: Sequence[Study], *words: str) -> str:
        """Make a panel's title. Plotly reads tags in text, so names are escaped."""
        named = len(self.groups) > 1 or not words
        return escape(" · ".join([*([group[0].title] if named and len(group) == 1 else []), *words]))

    def series(self, study: Study, *words: str) -> dict[str, str]:
        name = escape(study.title if self.sampling else ", ".join([*([study.title] if self.overlay else []), *words]))
        return {"name": name, "legendgroup": name}

    def rank(self, study: Study) -> int:
        return self.studies.index(study) % len(SHADES) if self.overlay else 0

    def colour(self, study: Study, metric: str, opacity: float = 1) -> str:
        shade, base = SHADES[self.rank(study)], COLOURS.get(metric, COLOURS["accuracy"])
        if self.sampling:
            shade, base = 0, MODEL_COLOURS[self.studies.index(study) % len(MODEL_COLOURS)]
        target = 255 if shade > 0 else 0
        red, green, blue = (round(each + abs(shade) * (target - each)) for each in ImageColor.getrgb(base))
        return f"rgba({red},{green},{blue},{opacity})"

    def line(self, study: Study, metric: str, sampling: str) -> dict[str, Any]:
        symbol = SYMBOLS[self.rank(study)] + ("-open" if sampling == "random" else "")
        return {
            "mode": "lines+markers",
            "line": {"color": self.colour(study, metric), "width": 2, "dash": DASHES[sampling]},
            "marker": {"size": 6, "symbol": symbol},
            "unselected": {"marker": {"opacity": 1}},
            "selected": {"marker": {"size": 13}},
        }


class Grid:
    """Panels in reading order, gathered as plain data: `make_subplots` would take longer than the rest of a page."""

    def __init__(self, panels: int, columns: int, below: int = 50) -> None:
        """`below` is the room under each panel, in pixels."""
        self.columns, self.below, self.panels = columns, below, 0
        self.height = -(-panels // columns) * (ABOVE + PANEL_HEIGHT + below)
        self.traces: list[dict[str, Any]] = []
        self.layout: dict[str, Any] = {"annotations": [], "images": [], "shapes": []}

    @property
    def suffix(self) -> str:
        return str(self.panels) if self.panels > 1 else ""

    def panel(self, title: str, x: dict[str, Any], y_title: str, **y: Any) -> None:
        """Open the next panel. All that is added goes into it."""
        row, column = divmod(self.panels, self.columns)
        self.panels += 1
        top = 1 - (row * (ABOVE + PANEL_HEIGHT + self.below) + ABOVE) / self.height
        left, right = (column * 1.055 / self.columns, (column + 1) * 1.055 / self.columns - 0.055)
        common = {"zeroline": False, "automargin": False}
        self.layout[f"xaxis{self.suffix}"] = common | {"domain": [left, min(right, 1)], "anchor": f"y{self.suffix}"} | x
        self.layout[f"yaxis{self.suffix}"] = common | y | {
            "domain": [top - PANEL_HEIGHT / self.height, top],
            "anchor": f"x{self.suffix}",
            "title": {"text": "" if column else y_title, "standoff": 18},
        }  # fmt: skip
        place = {"xref": "paper", "yref": "paper", "x": left, "y": top, "xanchor": "left", "yanchor": "bottom"}
        self.layout["annotations"].append(place | {"text": f"<b>{title}</b>", "showarrow": False})

    def add(self, **trace: Any) -> None:
        """Add a trace to the open panel. Its name enters the legend only the first time."""
        shown = "name" in trace and all(each.get("name") != trace["name"] for each in self.traces)
        axes = {"xaxis": f"x{self.suffix}", "yaxis": f"y{self.suffix}"}
        self.traces.append({"type": "scatter", "showlegend": shown} | axes | trace)

    def guide(self, name: str, x: Sequence[float], y: Sequence[float]) -> None:
        self.add(name=name, legendgroup=name, x=x, y=y, mode="lines", line=GUIDE, hoverinfo="skip", legendrank=2000)

    def picture(self, source: str, x: float, width: float) -> None:
        """Put a thumbnail under the x axis and its title."""
        axes = {"xref": f"x{self.suffix} domain", "yref": f"y{self.suffix} domain"}
        place = {"x": x, "sizex": width, "y": -46 / PANEL_HEIGHT, "sizey": 32 / PANEL_HEIGHT, "xanchor": "center"}
        self.layout["images"].append({"source": source, **axes, **place})

    def figure(self) -> go.Figure:
        legend = LEGEND * (1 + sum(len(trace["name"]) + 8 for trace in self.traces if trace["showlegend"]) // 130)
        frame = {
            "height": self.height + legend,
            "margin": {"l": 70, "r": 14, "t": legend, "b": 0},
            "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
            "hovermode": "closest",
        }
        return go.Figure(self.traces, self.layout | frame)


def x_axis(title: str, **options: Any) -> dict[str, Any]:
    return {"title": {"text": title, "standoff": 4}, **options}
