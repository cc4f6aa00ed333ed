"""A CSV that names picture files, with their labels and splits."""

import csv
import io
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from posixpath import dirname

from charset_normalizer import from_bytes

from ...runtime.errors import DoubtscopeError
from ..images import read_bytes
from ..labels import label_key
from .columns import LABEL_HEADINGS, ROW_NUMBER, Column, find_labels, heading_key, take_splits
from .entries import LIMITS, Listing, Skipped, check_limits, clean_text, read_split
from .files import folder_members, is_image


def list_table(path: Path, labelled: bool) -> Listing:
    """List a table's images. Paths are relative to it. Ids and bare names are looked for in the folders beside it."""
    title, beside = clean_text(path.name), _Beside(path.parent)
    tables = read_tables(path)
    has_paths = any(is_image(cell) for rows in tables for row in rows for cell in row)
    files, columns = _columns(title, tables, is_image if has_paths else beside.has)
    splits, columns = take_splits(columns)
    labels = find_labels(title, columns) if labelled else None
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


def read_tables(path: Path) -> list[list[list[str]]]:
    """The rows that are not empty, under each separator that a spreadsheet may use: a comma, a semicolon and a tab."""
    readings = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1)
    text = min(readings, key=lambda each: each.encoding != "utf_8", default=None)  # No text is valid UTF-8 by chance.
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
    """The cells that name the images, and the other columns. The headings stand above the first image."""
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

    def likelihood(column: int) -> tuple[bool, bool, int]:
        """Masks are image files too. Where files are numbered, labels and the rows' own numbers look like ids."""
        key = heading_key(rows[0][column])
        is_other = key in LABEL_HEADINGS or ROW_NUMBER.fullmatch(key)
        return is_image(rows[first_image(column)][column]) or not is_other, "mask" not in key, counts[column]

    paths = max((column for column in range(width) if counts[column]), key=likelihood)
    first = first_image(paths)
    if is_image(rows[first][paths]):
        while first and re.search(r"\w[/\\]\w|\w\.\w{2,4}$", rows[first - 1][paths]):  # A path, though not an image's.
            first -= 1
    else:  # The first ids may have no file, so the headings are the first row with more than a title in it.
        full = (number for number, row in enumerate(rows) if row[paths] and sum(map(bool, row)) > 1)
        first = min(first, 1 + next(full, 0))
    headed = [row for row in rows[:first] if any(heading_key(cell) in LABEL_HEADINGS for cell in row)] or rows[:first]
    headings = headed[-1] if headed else [f"column {column + 1}" for column in range(width)]
    body = [row for row in rows[first:] if row != headings]
    columns = [Column(heading, [row[place] for row in body]) for place, heading in enumerate(headings)]
    return [cell.replace("\\", "/") for cell in columns.pop(paths).cells], columns


class _Beside:
    """The images in a table's folder and below it, by each ending of their paths, with and without the suffix."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name in sorted(filter(is_image, folder_members(self.folder))):
            parts = clean_text(name).split("/")
            endings = {"/".join(parts[first:]) for first in range(len(parts))}
            endings.add(re.sub(r"^0+(?=\d+\.)", "", parts[-1]))  # A spreadsheet turns the id 007 into 7.
            for key in endings | {ending.rpartition(".")[0] for ending in endings}:
                found[key].append(name)
        return dict(found)

    def _named(self, cell: str) -> list[str]:
        name = clean_text(cell).replace("\\", "/")
        return self._by_name.get(name) or self._by_name.get(re.sub(r"(?<=\d)\.0+$", "", name), [])  # 7.0 is 7.

    def has(self, cell: str) -> bool:
        return bool(self._named(cell))

    def _as_stored(self, cell: str) -> str:
        """Files from a Mac may spell é as two characters where the table has one, or the other way round."""
        spellings = (cell, clean_text(cell), unicodedata.normalize("NFD", cell))
        return cell if cell.isascii() else next((each for each in spellings if (self.folder / each).is_file()), cell)

    def locate(self, title: str, cells: list[str], splits: Sequence[str]) -> list[str]:
        """Each cell's path. Of several files with its name, it is the one in its split's folder."""
        if any(is_image(cell) and (self.folder / cell).is_file() for cell in cells):
            return list(map(self._as_stored, cells))
        holding = Counter(dirname(name) for cell in set(cells) for name in self._named(cell))
        splits_of = {folder: {read_split(part).split for part in folder.split("/")} - {""} for folder in holding}
        with_folders = set().union(*splits_of.values())

        def path_of(cell: str, split: str) -> str:
            def fitness(name: str) -> tuple[bool, int]:
                return split in splits_of[dirname(name)], holding[dirname(name)]

            names = self._named(cell)
            if split in with_folders:  # A file that is missing there must not be taken from another split.
                names = [name for name in names if split in (splits_of[dirname(name)] or {split})]
            best, *others = sorted(names, key=fitness, reverse=True) or [cell]
            if others and fitness(others[0]) == fitness(best):
                raise DoubtscopeError(f"In {title}, {cell} may be {best} or {others[0]}. Give each image's whole path.")
            return best

        return list(map(path_of, cells, splits))
