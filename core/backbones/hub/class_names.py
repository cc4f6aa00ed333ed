"""The names of a pretrained classifier's classes, and the other names under which data may list them."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

IMAGENET = 1000  # The number of its classes.


class ClassNames(NamedTuple):
    classes: tuple[str, ...] = ()  # All different. A network without a classifier has none.
    other_names: tuple[tuple[str, ...], ...] = ()  # For each class.
    synsets: tuple[str, ...] = ()  # WordNet's identifiers, if the classes are ImageNet's.
    are_given: bool = True  # If not, the classes are just their indices.


def imagenet_names(count: int) -> ClassNames:
    """The names for a network of timm that states none. By timm's convention, 1,000 such classes are ImageNet's."""
    return named(_imagenet()[1]) if count == IMAGENET else _indices(count)


def named(labels: Sequence[str]) -> ClassNames:
    """Classes with these labels. A label that two classes share, such as "crane", gets a synset or an index added."""
    if all(label == f"LABEL_{index}" for index, label in enumerate(labels)):  # What transformers fills in.
        return _indices(len(labels))
    synsets: Sequence[str] = ()
    if len(labels) == IMAGENET:
        known, descriptions = _imagenet()
        alike = sum(_first(label) == _first(each) for label, each in zip(labels, descriptions, strict=True))
        synsets = known if alike >= 0.98 * IMAGENET else ()  # Published lists differ in a few spellings.
    counts, marks = Counter(labels), synsets or range(len(labels))
    classes = (label if counts[label] == 1 else f"{label} ({mark})" for label, mark in zip(labels, marks, strict=True))
    others = ((_first(label), *synsets[index : index + 1]) for index, label in enumerate(labels))
    return ClassNames(tuple(classes), tuple(others), tuple(synsets))


def _indices(count: int) -> ClassNames:
    return ClassNames(tuple(map(str, range(count))), are_given=False)


def _first(synonyms: str) -> str:
    return synonyms.partition(",")[0].strip()


def _imagenet() -> tuple[list[str], list[str]]:
    from timm.data import ImageNetInfo

    info = ImageNetInfo()
    return info.label_names(), list(info.label_descriptions())
