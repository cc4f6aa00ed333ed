"""The photos that are to be fitted: an uploaded zip, or the command line's data. They are checked on arrival."""

import re
from collections import Counter
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePath
from typing import NamedTuple

from streamlit.runtime.uploaded_file_manager import UploadedFile

from core.data.containers.entries import LIMITS, Listing
from core.data.containers.files import list_files, zip_members
from core.data.containers.listings import list_images
from core.data.contents import as_image
from core.data.own import Surveyed
from core.figures.tiles import data_url, to_picture
from core.figures.training import ClassOfPhotos
from core.runtime.errors import DoubtscopeError
from core.training.splits import surveyed_for_training

from ..shared.launch import LAUNCH

CLASSES, EXAMPLES, THUMBNAIL = 20, 4, (3, 96, 96)  # What a preview shows at most.


class Photos(NamedTuple):
    title: str
    counts: Counter[str]  # Of the readable photos, by class.
    examples: list[ClassOfPhotos]
    unused: list[str]  # Each file that cannot be used, with the reason.

    @property
    def stem(self) -> str:
        """The start of a model's name."""
        return f"my-{_words(self.title) or 'photos'}"


def _words(file: str) -> str:
    return "-".join(re.findall(r"\w+", PurePath(file).stem))[:50]


def list_zip(file: UploadedFile) -> Listing:
    return list_files(file.name, zip_members(file, file.name, LIMITS))


def saved_zip(file: UploadedFile, folder: Path) -> str:
    """Write an upload where the background process can read it, under as much of its name as is safe."""
    folder.mkdir()
    path = folder / f"{_words(file.name) or 'photos'}.zip"
    path.write_bytes(file.getbuffer())
    return str(path)


@cache
def given_photos() -> Photos:
    return checked(list_images(LAUNCH.data, for_training=True))


def checked(listing: Listing) -> Photos:
    """Refuse photos that cannot train a model, and otherwise say what they are."""
    surveyed, match = surveyed_for_training(listing)
    places: dict[str, list[int]] = {name: [] for name in match.classes}
    for place in surveyed.shapes:
        places[match.classes[match.indices[(surveyed.listing.labels or ())[place]]]].append(place)
    counts = Counter({name: len(each) for name, each in places.items() if each})
    if len(counts) < 2:
        raise DoubtscopeError(
            f"Training needs photos of two classes or more, and {listing.title} has too few that open."
        )
    examples = [ClassOfPhotos(name, counts[name], _thumbnails(surveyed, places[name])) for name in [*counts][:CLASSES]]
    unused = [f"{name}: {why}" for name, why in (*surveyed.listing.skipped, *surveyed.unreadable)]
    return Photos(listing.title, counts, examples, unused)


def _thumbnails(surveyed: Surveyed, places: list[int]) -> list[str]:
    listing, sources = surveyed.listing, []
    for place in places[:EXAMPLES]:
        with suppress(DoubtscopeError):  # Only its header has been read so far.
            sources.append(data_url(to_picture(as_image(listing.read(place), listing.scales, THUMBNAIL).image)))
    return sources
