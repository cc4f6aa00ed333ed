"""An .npz of images and labels, or of one such pair for each split."""

import shutil
import zipfile
import zlib
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np

from ...runtime.errors import DoubtscopeError
from .arrays import IMAGE_NAMES, LABEL_NAMES, of_arrays
from .entries import LIMITS, Listing, SplitName, clean_text, read_split
from .files import open_zip

CLASS_NAMES = ("classes", "class_names", "classnames", "label_names")


def list_npz(path: Path, labelled: bool, in_memory: bool) -> Listing:
    """List an .npz's images. They are unpacked on first use, into memory or else to a nameless temporary file."""
    title, archive = clean_text(path.name), open_zip(path, path.name, LIMITS)
    members = {read_split(name.removesuffix(".npy")): name for name in archive.namelist()}

    def member(split: str, names: Sequence[str]) -> str | None:
        return next((members[SplitName(split, name)] for name in names if (split, name) in members), None)

    @cache
    def load(name: str, parse: Callable[[IO[bytes]], Any] = np.lib.format.read_array) -> Any:
        try:
            with archive.open(name) as file:
                return parse(file)
        except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise DoubtscopeError(f"{title} cannot be read as images with one label each: {error}.") from error

    found = {split: name for split in sorted({split for split, _ in members}) if (name := member(split, IMAGE_NAMES))}
    found = {split: name for split, name in found.items() if split} or found
    label_names = {
        split: member(split, LABEL_NAMES) or member("", LABEL_NAMES if len(found) == 1 else ()) for split in found
    }
    if not found or (labelled and not any(label_names.values()) and len(members) > len(found)):
        listed = ", ".join(name.removesuffix(".npy") for name in members.values())
        raise DoubtscopeError(f"{title} has the arrays {listed}. Name them “images” and “labels”.")
    given = {split: load(name) for split, name in label_names.items() if labelled and name}
    classes = load(name).ravel().tolist() if labelled and (name := member("", CLASS_NAMES)) else []
    if given and all(each.dtype.kind in "uif" and {*np.unique(each)} <= {*classes} for each in given.values()):
        classes = []  # They are the labels' own numbers, as np.unique gives them, and not names for indices.
    names, labels, splits, places = [], list[str](), [], []
    for split, name in found.items():
        count = load(name, _header)[0][0]
        part = of_arrays(title, count, int, given.get(split), classes)
        names += [f"{split} {each}" if len(found) > 1 else each for each in part.names]
        labels += part.labels or [""] * count
        splits += [split] * count
        places += [(name, index) for index in range(count)]

    def read(index: int) -> np.ndarray:
        name, place = places[index]
        return (load(name) if in_memory else load(name, _mapped))[place]

    return Listing(title, names, labels, read, are_files=False, stated=part.stated, splits=splits)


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
