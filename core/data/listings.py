"""Finding a user's images and their labels, without reading any of them yet."""

import csv
import io
import os
import re
import shutil
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

import numpy as np

from ..errors import DoubtscopeError
from .images import SUFFIXES, read_bytes

JUNK = ("__macosx", "thumbs.db", "desktop.ini")
LABEL_HEADINGS = ("label", "labels", "class", "category", "target", "y")  # The first that is there counts.
NO_LABEL_HEADINGS = ("id", "index", "no", "nr")
ARRAY_NAMES = {
    "x_{}": "y_{}",
    "{}_images": "{}_labels",
    "x": "y",
    "images": "labels",
    "data": "targets",
    "arr_0": "arr_1",
}


class Limits(NamedTuple):
    files: int
    unpacked_bytes: int


LIMITS = Limits(200_000, 20 * 10**9)

Skipped = tuple[str, str]  # A file, and why it was not used.


@dataclass(frozen=True, eq=False)
class Listing:
    title: str
    names: Sequence[str]
    labels: Sequence[str] | None
    read: Callable[[int], Any]  # A picture file's bytes, an array, a tensor or a Pillow image.
    skipped: list[Skipped] = field(default_factory=list)
    are_files: bool = True


def list_images(source: Any, split: str = "test", *, labelled: bool = True, in_memory: bool = False) -> Listing:
    """A folder, a zip, an .npz, a CSV or a torchvision data set. Without `labelled`, labels are not looked for."""
    if not isinstance(source, str | os.PathLike):
        return _list_dataset(source, labelled)
    path = Path(source).expanduser()
    if path.is_dir():
        return list_files(path.resolve().name, _walk(path), labelled)
    if not path.is_file():
        raise DoubtscopeError(f"{path} does not exist, and is not the name of a data set.")
    if path.suffix.lower() == ".zip":
        return list_files(path.name, zip_members(path, path.name, LIMITS), labelled)
    if path.suffix.lower() == ".npz":
        return _list_arrays(path, split, labelled, in_memory)
    if path.suffix.lower() in (".csv", ".tsv"):
        return _list_table(path, labelled)
    raise DoubtscopeError(f"{path} is not a folder, a .zip, an .npz or a .csv.")


def _text(name: str) -> str:
    """macOS spells é as two characters, and a name that is no Unicode cannot be written out."""
    return unicodedata.normalize("NFC", name.encode(errors="replace").decode())


def _is_junk(name: str) -> bool:
    return any(part.startswith(".") or part.lower() in JUNK for part in name.split("/") if part != "..")


def _is_image(name: str) -> bool:
    return name.rpartition(".")[2].lower() in SUFFIXES and "." in name


Files = dict[str, Callable[[], bytes]]


def _walk(root: Path) -> Files:
    def refuse(error: OSError) -> None:
        raise DoubtscopeError(f"{error.filename} cannot be read: {error.strerror}.")

    files: Files = {}
    for folder, folders, names in os.walk(root, onerror=refuse, followlinks=True):
        here = Path(folder)
        # A link to a folder above would never end.
        folders[:] = [
            each for each in folders if not (_is_junk(each) or here.resolve().is_relative_to((here / each).resolve()))
        ]
        files |= {(here / name).relative_to(root).as_posix(): partial(read_bytes, here / name) for name in names}
        check_limits(root.name, len(files), 0, LIMITS)
    return files


def check_limits(title: str, files: int, size: int, limits: Limits) -> None:
    if files > limits.files:
        raise DoubtscopeError(f"{title} has more than {limits.files:,} files, which is the limit.")
    if size > limits.unpacked_bytes:
        raise DoubtscopeError(f"{title} unpacks to more than {limits.unpacked_bytes / 1e9:g} GB, which is the limit.")


def _open_zip(file: Path | IO[bytes], title: str, limits: Limits) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(file, metadata_encoding="utf-8")
    except UnicodeDecodeError as error:
        raise DoubtscopeError(f"The names in {title} are not UTF-8. Unpack it, and give the folder.") from error
    except (zipfile.BadZipFile, NotImplementedError) as error:
        raise DoubtscopeError(f"{title} is damaged, or is not a zip archive.") from error
    members = [each for each in archive.infolist() if not (each.is_dir() or _is_junk(each.filename))]
    check_limits(title, len(members), sum(each.file_size for each in members), limits)
    return archive


