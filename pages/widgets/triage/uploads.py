"""Reading the pictures and zips that a visitor uploads as one set of images."""

import io
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import IO

from core.data.containers.entries import Limits, Listing, check_limits, read_split
from core.data.containers.files import Files, is_image, list_files, zip_members
from core.data.images import read_bytes
from core.data.own import Surveyed

NO_CLASS = ("images", "imgs", "img", "pictures", "photos", "data")  # A zip's only folder is no class if so named.


def list_uploads(uploads: Sequence[tuple[str, IO[bytes]]], limits: Limits) -> Listing:
    """List pictures and zips as a study would, except that a picture without a label is kept."""
    whole = _as_one_folder(uploads, limits)
    listing = whole.held_out()
    others = [(name, "It is in another split.") for name in sorted(set(whole.names) - set(listing.names))]
    return Surveyed.of(replace(listing, skipped=[*listing.skipped, *others])).listing


def _as_one_folder(uploads: Sequence[tuple[str, IO[bytes]]], limits: Limits) -> Listing:
    """A zip counts as a folder of its own name if it holds no folders, or if it is named like a split."""
    files: Files = {}
    for name, file in uploads:
        found: Files = {name: partial(read_bytes, file)}
        if name.lower().endswith(".zip"):
            found, folder = zip_members(file, name, limits), name[: -len(".zip")]
            inside = {inner.rpartition("/")[0] for inner in found if is_image(inner)}
            if len(inside) == 1 and next(iter(inside)).lower() in NO_CLASS:
                found, inside = {inner.rpartition("/")[2]: read for inner, read in found.items()}, {""}
            is_split = len(uploads) > 1 and read_split(folder).split and inside != {folder}
            if inside == {""} or is_split:
                found = {f"{folder}/{inner}": read for inner, read in found.items()}
        for inner, read in found.items():
            stem, _, suffix = inner.rpartition(".")
            files[f"{stem} ({len(files)}).{suffix}" if inner in files else inner] = read
    check_limits("The upload", len(files), sum(file.seek(0, io.SEEK_END) for _, file in uploads), limits)
    return list_files("The upload", files)
