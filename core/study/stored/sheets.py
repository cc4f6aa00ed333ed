"""Probabilities and labels in a CSV, with a row for each image and a column for each class."""

import re
from pathlib import Path

import numpy as np

from ...data.containers.columns import LABEL_HEADINGS, ROW_NUMBER, Column, heading_key
from ...data.containers.tables import read_tables
from ...data.labels import label_key, whole_number, whole_numbers
from ...runtime.errors import DoubtscopeError

_LABEL = re.compile("|".join((*LABEL_HEADINGS, "y", "ytrue", "true(label|class)?", "(ground)?truth", "gt")))
_OTHER = re.compile(r"(image|img|file|sample)?(id|name|path)?|y?pred(icted|iction)?(label|class)?|correct|argmax")
_CONFIDENCE = re.compile(r"conf(idence)?|max(p|prob|probability)")
_SUMMARY = re.compile(r"(grand)?total|sum|mean|average")
_DRAW = re.compile(r"draw|member")


def probabilities_in(path: Path) -> np.ndarray:
    """The probabilities [N,K], or [T,N,K] if a column headed "draw" says which draw each row belongs to."""
    columns = _columns(path)
    if not (kept := [each for each in columns if _holds_probabilities(each)]):
        raise DoubtscopeError(f"{path.name} has no column of probabilities, which are numbers from 0 to 1.")
    probs = np.stack([_numbers(path, each) for each in kept], axis=1)
    draws = [probs[rows] for rows in _rows_of_draws(columns)]
    if len(counts := sorted({len(each) for each in draws})) > 1:
        raise DoubtscopeError(f"In {path.name}, one draw has {counts[0]:,} rows and another has {counts[-1]:,}.")
    return np.stack(draws) if len(draws) > 1 else probs


def labels_in(path: Path) -> np.ndarray:
    """The labels as indices [N]. A name stands for the column of probabilities that it heads."""
    columns = _columns(path)
    flags = [truths for each in columns if (truths := each.truths)]
    if len(flags) > 1 and (np.sum(flags, axis=0) == 1).all():
        return np.argmax(flags, axis=0)
    found = [each for each in columns if _LABEL.fullmatch(each.key) and not _has_fractions(each)]
    # Without a heading, the labels may stand alone, or after the rows' numbers or names.
    has_names = len(columns) > 1 and len({*columns[0].cells}) == len(columns[0].cells)
    found = found or (columns[1:] if has_names else columns)
    if len(found := [each for each in found if whole_numbers({*each.cells})] or found) != 1:
        raise DoubtscopeError(f"{path.name} must have one column headed “label”, or else only one-hot columns.")
    cells = found[0].cells
    if not (indices := whole_numbers(set(cells))):
        classes = [label_key(each.heading) for each in columns if _holds_probabilities(each)]
        for row, cell in enumerate(cells, start=1):
            if (index := classes.index(key) if (key := label_key(cell)) in classes else whole_number(cell)) is None:
                raise DoubtscopeError(f"Row {row:,} of {path.name} has the label “{cell}”, which is no class's index.")
            indices[cell] = index
    return np.array([indices[cell] for cell in cells])[_rows_of_draws(columns)[0]]


def _columns(path: Path) -> list[Column]:
    """The table's columns, without the titles above them and the notes below."""
    commas, *others = read_tables(path)
    spaces = [" ".join(row).split() for row in commas]  # As NumPy's savetxt writes by default.
    # A comma may be a decimal mark, so it separates only where no semicolon or tab does.
    rows = next((each for each in (*others, commas) if 2 * sum(len(row) > 1 for row in each) > len(each)), spaces)
    rows = rows[:-1] if rows and _SUMMARY.fullmatch(heading_key(rows[-1][0])) else rows
    width = max(len(rows[len(rows) // 2]) if rows else 0, 1)

    def is_data(row: list[str]) -> bool:
        return 2 * sum(map(bool, row)) > min(width, 2) and any(_number(cell) is not None for cell in row)

    if not (places := [place for place, row in enumerate(rows) if is_data(row)]):
        raise DoubtscopeError(f"{path.name} has no rows of numbers.")
    first = places[0] + _numbers_the_columns(rows[places[0] :])
    above = rows[first - 1] if first and 2 * sum(map(bool, rows[first - 1])) >= min(width, 3) - 1 else []
    body = [row for row in rows[first : places[-1] + 1] if row != above]
    # A last row that is cut short, or all missing values, is no note: it has to be refused.
    last = (row for row in rows[places[-1] + 1 :] if row != above)
    body += [row for row in last if sum(map(bool, row)) >= max(width, 2) or _number(row[0]) is not None]
    width = max(map(len, body), default=0)
    above = above if len(above) == width or len(above) > 1 else []
    headings = [""] * (width - len(above)) + above  # R leaves the rows' names without a heading.
    columns = zip(*(row + [""] * (width - len(row)) for row in body), strict=True)
    return [Column(heading, list(cells)) for heading, cells in zip(headings, columns, strict=False) if any(cells)]


def _numbers_the_columns(rows: list[list[str]]) -> bool:
    """Whether the first row is headings such as 0, 1, 2. With two classes, 0 and 1 may be probabilities as well."""
    numbers = [int(cell) for cell in rows[0] if cell.isdecimal()]
    if len(rows) < 2 or len(numbers) < 2 or len(numbers) < sum(_number(cell) is not None for cell in rows[0]):
        return False
    is_alone = not any(cell in ("0", "1") for row in rows[1:] for cell in row[-2:])
    counts = numbers[0] <= 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    return counts and (len(numbers) > 2 or len(numbers) < len(rows[0]) or is_alone)


def _number(cell: str) -> float | None:
    try:
        return float(cell.rstrip("%").replace(",", ".").replace("−", "-")) / (100 if cell.endswith("%") else 1)
    except ValueError:
        return None


def _numbers(path: Path, column: Column) -> np.ndarray:
    numbers = list(map(_number, column.cells))
    if None in numbers:
        row, under = numbers.index(None), f" under “{column.heading}”" if column.heading else ""
        raise DoubtscopeError(f"Row {row + 1:,} of {path.name} has “{column.cells[row]}”{under}, which is no number.")
    return np.array(numbers)


def _has_fractions(column: Column) -> bool:
    return any(number is not None and not number.is_integer() for number in map(_number, column.cells))


def _holds_probabilities(column: Column) -> bool:
    """Names, labels, predictions and the rows' numbers often stand beside them."""
    if _has_fractions(column):
        return not _CONFIDENCE.fullmatch(column.key)
    numbers = set(map(_number, column.cells)) - {None}
    is_other = column.key and any(each.fullmatch(column.key) for each in (_LABEL, _OTHER, _DRAW, ROW_NUMBER))
    return bool(numbers) and numbers <= {0, 1} and not is_other


def _rows_of_draws(columns: list[Column]) -> list[np.ndarray | slice]:
    column = next((each for each in columns if _DRAW.fullmatch(each.key) and not _has_fractions(each)), None)
    return [np.array(column.cells) == draw for draw in dict.fromkeys(column.cells)] if column else [slice(None)]
