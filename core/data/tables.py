"""A CSV that names picture files, with their labels and splits."""

import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from charset_normalizer import from_bytes

from ..errors import DoubtscopeError
from .entries import LIMITS, TRAINING, VALIDATION, Listing, Skipped, check_limits, clean_text, read_split
from .files import folder_members, is_image
from .images import read_bytes
from .labels import label_key, whole_number

# Headings are compared in lower case, without spaces or punctuation.
LABEL_HEADINGS = (  # The first that is there counts.
    *("label", "labels", "class", "category", "target", "classname", "labelname", "categoryname", "digit"),
    *("classid", "labelid", "categoryid", "classindex", "labelindex", "classidx", "labelidx"),
)
_ROW_NUMBER = re.compile(r"index|idx|no|nr|row|level0|unnamed\d+|")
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
        return _heading_key(self.heading)

    @property
    def truths(self) -> list[bool] | None:
        """Its cells, if each is a 0 or a 1, or false or true."""
        keys = [label_key(cell) for cell in self.cells]
        return [_TRUTH[key] for key in keys] if _TRUTH.keys() >= set(keys) else None


class Labels(NamedTuple):
    cells: list[str]
    stated: Mapping[str, int]
    note: str


def list_table(path: Path, labelled: bool) -> Listing:
    """Paths are relative to the table. Ids and bare file names are looked for in the folders beside it."""
    title, beside = clean_text(path.name), _Beside(path.parent)
    tables = _tables(path)
    has_paths = any(is_image(cell) for rows in tables for row in rows for cell in row)
    files, columns = _columns(title, tables, is_image if has_paths else beside.has)
    splits, columns = _take_splits(columns)
    labels = _labels(title, columns) if labelled else None
    names = beside.locate(title, files, splits or [read_split(path.stem).split] * len(files))

    skipped: list[Skipped] = []
    given: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for row, (name, label) in enumerate(zip(names, labels.cells if labels else [""] * len(names), strict=True)):
        if not name:
            skipped.append((f"Row {row + 1}", "It has no path."))
        elif splits and not splits[row]:
            skipped.append((name, "Its row is in no training, validation or test split."))
        else:
            given[name, splits[row] if splits else ""].setdefault(label_key(label), label)
    skipped += [(name, "Its rows give several labels.") for (name, _), found in given.items() if len(found) > 1]
    kept = sorted((name, split, *found.values()) for (name, split), found in given.items() if len(found) == 1)
    return Listing(
        title,
        [clean_text(name) for name, _, _ in kept],
        [label for _, _, label in kept],
        lambda index: read_bytes(path.parent / kept[index][0]),
        skipped,
        stated=labels.stated if labels else {},
        splits=[split for _, split, _ in kept],
        notes=(labels.note,) if labels else (),
    )


def _heading_key(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.lower())


