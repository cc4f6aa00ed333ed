"""Which of a table's columns hold the labels, their indices and the splits."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from ...runtime.errors import DoubtscopeError
from ..labels import label_key, usual_spellings, whole_number, whole_numbers
from .entries import TRAINING, VALIDATION, clean_text, read_split

# Headings are compared in lower case, without spaces or punctuation.
LABEL_HEADINGS = (  # The first that is there counts.
    *("label", "labels", "class", "category", "target", "classname", "labelname", "categoryname", "digit"),
    *("classid", "labelid", "categoryid", "classindex", "labelindex", "classidx", "labelidx"),
)
ROW_NUMBER = re.compile(r"index|idx|no|nr|row|level0|unnamed\d+|")
_IDENTIFIER = re.compile(r"(image|img|file|photo|picture)?id")
_GEOMETRY = re.compile(r"[xy](\d|min|max|cent(er|re))?|[wh]|width|height|left|right|top|bottom")
_SPLIT = re.compile(r"split|set|subset|partition|usage|phase|k?fold")
_MISSING = re.compile(r"NA|<NA>|\?|(?i:#?n/a|nan|null)")
_TRUTH = {"1": True, "true": True, "0": False, "false": False}


class Column(NamedTuple):
    heading: str
    cells: list[str]

    @property
    def key(self) -> str:
        return heading_key(self.heading)

    @property
    def truths(self) -> list[bool] | None:
        """Its cells, if each is a 0 or a 1, or false or true."""
        keys = [label_key(cell) for cell in self.cells]
        return [_TRUTH[key] for key in keys] if _TRUTH.keys() >= set(keys) else None


class Labels(NamedTuple):
    cells: list[str]
    stated: Mapping[str, int]
    note: str


def heading_key(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.lower())


def take_splits(columns: list[Column]) -> tuple[list[str] | None, list[Column]]:
    """Each row's split, if a column gives it, and the columns that are left."""
    for column in columns:
        others = [each for each in columns if each is not column]
        flagged = read_split(column.heading)
        if flagged.split and flagged.rest.startswith("is") and (truths := column.truths):  # Such as is_valid.
            opposite = VALIDATION if flagged.split == TRAINING else TRAINING
            return [flagged.split if truth else opposite for truth in truths], others
        found = {cell: read_split(cell).split for cell in set(column.cells)}
        only_splits = all(found.values()) and len(set(found.values())) > 1 and column.key not in LABEL_HEADINGS
        if only_splits or (_SPLIT.fullmatch(column.key) and any(found.values())):
            return [found[cell] for cell in column.cells], others
    return None, columns


def find_labels(title: str, columns: list[Column]) -> Labels | None:
    """The column with a label's heading, or else one-hot columns, or else the only column that can hold labels."""
    columns = [
        Column(heading, ["" if _MISSING.fullmatch(cell) else clean_text(cell) for cell in cells])
        for heading, cells in columns
    ]
    by_key = {column.key: column for column in reversed(columns)}
    headings = LABEL_HEADINGS if "x" in by_key else (*LABEL_HEADINGS, "y")  # Beside an x, a y is a coordinate.
    chosen = next((by_key[key] for key in headings if key in by_key), None)
    if chosen and not any(chosen.cells):
        raise DoubtscopeError(f"The “{chosen.heading}” column of {title} is empty. Fill it, or remove it.")
    candidates = [column for column in columns if _may_hold_labels(column)]
    if not chosen:
        # A column headed "id" or "index" holds no labels alone, though it may give the indices of another's.
        likely = [column for column in candidates if not (column.key and _is_numbering(column))]
        flags = [column for column in columns if column.truths and not _SPLIT.fullmatch(column.key)]
        if all(column in flags for column in likely) and (one_hot := _one_hot(flags)):
            return one_hot
        if not likely:
            return None
        if len(likely) > 2 or (len(likely) == 2 and not _indexed(*likely)):
            listed = ", ".join(column.heading for column in likely[:5])
            raise DoubtscopeError(
                f"{title} has several columns beside the paths ({listed}). Head the right one “label”, "
                "or keep only the one-hot columns."
            )
        chosen = likely[0]
    paired = (_indexed(chosen, other) for other in candidates if other is not chosen)
    return next(filter(None, paired), Labels(chosen.cells, {}, f"The labels are those under “{chosen.heading}”."))


def _may_hold_labels(column: Column) -> bool:
    """A column holds no labels if it is empty, places a box, gives a fold, or numbers the rows as pandas does."""
    if not any(column.cells) or _GEOMETRY.fullmatch(column.key) or _SPLIT.fullmatch(column.key):
        return False
    return not (_is_numbering(column) and len(set(column.cells)) == len(column.cells))


def _is_numbering(column: Column) -> bool:
    return bool(ROW_NUMBER.fullmatch(column.key) or _IDENTIFIER.fullmatch(column.key))


def _indexed(first: Column, second: Column) -> Labels | None:
    """The labels, if one column has the classes' indices and the other has a name for each index."""
    for numbers, names in ((first, second), (second, first)):
        rows = list(zip(map(whole_number, numbers.cells), names.cells, strict=True))
        pairs = {(index, label_key(name)) for index, name in rows if name}
        usual = usual_spellings(names.cells)
        name_of = {index: usual[name] for index, name in rows if name and index is not None}
        one_to_one = len(pairs) == len(name_of) == len({key for _, key in pairs})
        # A count of wheels may go with the classes too, but it is neither headed nor spaced as their indices are.
        are_indices = numbers.key in LABEL_HEADINGS or max(name_of, default=0) <= len(name_of)
        if one_to_one and are_indices and name_of and not whole_numbers(name_of.values()):
            cells = ["" if index is None else name_of.get(index, "") for index, _ in rows]
            note = f"The labels are the names under “{names.heading}”, with the indices under “{numbers.heading}”."
            return Labels(cells, {name: index for index, name in name_of.items()}, note)
    return None


def _one_hot(columns: list[Column]) -> Labels | None:
    """The labels, if each class has a column, most rows are marked, and none is marked twice."""
    rows = list(zip(*(column.truths or () for column in columns), strict=True))
    if len(columns) < 2 or max(map(sum, rows)) > 1 or 2 * sum(map(any, rows)) <= len(rows):
        return None
    names = [column.heading for column in columns]
    if len({name.partition("_")[0] for name in names}) == 1:  # pandas writes label_cat, label_dog and so on.
        names = [name.partition("_")[2] for name in names]
    stated = {} if all(map(str.isdecimal, names)) else {name: index for index, name in enumerate(names)}
    cells = [names[row.index(True)] if any(row) else "" for row in rows]
    return Labels(cells, stated, f"The labels are one-hot, in the columns from “{names[0]}” to “{names[-1]}”.")
