"""The result of `compare` and of `evaluate`. It holds plain data, and shows that as DataFrames."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ...runtime.showing import drawn
from ..storage import Study
from ..verdicts import HYPOTHESES, RESAMPLES
from .columns import COLUMNS, Column

if TYPE_CHECKING:
    from pandas import DataFrame


class Figure(NamedTuple):
    """One cell of the table. Its intervals are at 95%, and NaN stands for what was not measured."""

    method: str
    column: str
    value: float  # The mean over the seeds.
    spread: float = math.nan  # The standard deviation over the seeds.
    low: float = math.nan
    high: float = math.nan
    gap: float = math.nan  # The value minus the column's best one.
    gap_low: float = math.nan  # The gap's paired interval.
    gap_high: float = math.nan
    tied: bool = False  # Whether it is the best, or the gap's interval holds 0.


@dataclass(frozen=True)
class Settings:
    """What all methods of a comparison had in common."""

    data: str  # The title of the clean images' set.
    images: int
    far: dict[str, int] = field(default_factory=dict)  # The number of images of each foreign set, by its title.
    near: dict[str, int] = field(default_factory=dict)
    shifts: dict[str, list[float]] = field(default_factory=dict)  # The levels of the shifts that made the noisy images.
    draws: dict[str, int] = field(default_factory=dict)  # By method.
    seeds: list[int] = field(default_factory=lambda: [0])  # The first one also settles the images and the resamples.
    measure: str = "variance"
    quick: bool = False
    device: str = ""  # Where the predictions were timed.
    resamples: int = RESAMPLES


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Several methods on the same images. docs/compare.md explains its tables."""

    figures: list[Figure]
    rankings: dict[str, dict[str, str]]  # For each row, what ranks its "mistakes" and its "foreign" images.
    verdicts_by_seed: dict[str, list[dict[str, str]]]
    settings: Settings
    failures: dict[str, str] = field(default_factory=dict)  # A line for each method that has no row, and names it.
    notes: list[str] = field(default_factory=list)  # What must be said beside the table, such as a model's caveat.
    studies: dict[str, list[Study]] = field(default_factory=dict)  # For each row, one study for each seed.
    curves: dict[str, dict[str, list]] = field(default_factory=dict)  # With labels, each row's risks and reliability.
    folder: Path | None = None  # Where it is stored, if it is.

    @property
    def names(self) -> list[str]:
        return list(self.rankings)

    @property
    def columns(self) -> list[Column]:
        """The columns that some method has a figure in."""
        measured = {figure.column for figure in self.figures}
        return [column for column in COLUMNS.values() if column.name in measured]

    @property
    def table(self) -> "DataFrame":
        """A row for each method, and a number for each column. With several seeds it is their mean."""
        return self._wide("value", math.nan)

    @property
    def spread(self) -> "DataFrame":
        """The standard deviation over the seeds of each figure in `table`. It is NaN for one seed."""
        return self._wide("spread", math.nan)

    @property
    def ties(self) -> "DataFrame":
        """True for the best figure of each column in `table`, and for those that cannot be told from it."""
        return self._wide("tied", False)

    @property
    def intervals(self) -> "DataFrame":
        """A row for each method and column, with its interval and the paired interval of its gap to the best."""
        import pandas as pd  # It is slow to import.

        return pd.DataFrame(self.figures, columns=Figure._fields).set_index(["method", "column"]).loc[self.names]

    @property
    def ranked_by(self) -> "DataFrame":
        """For each method, the number that ranks its images for mistakes and AURC, and for foreign data."""
        return self._frame(list(self.rankings.values()))

    @property
    def verdicts(self) -> "DataFrame":
        """Each method's seven verdicts. Where its seeds disagree, the verdict is "mixed"."""

        def agreed(seeds: list[dict[str, str]], hypothesis: str) -> str:
            first, *others = {each.get(hypothesis, "undecided") for each in seeds}
            return "mixed" if others else first

        by_seed = map(self.verdicts_by_seed.__getitem__, self.names)
        return self._frame([{name: agreed(seeds, name) for name in HYPOTHESES} for seeds in by_seed])

    def _wide(self, part: str, missing: object) -> "DataFrame":
        cells = {(figure.method, figure.column): getattr(figure, part) for figure in self.figures}
        columns = [column.name for column in self.columns]
        return self._frame([{each: cells.get((name, each), missing) for each in columns} for name in self.names])

    def _frame(self, rows: list[dict]) -> "DataFrame":
        import pandas as pd

        return pd.DataFrame(rows, pd.Index(self.names, name="method"))

    def _repr_html_(self) -> str:
        return drawn("comparison", self)

    def __repr__(self) -> str:
        failed = f", {len(self.failures)} failed" if self.failures else ""
        return f"<Comparison of {', '.join(self.names)} on {self.settings.images:,} images{failed}>"
