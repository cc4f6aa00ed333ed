"""Many pictures at once: which to relabel, and which to collect more of."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import IO, Any, NamedTuple

from torch import Tensor

from .data.images import prepare_for, read_bytes, read_picture
from .data.labels import match_labels
from .data.listings import Files, Limits, Listing, check_limits, list_files, zip_members
from .errors import DoubtscopeError
from .examine import Settings, predict_one
from .model import AnyModel
from .study.exports import as_text


class Row(NamedTuple):
    file: str
    label: str | None = None  # Its folder in a zip.
    prediction: str | None = None
    probability: float | None = None
    aleatoric: float | None = None
    epistemic: float | None = None
    reading: str | None = None
    advice: str = ""


def list_uploads(uploads: Sequence[tuple[str, IO[bytes]]], limits: Limits) -> Listing:
    """Pictures and zips, by name. Labels count only where every picture lies in a class folder."""
    files: Files = {}
    for name, file in uploads:
        found = zip_members(file, name, limits) if name.lower().endswith(".zip") else {name: partial(read_bytes, file)}
        for inner, read in found.items():
            stem, _, suffix = inner.rpartition(".")
            files[f"{stem} ({len(files)}).{suffix}" if inner in files else inner] = read
    check_limits("The upload", len(files), sum(file.seek(0, io.SEEK_END) for _, file in uploads), limits)
    unlabelled = list_files("The upload", files, labelled=False)
    return list_files("The upload", files) if all("/" in name for name in unlabelled.names) else unlabelled


def known_labels(model: AnyModel, listing: Listing) -> dict[str, int]:
    """The folders that name one of the model's classes. Others are shown, but not judged."""
    indices: dict[str, int] = {}
    for label in set(listing.labels or ()):
        with suppress(DoubtscopeError):
            indices |= match_labels([label], model.classes, named=True).indices
    return indices


def triage(
    model: AnyModel, listing: Listing, settings: Settings, run: Callable[..., Any], find_ink: bool
) -> Iterator[tuple[Row, Tensor | None]]:
    """A row and the prepared image for each picture in order, and then a row for each file that is none.

    `run(function, *arguments)` does the computing, but not the decoding, which may be slow.
    """
    indices = known_labels(model, listing)
    for place, name in enumerate(listing.names):
        label = listing.labels[place] if listing.labels else None
        try:
            image = prepare_for(read_picture(listing.read(place)), model, find_ink).image
        except DoubtscopeError as error:
            yield Row(name, label, advice=f"unreadable: {error}"), None
            continue
        found = run(predict_one, model, image, settings)
        disputed = label in indices and indices[label or ""] != found.index
        advice = {
            "unfamiliar": "collect more like it",
            "ambiguous": "relabel or retake",
            "sure": "relabel: sure of another class" * disputed,
        }.get(found.reading or "", "")
        values = found.parts["aleatoric"].value, found.parts["epistemic"].value
        yield Row(name, label, found.label, found.confidence, *values, found.reading, advice), image
    for name, why in listing.skipped:
        yield Row(name, advice=f"not used: {why}"), None


def cells(row: Row) -> list[object]:
    return [as_text(cell) if isinstance(cell, str) else cell for cell in row]


def triage_csv(rows: Sequence[Row]) -> str:
    csv.writer(file := io.StringIO(), lineterminator="\n").writerows([Row._fields, *map(cells, rows)])
    return file.getvalue()