def _tables(path: Path) -> list[list[list[str]]]:
    """The rows that are not empty, under each separator that a spreadsheet may use."""
    text = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if text is None or "\0" in str(text):
        raise DoubtscopeError(f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as “CSV UTF-8”.")
    lines = io.StringIO(str(text).lstrip("\ufeff"), newline=None).readlines()
    try:
        readers = [csv.reader(lines, delimiter=mark, skipinitialspace=True) for mark in ",;\t"]
        tables = [[cells for row in reader if any(cells := [cell.strip() for cell in row])] for reader in readers]
    except csv.Error as error:
        raise DoubtscopeError(f"{path.name} cannot be read as a CSV: {error}.") from error
    check_limits(path.name, min(map(len, tables)) - 1, 0, LIMITS)
    return tables


def _columns(
    title: str, tables: list[list[list[str]]], names_image: Callable[[str], bool]
) -> tuple[list[str], list[Column]]:
    """The cells that name the images, and the other columns. The row above the first image holds the headings."""
    # The right separator cuts out the most images, and of those that do, the most cells.
    rows = max(
        tables, key=lambda rows: (sum(any(map(names_image, row)) for row in rows), sum(len(row) > 1 for row in rows))
    )
    width = max(map(len, rows), default=0)
    rows = [row + [""] * (width - len(row)) for row in rows]
    counts = [len({row[column] for row in rows if names_image(row[column])}) for column in range(width)]
    # One word that happens to be a file's name is no column of ids.
    if max(counts, default=0) < (1 if names_image is is_image else 2):
        raise DoubtscopeError(
            f"{title} has no column of image paths, such as cats/one.jpg, or of ids that name images beside it."
        )

    def first_image(column: int) -> int:
        return next(number for number, row in enumerate(rows) if names_image(row[column]))

    def likelihood(column: int) -> tuple[bool, int]:
        """Where files are numbered, labels and the rows' own numbers look like ids too."""
        key = _heading_key(rows[0][column])
        is_other = key in LABEL_HEADINGS or _ROW_NUMBER.fullmatch(key)
        return is_image(rows[first_image(column)][column]) or not is_other, counts[column]

    paths = max((column for column in range(width) if counts[column]), key=likelihood)
    first = first_image(paths)
    if is_image(rows[first][paths]):
        while first and re.search(r"\w[/\\]\w|\w\.\w{2,4}$", rows[first - 1][paths]):  # A path, though not an image's.
            first -= 1
    else:  # The first ids may have no file, so the headings are the first row with more than a title in it.
        full = (number for number, row in enumerate(rows) if row[paths] and sum(map(bool, row)) > 1)
        first = min(first, 1 + next(full, 0))
    headings = rows[first - 1] if first else [f"column {column + 1}" for column in range(width)]
    body = [row for row in rows[first:] if row != headings]
    columns = [Column(heading, [row[place] for row in body]) for place, heading in enumerate(headings)]
    return [cell.replace("\\", "/") for cell in columns.pop(paths).cells], columns


def _take_splits(columns: list[Column]) -> tuple[list[str] | None, list[Column]]:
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


def _labels(title: str, columns: list[Column]) -> Labels | None:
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
        if one_hot := _one_hot([column for column in columns if column.truths and not _SPLIT.fullmatch(column.key)]):
            return one_hot
        # A column headed "id" or "index" holds no labels alone, though it may give the indices of another's.
        likely = [column for column in candidates if not (column.key and _is_numbering(column))]
        if not likely:
            return None
        if len(likely) > 2 or (len(likely) == 2 and not _indexed(*likely)):
            listed = ", ".join(column.heading for column in likely[:5])
            raise DoubtscopeError(
                f"{title} has several columns beside the paths ({listed}). Head the right one “label”."
            )
        chosen = likely[0]
    paired = (_indexed(chosen, other) for other in candidates if other is not chosen)
    return next(filter(None, paired), Labels(chosen.cells, {}, f"The labels are those under “{chosen.heading}”."))


def _may_hold_labels(column: Column) -> bool:
    """Not if it is empty, places a box, gives a fold, or numbers the rows as the index that pandas writes does."""
    if not any(column.cells) or _GEOMETRY.fullmatch(column.key) or _SPLIT.fullmatch(column.key):
        return False
    return not (_is_numbering(column) and len(set(column.cells)) == len(column.cells))


def _is_numbering(column: Column) -> bool:
    return bool(_ROW_NUMBER.fullmatch(column.key) or _IDENTIFIER.fullmatch(column.key))


def _indexed(first: Column, second: Column) -> Labels | None:
    """The labels, if one column has the classes' indices and the other has a name for each index."""
    for numbers, names in ((first, second), (second, first)):
        rows = list(zip(map(whole_number, numbers.cells), names.cells, strict=True))
        pairs = {(index, label_key(name)) for index, name in rows if name}
        name_of = {index: name for index, name in reversed(rows) if name and index is not None}
        one_to_one = len(pairs) == len(name_of) == len({key for _, key in pairs})
        if one_to_one and any(whole_number(name) is None for name in name_of.values()):
            cells = ["" if index is None else name_of.get(index, "") for index, _ in rows]
            note = f"The labels are the names under “{names.heading}”, with the indices under “{numbers.heading}”."
            return Labels(cells, {name: index for index, name in name_of.items()}, note)
    return None


def _one_hot(columns: list[Column]) -> Labels | None:
    """The labels, if each class has a column and no row is marked in more than one."""
    rows = list(zip(*(column.truths or () for column in columns), strict=True))
    if len(columns) < 2 or any(sum(row) > 1 for row in rows):
        return None
    names = [column.heading for column in columns]
    if len({name.partition("_")[0] for name in names}) == 1:  # pandas writes label_cat, label_dog and so on.
        names = [name.partition("_")[2] for name in names]
    stated = {} if all(map(str.isdecimal, names)) else {name: index for index, name in enumerate(names)}
    cells = [names[row.index(True)] if any(row) else "" for row in rows]
    return Labels(cells, stated, f"The labels are one-hot, in the columns from “{names[0]}” to “{names[-1]}”.")


class _Beside:
    """The images in a table's folder and below it, by their names with and without the suffix."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name in sorted(filter(is_image, folder_members(self.folder))):
            path = PurePosixPath(clean_text(name))
            for key in {path.name, path.stem, str(path), str(path.with_suffix(""))}:
                found[key].append(name)
        return dict(found)

    def _named(self, cell: str) -> list[str]:
        return self._by_name.get(clean_text(cell).replace("\\", "/"), [])

    def has(self, cell: str) -> bool:
        return bool(self._named(cell))

    def locate(self, title: str, cells: list[str], splits: Sequence[str]) -> list[str]:
        """Each cell's path. Of several files with its name, it is the one in its split's folder."""
        if any(is_image(cell) and (self.folder / cell).is_file() for cell in cells):
            return cells
        holding = Counter(PurePosixPath(name).parent for cell in set(cells) for name in self._named(cell))

        def path_of(cell: str, split: str) -> str:
            def fitness(name: str) -> tuple[bool, int]:
                folder = PurePosixPath(name).parent
                return bool(split) and any(read_split(part).split == split for part in folder.parts), holding[folder]

            best, *others = sorted(self._named(cell), key=fitness, reverse=True) or [cell]
            if others and fitness(others[0]) == fitness(best):
                raise DoubtscopeError(f"In {title}, {cell} may be {best} or {others[0]}. Give each image's whole path.")
            return best

        return list(map(path_of, cells, splits))
