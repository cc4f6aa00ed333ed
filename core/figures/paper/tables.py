"""Setting a comparison's table in LaTeX, Markdown, HTML and CSV."""

import textwrap
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from ...runtime.printing import as_text, printable
from ...study.comparison.result import Comparison
from ...study.verdicts import HYPOTHESES
from ..style import TEMPLATES
from .cells import TIE, Cell, Table, arrow, heading, table_of
from .escaping import latex_text, markdown_text

NAME_LETTERS = 20  # In LaTeX, a longer name takes several lines.


def latex(table: Table) -> str:
    """A table that needs only the booktabs package. A spread goes under its mean, so that seeds cost no width."""
    lines = [
        r"% This table needs \usepackage{booktabs}.",
        r"\begin{table*}[t]",
        r"\centering\setlength{\belowcaptionskip}{4pt}",
        rf"\caption{{{latex_text(' '.join([table.caption, *table.notes]))}}}",
        r"\label{tab:comparison}",
        r"\footnotesize\setlength{\tabcolsep}{3pt}",
        rf"\begin{{tabular}}{{@{{}}l{'c' * len(table.columns)}}}",
        r"\toprule",
        *_latex_headings(table),
        r"\midrule",
        *(line for name, cells in table.rows.items() for line in _latex_rows(name, cells)),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def _latex_row(first: str, cells: Iterable[str]) -> str:
    return " & ".join([first, *cells]) + r" \\"


def _groups(table: Table) -> list[tuple[str, int]]:
    """Each run of columns under one title, with its length. It is empty if no column is in a group."""
    groups = [(group, len(list(run))) for group, run in groupby(heading(column)[0] for column in table.columns)]
    return groups if any(group for group, _ in groups) else []


def _latex_headings(table: Table) -> Iterator[str]:
    titles, rules, last = [], "", 1
    for group, span in _groups(table):
        titles.append(rf"\multicolumn{{{span}}}{{c}}{{{latex_text(group)}}}")
        rules += rf"\cmidrule(lr){{{last + 1}-{last + span}}}" if group and span > 1 else ""
        last += span
    if titles:
        yield f"{_latex_row('', titles)} {rules}".rstrip()
    yield _latex_row("Method", (latex_text(heading(column)[1] + arrow(column)) for column in table.columns))


def _latex_rows(name: str, cells: list[Cell]) -> Iterator[str]:
    forms = {"best": r"\textbf{%s}", "tied": r"%s\rlap{$^\dagger$}", "": "%s"}
    first, *rest = map(latex_text, textwrap.wrap(printable(name), NAME_LETTERS) or [""])
    yield _latex_row(first, (forms[cell.mark] % latex_text(cell.value) for cell in cells))
    if any(cell.spread for cell in cells):
        spreads = (rf"{{\scriptsize {latex_text(cell.spread)}}}" if cell.spread else "" for cell in cells)
        yield _latex_row(rf"\quad {rest.pop(0)}" if rest else "", spreads)
    yield from (_latex_row(rf"\quad {line}", []) for line in rest)


def markdown(table: Table) -> str:
    forms = {"best": "**%s**", "tied": f"%s{TIE}", "": "%s"}
    rows = [
        ["Method", *(f"{column.title} {arrow(column)}" for column in table.columns)],
        [":--", *("--:" for _ in table.columns)],
        *(
            [markdown_text(name), *(f"{forms[cell.mark] % cell.value} {cell.spread}".rstrip() for cell in cells)]
            for name, cells in table.rows.items()
        ),
    ]
    lines = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    return f"{lines}\n{markdown_text(' '.join([table.caption, *table.notes]))}\n"


def _macros() -> Any:
    names = {"arrow": arrow, "heading": heading, "groups": _groups, "tie": TIE, "hypotheses": HYPOTHESES}
    return TEMPLATES.get_template("comparison.html", globals=names).module


def comparison_css() -> str:
    return "".join(TEMPLATES.get_template(name).render() for name in ("study.css", "comparison.css"))


def table_html(result: Comparison, under: str | None = None) -> str:
    """The whole table, which also reads well without `comparison_css`.

    `under` puts each figure's "interval", or that of its "gap" to the best, below it.
    """
    return str(_macros().table(table_of(result, "all"), under, list(result.failures.values())))


def verdicts_html(result: Comparison) -> str:
    """Each method's verdicts, if it has any, and what ranks its images."""
    verdicts = result.verdicts.to_dict("index") if "holds" in result.table else {}
    return str(_macros().verdicts(result.rankings, verdicts))


def table_csv(result: Comparison) -> str:
    """A row for each method, with its figures in full and its verdicts."""
    return result.table.join(result.verdicts).rename(index=as_text).to_csv(lineterminator="\n")


def intervals_csv(result: Comparison) -> str:
    return result.intervals.rename(index=as_text, level="method").to_csv(lineterminator="\n")
