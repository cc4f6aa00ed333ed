"""A comparison's table as text, before it is set in LaTeX, Markdown or HTML."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ...data.catalogue import CATALOGUE, describe
from ...runtime.errors import DoubtscopeError, check_choice
from ...study.comparison.columns import AGAINST, HIGHER, KINDS, Column, foreign_column
from ...study.comparison.result import Comparison, Figure

ON_FOREIGN = tuple(foreign_column(kind, against) for kind in KINDS for against in AGAINST)
FOR_A_PAGE = ("accuracy", "nll", "ece", "aurc", "auroc_mistakes", *ON_FOREIGN)  # These fit 5.5 inches.
TIE = "†"
KNOWN_SETS = {describe(name): name for name in CATALOGUE}  # By their titles.

Names = str | Sequence[str] | None


class Cell(NamedTuple):
    value: str
    mark: str = ""  # "best", "tied" or nothing.
    spread: str = ""
    interval: str = ""
    gap: str = ""  # The paired interval of its difference from the best.


class Table(NamedTuple):
    columns: list[Column]
    rows: dict[str, list[Cell]]  # By method.
    caption: str
    notes: list[str]


def chosen(what: str, names: Names, known: Sequence[str]) -> list[str]:
    """The `names` that a user picked among those that are `known`. None stands for all."""
    picked = list(known if names is None else [names] if isinstance(names, str) else names)
    if not picked:
        raise DoubtscopeError(f"Choose at least one {what} from: {', '.join(known)}.")
    for name in picked:
        check_choice(what, name, known)
    return list(dict.fromkeys(picked))


def table_of(result: Comparison, columns: Names = None) -> Table:
    """`columns` are names in `result.table`, or "all". By default they are those of `FOR_A_PAGE` that it has."""
    known = {column.name: column for column in result.columns}
    if columns is None:
        columns = [name for name in FOR_A_PAGE if name in known] or None
    shown = [known[name] for name in chosen("column", None if columns == "all" else columns, list(known))]
    found = {column.name: figures_in(result, column.name) for column in shown}
    rows = {name: [_cell(column, name, found[column.name]) for column in shown] for name in result.names}
    return Table(shown, rows, _caption(result, [cell for row in rows.values() for cell in row]), result.notes)


def figures_in(result: Comparison, column: str) -> dict[str, Figure]:
    return {figure.method: figure for figure in result.figures if figure.column == column}


def mark_of(figure: Figure, rivals: int) -> str:
    """A figure without rivals in its column is not called the best."""
    return "" if not (figure.tied and rivals) else "tied" if figure.gap else "best"


def images_of(count: int, title: str) -> str:
    """Words for so many images of a set. The title of a user's own need not fit into a sentence."""
    if title not in KNOWN_SETS:
        return f"{count:,} images ({title})"
    return f"{count:,} images of {title if CATALOGUE[KNOWN_SETS[title]].embedded else f'the {title}'}"


def arrow(column: Column) -> str:
    return "↑" if column.direction == HIGHER else "↓"


def heading(column: Column) -> tuple[str, str]:
    """A column's title as a group and a word, such as ("AUROC near", "noisy"). Most columns are in no group."""
    group, _, word = column.title.replace("/", " ").rpartition(" ")
    return (group, word) if group and column.name != "milliseconds" else ("", column.title)


def _cell(column: Column, name: str, figures: dict[str, Figure]) -> Cell:
    def text(value: float) -> str:
        return column.text(value).replace("inf", "∞").replace("-", "−")

    def between(low: float, high: float) -> str:
        return "" if math.isnan(low) else f"{text(low)} to {text(high)}"

    if not (figure := figures.get(name)):
        return Cell(text(math.nan))
    spread = "" if math.isnan(figure.spread) else f"±{text(figure.spread)}"
    gap = between(figure.gap_low, figure.gap_high) if figure.gap else ""
    return Cell(text(figure.value), mark_of(figure, len(figures) - 1), spread, between(figure.low, figure.high), gap)


def _caption(result: Comparison, cells: Sequence[Cell]) -> str:
    settings, marks = result.settings, {cell.mark for cell in cells}
    said = [f"Results on {images_of(settings.images, settings.data)}, under the {settings.measure} measure."]
    said += [f"{kind.title()} foreign data: {', '.join(sets)}." for kind in KINDS if (sets := getattr(settings, kind))]
    if "best" in marks:
        said.append("The best figure of a column is bold.")
    if "tied" in marks:
        said.append(f"{TIE} marks a tie with it: the 95% paired bootstrap interval of their difference includes 0.")
    if any(cell.spread for cell in cells):
        said.append("Figures are means over the seeds, and ± gives their standard deviation.")
    if settings.quick:
        said.append("This is a quick comparison, with few images, levels and draws.")
    if result.failures:
        said.append(f"Left out, having failed: {', '.join(result.failures)}.")
    return " ".join(said)
