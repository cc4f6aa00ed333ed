"""A figure of one column's width, and the styles that tell methods apart. Only this file imports matplotlib."""

import io
import math
import textwrap
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any

import matplotlib
import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.lines import Line2D

from ...runtime.printing import printable
from .escaping import code_points

WIDTH = 3.25  # Inches, which is a column at the two-column conferences.
LEGEND_LETTERS, LEGEND_LINE = 54, 0.135  # So many letters fit across the legend, and a line takes so many inches.
HANDLE_LETTERS = 8  # The room that an entry's line and marker take.

# Black and Paul Tol's muted scheme. A method also has a marker and a dash of its own, for print in grey.
COLOURS = ("#332288", "#cc6677", "#117733", "#999933", "#000000", "#44aa99", "#882255", "#88ccee", "#aa4499", "#ddcc77")
MARKERS = "os^Dv<PX>*"
DASHES = ((), (4, 1.5), (1, 1), (4, 1, 1, 1))

STYLE = {
    "font.size": 7,
    "axes.titlesize": 8,
    "axes.labelsize": 8,
    "axes.labelpad": 2,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1,
    "lines.markersize": 3,
    "lines.markeredgewidth": 0.5,
    **{f"{axis}tick.major.{name}": value for axis in "xy" for name, value in (("size", 2), ("pad", 2), ("width", 0.6))},
    "figure.constrained_layout.w_pad": 0.02,
    "figure.constrained_layout.h_pad": 0.02,
    "figure.constrained_layout.wspace": 0.07,
    "text.parse_math": False,  # A name may hold a dollar sign.
    "pdf.fonttype": 42,  # TrueType. Publishers refuse matplotlib's default, which is Type 3.
    "svg.hashsalt": "doubtscope",  # With no date either, the same figure is the same file.
}
_UNDATED: dict[str, dict[str, str | None]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
_lock = threading.RLock()  # matplotlib's settings are global, and the app draws for several visitors at once.


@contextmanager
def styled() -> Iterator[None]:
    """Apply `STYLE` for a while. Of the user's own settings, only the choice of fonts counts."""
    with _lock:
        fonts = {"font.family": [*matplotlib.rcParams["font.family"], "DejaVu Sans"]}
        fonts |= {name: matplotlib.rcParams[name] for name in ("font.serif", "font.sans-serif")}
        with matplotlib.style.context(["default", STYLE | fonts]):
            yield


class ColumnFigure(Figure):
    """A matplotlib figure that keeps its style wherever it is saved, and shows itself in a notebook without pyplot."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with styled():
            super().savefig(*arguments, **options)

    def file(self, kind: str, creator: str = "Doubtscope") -> bytes:
        """The figure as a "pdf" or an "svg" file, whose metadata names `creator`."""
        self.savefig(content := io.BytesIO(), format=kind, metadata=_UNDATED[kind] | {"Creator": creator})
        return content.getvalue()

    def _repr_svg_(self) -> str:
        return self.file("svg").decode()


def line_style(place: int) -> dict[str, Any]:
    """The style of the method at this place. From the eleventh on, the colours come again with other markers."""
    turn, colour = divmod(place, len(COLOURS))
    dashes = DASHES[place % len(DASHES)]
    return {"color": COLOURS[colour], "marker": MARKERS[(colour + turn) % len(MARKERS)], "linestyle": (0, dashes)}


def label(name: str, letters: int) -> str:
    """A user's name in lines of so many letters at most, with code points for the characters that no font has."""
    fonts = [get_font(findfont(FontProperties(family=[each]))) for each in matplotlib.rcParams["font.family"]]
    runs = groupby(printable(name), lambda sign: any(font.get_char_index(ord(sign)) for font in fonts))
    return textwrap.fill(
        "".join("".join(run) if is_known else code_points("".join(run)) for is_known, run in runs), letters
    )


def blank(height: float) -> ColumnFigure:
    return ColumnFigure((WIDTH, height), layout="constrained")


def with_legend(height: float, names: Sequence[str], places: Sequence[int]) -> ColumnFigure:
    """A figure with `height` inches for its panels, above a legend in as many columns as the names allow."""
    labels = [label(name, LEGEND_LETTERS - 2 * HANDLE_LETTERS) for name in names]
    columns = max(LEGEND_LETTERS // (HANDLE_LETTERS + max(map(len, labels))), 1)
    figure = blank(height + LEGEND_LINE * math.ceil(sum(1 + each.count("\n") for each in labels) / columns))
    handles = [Line2D([], [], **line_style(place)) for place in places]
    spacing = {"columnspacing": 1, "handletextpad": 0.4, "handlelength": 2.4, "labelspacing": 0.3, "borderpad": 0.3}
    legend = figure.legend(
        handles, ["name"] * len(names), loc="outside lower center", ncols=columns, frameon=False, **spacing
    )
    for text, shown in zip(legend.get_texts(), labels, strict=True):
        text.set_text(shown)  # Given as a label, a name that starts with an underscore would be left out.
    return figure
