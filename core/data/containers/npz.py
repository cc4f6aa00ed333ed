"""An .npz of images and labels, or of one such pair for each split."""

import shutil
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import numpy as np

from ...runtime.errors import DoubtscopeError
from .arrays import IMAGE_NAMES, LABEL_NAMES, of_arrays
from .entries import LIMITS, Listing, SplitName, clean_text, read_split
from .files import open_zip

CLASS_NAMES = ("classes", "class_names", "label_names")


def list_npz(path: Path, labelled: bool, in_memory: bool) -> Listing:
    """Images are unpacked when they are first read: to a nameless temporary file, unless they are to stay in memory."""
    title, archive = clean_text(path.name), open_zip(path, path.name, LIMITS)
    members = {read_split(name.removesuffix(".npy")): name for name in archive.namelist()}

    def member(split: str, names: Sequence[str]) -> str | None:
        return next((members[SplitName(split, name)] for name in names if (split, name) in members), None)

    def load(name: str) -> np.ndarray:
        with _reading(title), archive.open(name) as file:
            return np.lib.format.read_array(file)

    @cache
    def images(name: str) -> np.ndarray:
        if in_memory:
            return load(name)
        with _reading(title), archive.open(name) as file:
            return _mapped(file)

    found = {split: name for split in sorted({split for split, _ in members}) if (name := member(split, IMAGE_NAMES))}
    found = {split: name for split, name in found.items() if split} or found
    label_names = {
        split: member(split, LABEL_NAMES) or member("", LABEL_NAMES if len(found) == 1 else ()) for split in found
    }
    if not found or (labelled and not any(label_names.values()) and len(members) > len(found)):
        listed = ", ".join(name.removesuffix(".npy") for name in members.values())
        raise DoubtscopeError(f"{title} has the arrays {listed}. Name them “images” and “labels”.")
    classes = load(name).ravel().tolist() if labelled and (name := member("", CLASS_NAMES)) else []
    names, labels, splits, places, stated = [], list[str](), [], [], {}
    for split, name in found.items():
        with _reading(title), archive.open(name) as file:
            count = _header(file)[0][0]
        given = load(label_name) if labelled and (label_name := label_names[split]) else None
        part = of_arrays(title, count, int, given, classes)
        names += [f"{split} {each}" if len(found) > 1 else each for each in part.names]
        labels += part.labels or [""] * count
        splits += [split] * count
        places += [(name, index) for index in range(count)]
        stated = dict(part.stated)

    def read(index: int) -> np.ndarray:
        name, place = places[index]
        return images(name)[place]

    return Listing(title, names, labels, read, are_files=False, stated=stated, splits=splits)


@contextmanager
def _reading(title: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise DoubtscopeError(f"{title} cannot be read as images with one label each: {error}.") from error


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    major, _ = np.lib.format.read_magic(file)
    read = np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
    shape, fortran, dtype = read(file)
    if dtype.kind not in "uifb" or len(shape) not in (3, 4):
        raise ValueError(f"its images are {dtype} of shape {list(shape)}, not numbers [N,H,W] or [N,H,W,C]")
    return shape, fortran, dtype


def _mapped(member: IO[bytes]) -> np.ndarray:
    shape, fortran, dtype = _header(member)
    with TemporaryFile() as file:
        shutil.copyfileobj(member, file)
        file.flush()
        return np.memmap(file, dtype, "r", shape=shape, order="F" if fortran else "C")
