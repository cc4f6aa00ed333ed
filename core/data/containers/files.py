"""Picture files in a folder or a zip, and the labels and splits that their folders give them."""

import os
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from ...runtime.errors import DoubtscopeError
from ..images import SUFFIXES, read_bytes
from .entries import LIMITS, Limits, Listing, check_limits, clean_text, read_split

JUNK = ("__macosx", "thumbs.db", "desktop.ini")
CHECK_SHEET = "setup-check.png"
_STUDY_MARKS = (CHECK_SHEET, "study.json")
EXPORTS = ("curves.csv", "verdicts.json", "report.html", "images.csv", "threshold.json")
_STUDY_FILES = (*_STUDY_MARKS, "conditions", "previews.safetensors", "results.json.gz", *EXPORTS)

Files = dict[str, Callable[[], bytes]]
Folders = dict[str, list[str]]  # For each image, the folders on the way to it.


def is_image(name: str) -> bool:
    return name.rpartition(".")[2].lower() in SUFFIXES and "." in name


def _is_junk(name: str) -> bool:
    return any(part.startswith(".") or part.lower() in JUNK for part in name.split("/") if part != "..")


def _without_clutter(files: Files) -> Files:
    """Neither the system's hidden files nor what a study wrote among the images is data."""
    paths = {name: PurePosixPath(name) for name in files if not _is_junk(name)}
    studies = {path.parent for path in paths.values() if path.name in _STUDY_MARKS}
    written = {folder / name for folder in studies for name in _STUDY_FILES}
    return {
        name: files[name]
        for name, path in paths.items()
        if path not in written and (is_image(name) or path.parent not in written)
    }


def folder_members(root: Path) -> Files:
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
    return _without_clutter(files)


def open_zip(file: Path | IO[bytes], title: str, limits: Limits) -> zipfile.ZipFile:
    try:
        try:
            archive = zipfile.ZipFile(file, metadata_encoding="utf-8")
        except UnicodeDecodeError:  # Windows writes names in its DOS code page, and does not say which.
            archive = zipfile.ZipFile(file, metadata_encoding="cp850")
    except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError) as error:
        raise DoubtscopeError(f"{title} is damaged, or is not a zip archive.") from error
    members = [each for each in archive.infolist() if not (each.is_dir() or _is_junk(each.filename))]
    check_limits(title, len(members), sum(each.file_size for each in members), limits)
    return archive


def zip_members(file: Path | IO[bytes], title: str, limits: Limits) -> Files:
    """A zip's files, which are never unpacked to disk. A folder around all the others is no part of their names."""
    archive = open_zip(file, title, limits)

    def read(member: zipfile.ZipInfo) -> bytes:
        try:
            with archive.open(member) as content:
                return read_bytes(content)
        except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
            raise DoubtscopeError("The file is damaged, encrypted or packed in an unknown way.") from error

    members = {each.filename.replace("\\", "/"): each for each in archive.infolist()}
    files = _without_clutter(
        {str(PurePosixPath(name)): partial(read, each) for name, each in members.items() if not name.endswith("/")}
    )
    while (outer := _outer_folder(_folders_of(files))) and all(
        name.startswith(f"{outer}/") for name in filter(is_image, files)
    ):
        files = {name.removeprefix(f"{outer}/"): read for name, read in files.items()}
    return files


def list_files(title: str, files: Files) -> Listing:
    """List the images by name, without a folder that all share, so that a folder and its zip give the same study."""
    files = {clean_text(name): read for name, read in files.items()}
    skipped = [(name, "Its suffix is not an image's.") for name in sorted(files) if not is_image(name)]
    labels, splits = _labels_and_splits(title, _unwrapped(_folders_of(files)))
    skipped += [(name, "It lies outside the split folders.") for name in sorted(splits) if not splits[name]]
    names = sorted(name for name in labels if not splits or splits[name])
    folders = {name.rpartition("/")[0] for name in names}
    return Listing(
        clean_text(title),
        [name.rpartition("/")[2] for name in names] if len(folders) == 1 else names,
        [labels[name] for name in names],
        lambda index: files[names[index]](),
        skipped,
        in_folders=True,
        splits=[splits[name] for name in names] if splits else None,
    )


def _folders_of(names: Collection[str]) -> Folders:
    return {name: name.split("/")[:-1] for name in names if is_image(name)}


def _outer_folder(folders: Folders) -> str | None:
    """The only folder at the top, if most of its images lie in further folders. Then it is no class."""
    inside = [path for path in folders.values() if path]
    is_outer = len({path[0] for path in inside}) == 1 and 2 * sum(len(path) > 1 for path in inside) > len(inside)
    return inside[0][0] if is_outer else None


def _unwrapped(folders: Folders) -> Folders:
    while _outer_folder(folders):
        folders = {name: path[1:] for name, path in folders.items()}
    return folders


def _first_folders(folders: Folders) -> dict[str, str]:
    """For each image, the first folder on the way to it. A loose image has ""."""
    return {name: path[0] if path else "" for name, path in folders.items()}


def _labels_and_splits(title: str, folders: Folders) -> tuple[dict[str, str], dict[str, str]]:
    """Each image's label, and its split if there are any, from <class>/, <split>/<class>/ or <class>/<split>/."""
    tops, contents = _first_folders(folders), defaultdict[str, Folders](dict)
    for name, top in tops.items():
        contents[top][name] = folders[name][1:]
    groups = {top: _first_folders(_unwrapped(inside)) for top, inside in contents.items()}
    seconds = {name: folder for inside in groups.values() for name, folder in inside.items()}
    below = {top: set(labels.values()) for top, labels in groups.items() if top}
    if _are_splits(title, below):
        for top, labels in below.items():
            elsewhere = {label for other, theirs in below.items() if other != top for label in theirs}
            if len(labels) == 1 and len(elsewhere) > 1 and not labels <= elsewhere:  # Such as test/unknown/.
                seconds |= dict.fromkeys(groups[top], "")
        return seconds, _splits_named(tops)
    inner_splits = {read_split(folder).split for folder in set(seconds.values()) if folder}
    if all(inner_splits) and len(inner_splits) > 1:
        if len(holders := [top for top, inside in below.items() if inside != {""}]) == 1:
            raise DoubtscopeError(f"In {title}, only {holders[0]} has split folders. Give that folder itself.")
        return tops, _splits_named(seconds)
    return tops, {}


def _splits_named(folder_of: dict[str, str]) -> dict[str, str]:
    splits = {folder: read_split(folder).split for folder in set(folder_of.values())}
    return {name: splits[folder] for name, folder in folder_of.items()}


def _are_splits(title: str, below: dict[str, set[str]]) -> bool:
    """Whether the top folders, given with those inside them, are splits. A "train" beside "car" is a class."""
    named = {top: read_split(top) for top in below if read_split(top).split}
    others = [top for top in below if top not in named]
    if len({each.split for each in named.values()}) > 1:
        spelled_alike = not others and len({each.rest for each in named.values()}) == 1
        return spelled_alike or any(below[top] != {""} for top in named)
    nested = [top for top, inside in below.items() if len(inside) > 1 and "" not in inside]
    unclear = [top for top in named if top in nested]
    if unclear and others and (len(others) == 1 or len(nested) < len(below)):
        raise DoubtscopeError(
            f"In {title}, {unclear[0]} may be a split or a class beside {others[0]}. Give one split's own folder, "
            "name the splits train, val and test, or put each class's images directly in its folder."
        )
    return False