def zip_members(file: Path | IO[bytes], title: str, limits: Limits) -> Files:
    """Nothing is unpacked to disk. A folder around everything is no class."""
    archive = _open_zip(file, title, limits)

    def read(member: zipfile.ZipInfo) -> bytes:
        try:
            with archive.open(member) as content:
                return read_bytes(content)
        except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
            raise DoubtscopeError("The file is damaged, encrypted or packed in an unknown way.") from error

    members = {
        str(PurePosixPath(each.filename.replace("\\", "/"))): each for each in archive.infolist() if not each.is_dir()
    }
    members = {name: each for name, each in members.items() if not _is_junk(name)}
    outer = {name.partition("/")[0] if "/" in name else "" for name in members if _is_image(name)}
    prefix = f"{outer.pop()}/" if len(outer) == 1 else ""
    return {name.removeprefix(prefix): partial(read, member) for name, member in members.items()}


def list_files(title: str, files: Files, labelled: bool = True) -> Listing:
    """Names are sorted, so that a folder and its zip give the same study."""
    files = {_text(name): read for name, read in files.items() if not _is_junk(name)}
    names = sorted(filter(_is_image, files))
    skipped = [(name, "Its suffix is not an image's.") for name in sorted(files) if not _is_image(name)]
    loose = [name for name in names if "/" not in name]
    labels = None
    if labelled and len(loose) < len(names):
        if 2 * len(loose) >= len(names):
            raise DoubtscopeError(
                f"{title} has both class folders and loose images, such as {loose[0]}. Keep one kind."
            )
        skipped += [(name, "It lies outside the class folders.") for name in loose]
        names = [name for name in names if "/" in name]
        labels = _class_folders(names)
    return _checked(Listing(_text(title), names, labels, lambda index: files[names[index]](), skipped))


def _class_folders(names: list[str]) -> list[str]:
    """Each image's first folder, unless that is the same for all and the next one differs."""
    parts = [name.split("/")[:-1] for name in names]
    while len({each[0] for each in parts}) == 1 and min(map(len, parts)) > 1 and len({each[1] for each in parts}) > 1:
        parts = [each[1:] for each in parts]
    return [each[0] for each in parts]


def _checked(listing: Listing) -> Listing:
    if not listing.names:
        raise DoubtscopeError(f"{listing.title} has no images.")
    return listing


