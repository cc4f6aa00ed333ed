"""The comparison that users get: its numbers, and the calls that set them for a paper."""

import base64
import re
from collections.abc import Callable
from dataclasses import fields
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ...runtime.errors import check_choice
from ...runtime.folders import staged
from ...study.comparison import files as stored
from ...study.comparison import result as numbers
from ..style import TEMPLATES
from . import methods, tables
from .cells import Names, chosen, table_of
from .escaping import markdown_text

if TYPE_CHECKING:
    from .canvas import ColumnFigure
    from .plots import Plot

FIGURES, KINDS = "figures", ("pdf", "svg")


class Comparison(numbers.Comparison):
    """Several methods on the same images. docs/compare.md explains its tables, and docs/paper.md the calls below."""

    @classmethod
    def of(cls, result: numbers.Comparison) -> Self:
        return cls(**{each.name: getattr(result, each.name) for each in fields(result)})

    def latex(self, columns: Names = None) -> str:
        """The table in LaTeX, for the booktabs package. `columns` names columns of `table`, or is "all"."""
        return tables.latex(table_of(self, columns))

    def markdown(self, columns: Names = None) -> str:
        """The table in Markdown. `columns` names columns of `table`, or is "all"."""
        return tables.markdown(table_of(self, columns))

    def methods(self, latex: bool = False) -> str:
        """A paragraph for a paper's methods section. With `latex`, it cites the entries of `bibtex`."""
        return methods.paragraph(self, latex)

    def bibtex(self) -> str:
        """A BibTeX entry for each work that `methods` cites."""
        return methods.bibtex(self)

    @property
    def plots(self) -> dict[str, str]:
        """The caption of each figure that `plot` can draw, by its name."""
        return {name: plot.caption for name, plot in self._plots().items()}

    def plot(self, name: str, methods: Names = None) -> "ColumnFigure":
        """Draw one of `plots` as a matplotlib figure that is 3.25 inches wide. `methods` names the rows to show."""
        from .canvas import styled

        check_choice("figure", name, plots := self._plots())
        with styled():
            return plots[name].draw(chosen("method for this figure", methods, plots[name].methods))

    def report(self) -> str:
        """The tables, the figures and the methods paragraph, as one HTML file that needs nothing else."""
        return self.files()["report.html"]().decode()

    def save(self, folder: str | Path) -> None:
        """Store the comparison in `folder` with all of `files`, in place of an earlier comparison's.

        A folder in which that would replace other work is refused. A figure that this call wrote there for another
        comparison is removed, unless it has been renamed.
        """
        folder, files = Path(folder).expanduser(), self.files()
        stored.save_comparison(self, folder)
        for path in (path for kind in KINDS for path in (folder / FIGURES).glob(f"*.{kind}")):
            if (
                f"{FIGURES}/{path.name}" not in files
                and _creator(path.stem).encode(errors="replace") in path.read_bytes()
            ):
                path.unlink()
        for name, content in files.items():
            with staged(folder / name) as scratch:
                scratch.write_bytes(content())

    def files(self) -> dict[str, Callable[[], bytes]]:
        """For each file's name, the function that makes its content."""
        stems = {name: _stem(name, place) for place, name in enumerate(self.plots, start=1)}
        drawn = cache(lambda name, kind: self.plot(name).file(kind, _creator(stems[name])))  # The report has them too.
        texts: dict[str, Callable[[], str]] = {
            "table.csv": partial(tables.table_csv, self),
            "intervals.csv": partial(tables.intervals_csv, self),
            "table.tex": self.latex,
            "table.md": self.markdown,
            "methods.tex": lambda: self.methods(latex=True) + "\n",
            "methods.md": lambda: markdown_text(self.methods()) + "\n",
            "references.bib": self.bibtex,
            "report.html": lambda: self._report(partial(drawn, kind="svg")),
        }
        files: dict[str, Callable[[], bytes]] = {name: partial(_encoded, write) for name, write in texts.items()}
        for name, stem in stems.items():
            files |= {f"{FIGURES}/{stem}.{kind}": partial(drawn, name, kind=kind) for kind in KINDS}
        return files

    def _plots(self) -> "dict[str, Plot]":
        from .plots import plots_of  # matplotlib is slow to import.

        return plots_of(self)

    def _report(self, svg: Callable[[str], bytes]) -> str:
        return TEMPLATES.get_template("comparison_report.html").render(
            data=self.settings.data,
            css=tables.comparison_css(),
            gaps=tables.table_html(self, "gap"),
            intervals=tables.table_html(self, "interval"),
            columns=self.columns,
            verdicts=tables.verdicts_html(self),
            plots=[(name, caption, svg_url(svg(name))) for name, caption in self.plots.items()],
            methods=self.methods(),
            bibtex=self.bibtex(),
        )


def open_comparison(path: str | Path) -> Comparison:
    """Open the comparison that `compare` or `evaluate` left in the folder `path`, without running anything.

    `path` may also be a file in that folder's "earlier" folder. docs/paper.md says what the result can give.
    """
    return Comparison.of(stored.open_comparison(path))


def svg_url(svg: bytes) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()


def _stem(name: str, place: int) -> str:
    """A user's name for a shift may be any text. If it must change for a file, its place keeps it apart from others."""
    plain = re.sub(r"[^a-z0-9_-]+", "-", name.lower())[:60]
    return name if plain == name else f"{plain}+{place}"


def _creator(stem: str) -> str:
    """What a figure's file says of its origin."""
    return f"Doubtscope, as {FIGURES}/{stem}."


def _encoded(write: Callable[[], str]) -> bytes:
    return write().encode(errors="backslashreplace")  # A name that came from a file's need not be valid Unicode.
