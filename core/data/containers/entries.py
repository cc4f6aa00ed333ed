"""What every reader of a user's data gives: the images' names, labels and splits, and a way to read each image."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ...runtime.errors import DoubtscopeError
from ..scales import Scale

TRAINING, VALIDATION, TEST = "training", "validation", "test"
_SPLIT_WORDS = {
    TRAINING: "train|training|trainval",
    TEST: "test|testing|holdout",
    VALIDATION: "val|valid|validation|validate|dev|eval|evaluation",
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
    labels: Sequence[str] | None  # An image without a label has "".
    read: Callable[[int], Any]  # A picture file's bytes, an array, a tensor or a Pillow image.
    skipped: list[Skipped] = field(default_factory=list)
    are_files: bool = True
    in_folders: bool = False  # The labels are the names of folders.
    stated: Mapping[str, int] = field(default_factory=dict)  # The index that the data itself gives each class's name.
    splits: Sequence[str] | None = None  # Each image's split, where the data has several.
    original: Callable[[int], Any] | None = None  # What `read` makes its image from, where it transforms one.
    scales: Mapping[str, Scale] = field(default_factory=dict)  # For integers and for floats. `Surveyed` finds them.
    whole: "Listing | None" = None  # The listing of all splits, where this is one of them.
    notes: tuple[str, ...] = ()  # What the user should know about how the data was read.

    def __post_init__(self) -> None:
        if not self.names:
            raise DoubtscopeError(f"{self.title} has no images.")
        if self.labels is not None and not any(self.labels):
            object.__setattr__(self, "labels", None)
        if self.splits is not None and len(set(self.splits)) < 2:
            object.__setattr__(self, "splits", None)

    def noting(self, note: str) -> "Listing":
        return replace(self, notes=(*self.notes, note))

    def only(self, places: Sequence[int]) -> "Listing":
        """The images at these places."""
        original = self.original
        return replace(
            self,
            names=[self.names[place] for place in places],
            labels=self.labels and [self.labels[place] for place in places],
            splits=self.splits and [self.splits[place] for place in places],
            read=lambda index: self.read(places[index]),
            original=(lambda index: original(places[index])) if original else None,
        )

    def held_out(self) -> "Listing":
        """The test split, or else the validation split. One with labels comes before one without."""
        if not self.splits:
            return self
        counts = Counter(self.splits)
        labelled = {split for split, label in zip(self.splits, self.labels or (), strict=False) if label}
        chosen = max((split for split in (TEST, VALIDATION) if split in counts), key=labelled.__contains__)
        others = " and ".join(f"the {count:,} {split} images" for split, count in counts.items() if split != chosen)
        part = self.only([place for place, split in enumerate(self.splits) if split == chosen])
        return replace(part, title=f"{self.title} ({chosen} split)", whole=self).noting(
            f"The {chosen} split is used, and not {others}."
        )

    def with_labels_only(self) -> "Listing":
        """Where some images have labels, those without are listed as skipped."""
        if not self.labels or all(self.labels):
            return self
        bare = [name for name, label in zip(self.names, self.labels, strict=True) if not label]
        if self.in_folders and not self.splits and 2 * len(bare) >= len(self.names):
            raise DoubtscopeError(
                f"{self.title} has both class folders and loose images, such as {bare[0]}. Keep one kind."
            )
        why = "It lies outside the class folders." if self.in_folders else "It has no label."
        part = self.only([place for place, label in enumerate(self.labels) if label])
        return replace(part, skipped=[*self.skipped, *((name, why) for name in bare)])


class SplitName(NamedTuple):
    split: str  # Empty for a name that is no split's.
    rest: str  # The name's other words.


def read_split(name: str) -> SplitName:
    """The split that a name such as val, seg_train, TestSet or train2017 stands for."""
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
    for split, spellings in _SPLIT_WORDS.items():
        for word in words:
            if found := re.fullmatch(f"(?:{spellings})(set|data|images|imgs|x|y)?", word):
                return SplitName(split, "".join(found[1] or "" if each == word else each for each in words))
    return SplitName("", name.lower())


def by_reason(skipped: Sequence[Skipped]) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for name, why in skipped:
        names.setdefault(why, []).append(name)
    return names


def check_limits(title: str, files: int, size: int, limits: Limits) -> None:
    if files > limits.files:
        raise DoubtscopeError(f"{title} has more than {limits.files:,} files, which is the limit.")
    if size > limits.unpacked_bytes:
        raise DoubtscopeError(f"{title} unpacks to more than {limits.unpacked_bytes / 1e9:g} GB, which is the limit.")


def clean_text(name: str) -> str:
    """A name with é as one character, where macOS has two, and with ? for bytes that are no Unicode."""
    return unicodedata.normalize("NFC", name.encode(errors="replace").decode())