def _list_table(path: Path, labelled: bool) -> Listing:
    """Paths are relative to the table. Whatever stands above the first one is a heading."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        if "\0" in text:
            raise UnicodeError
        tables = [
            [
                [cell.strip() for cell in row]
                for row in csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=True)
            ]
            for mark in ",;\t"
        ]
    except UnicodeError as error:
        raise DoubtscopeError(f"{path.name} is not UTF-8 text. Save it as “CSV UTF-8”.") from error
    except csv.Error as error:
        raise DoubtscopeError(f"{path.name} cannot be read as a CSV: {error}.") from error
    # The right separator cuts out the most paths, and of those that do, the most cells.
    rows = max(
        tables, key=lambda rows: (sum(any(map(_is_image, row)) for row in rows), sum(len(row) > 1 for row in rows))
    )
    rows = [row for row in rows if any(row)]
    first = next((number for number, row in enumerate(rows) if any(map(_is_image, row))), None)
    if first is None:
        raise DoubtscopeError(f"{path.name} has no column of image paths, such as cats/one.jpg.")
    check_limits(path.name, len(rows), 0, LIMITS)
    width = max(map(len, rows))
    rows = [row + [""] * (width - len(row)) for row in rows]
    paths = max(range(width), key=lambda column: sum(_is_image(row[column]) for row in rows))
    while first and re.search(r"\w[/\\]\w|\w\.\w{2,4}$", rows[first - 1][paths]):  # A path, though not an image's.
        first -= 1
    heading, body = [cell.lower() for cell in rows[first - 1]] if first else [""] * width, rows[first:]
    column = _label_column(path.name, heading, body, paths) if labelled else None
    labels: dict[str, set[str]] = {}
    for row in body:
        labels.setdefault(row[paths].replace("\\", "/"), set()).add("-" if column is None else row[column])
    skipped = [(f"A row of {label}", "It has no path.") for label in labels.pop("", ())]
    for name, given in sorted(labels.items()):
        if len(given) > 1 or "" in given:
            skipped.append((name, "Its rows give several labels." if len(given) > 1 else "Its row has no label."))
            del labels[name]
    names = sorted(labels)
    chosen = None if column is None else [_text(*labels[name]) for name in names]
    return _checked(
        Listing(
            _text(path.name),
            [*map(_text, names)],
            chosen,
            lambda index: read_bytes(path.parent / names[index]),
            skipped,
        )
    )


def _label_column(title: str, heading: list[str], body: list[list[str]], paths: int) -> int | None:
    filled = [column for column in range(len(heading)) if column != paths and any(row[column] for row in body)]
    if named := next((name for name in LABEL_HEADINGS if name in heading), None):
        if heading.index(named) not in filled:
            raise DoubtscopeError(f"The “{named}” column of {title} is empty. Fill it, or remove it.")
        return heading.index(named)
    others = [column for column in filled if heading[column] not in NO_LABEL_HEADINGS]
    if len(others) > 1:
        raise DoubtscopeError(f"{title} has several columns beside the paths. Head the right one “label”.")
    return others[0] if others else None


def _list_arrays(path: Path, split: str, labelled: bool, in_memory: bool) -> Listing:
    """The images are unpacked to a temporary file and mapped, unless they are to stay in memory."""
    with _open_zip(path, path.name, LIMITS) as archive:
        stored = {name.removesuffix(".npy").lower(): name.removesuffix(".npy") for name in archive.namelist()}
        names = {images.format(split): labels.format(split) for images, labels in ARRAY_NAMES.items()}
        found = next((name for name in names if name in stored), "")
        key, label_key = (
            stored.get(found),
            next(filter(None, map(stored.get, (names.get(found, ""), *LABEL_HEADINGS))), None),
        )
        if not key or (labelled and not label_key and len(stored) > 1):
            listed = ", ".join(stored.values())
            raise DoubtscopeError(f"{path.name} has the arrays {listed}. Name them “images” and “labels”.")
        label_key = label_key if labelled else None
        try:
            with archive.open(f"{key}.npy") as member, np.load(path) as arrays:
                major, _ = np.lib.format.read_magic(member)
                header = np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
                shape, fortran, dtype = header(member)
                if dtype.kind not in "uifb" or len(shape) not in (3, 4):
                    raise ValueError(f"{key} is {dtype} of shape {list(shape)}, not numbers [N,H,W] or [N,H,W,C]")
                images = arrays[key] if in_memory else _mapped(member, dtype, shape, fortran)
                labels = arrays[label_key].reshape(len(images)) if label_key else None
                if labels is not None and "classes" in stored:
                    if labels.min() < 0:
                        raise ValueError(f"the label {labels.min()} is no index of its classes")
                    labels = arrays[stored["classes"]][labels]
        except (ValueError, IndexError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise DoubtscopeError(f"{path.name} cannot be read as images with one label each: {error}.") from error
    return of_arrays(_text(path.name), len(images), images.__getitem__, None if labels is None else labels.astype(str))


def _mapped(member: IO[bytes], dtype: np.dtype, shape: tuple[int, ...], fortran: bool) -> np.ndarray:
    with TemporaryFile() as file:
        shutil.copyfileobj(member, file)
        file.flush()
        return np.memmap(file, dtype, "r", shape=shape, order="F" if fortran else "C")


def of_arrays(title: str, count: int, read: Callable[[int], Any], labels: Iterable[object] | None) -> Listing:
    names = [f"image {index}" for index in range(count)]
    return _checked(Listing(title, names, None if labels is None else [*map(str, labels)], read, are_files=False))


def _list_dataset(dataset: Any, labelled: bool) -> Listing:
    if not (hasattr(dataset, "__getitem__") and hasattr(dataset, "__len__")):
        raise DoubtscopeError(f"Expected a path or a data set of (image, label) pairs, not {type(dataset).__name__}.")
    count = len(dataset)
    pairs = count > 0 and isinstance(dataset[0], tuple | list)
    labels = None
    if labelled and pairs and len(dataset[0]) > 1:
        whole = dataset
        while hasattr(whole, "indices") and hasattr(whole, "dataset"):  # A Subset, as `random_split` gives.
            whole = whole.dataset
        stored = getattr(dataset, "targets", None) if not getattr(dataset, "target_transform", None) else None
        labels = [dataset[index][1] for index in range(count)] if stored is None else stored
        # torchvision calls MNIST's classes "0 - zero" and so on.
        classes = [re.sub(r"^(\d) - \w+$", r"\1", str(name)) for name in getattr(whole, "classes", [])]
        labels = [each if isinstance(each, str) else classes[int(each)] if classes else int(each) for each in labels]
    return of_arrays(
        type(dataset).__name__, count, lambda index: dataset[index][0] if pairs else dataset[index], labels
    )
