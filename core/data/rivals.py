"""Whether a model's answers fit another reading of the labels clearly better than the one that was taken."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .labels import usual_spellings, whole_numbers

SIGNIFICANCE = 2.33  # Standard errors: luck alone gets this far once in a hundred times.
SHOWN = 4

Indices = dict[str, int]


class Rival(NamedTuple):
    how: str
    moved: Indices  # The labels that it gives another class, and the index of that class.
    accuracy: float
    own_accuracy: float  # The accuracy under the reading that was taken.

    @property
    def description(self) -> str:
        moves = [f"{label} -> {index}" for label, index in self.moved.items()]
        return f"{self.how} ({', '.join(moves[:SHOWN])}{' and so on' if len(moves) > SHOWN else ''})"


def find_rival(
    labels: Sequence[str],
    predictions: Sequence[int],
    indices: Mapping[str, int],
    classes: Sequence[str],
    stated: Mapping[str, int],
) -> Rival | None:
    """The reading that fits best, if one clearly beats `indices`. Each image has a label and a prediction."""
    if not labels:
        return None
    predicted = np.array(predictions)

    def read(reading: Mapping[str, int]) -> np.ndarray:
        return np.array([reading[label] for label in labels])

    own = read(indices)
    readings = [(how, each, read(each)) for how, each in _usual_readings(indices, classes, stated)]
    # An order that is found from the answers would fit them by construction. So each half of the images is judged
    # under the order that the other half gives.
    halves = np.argsort(np.argsort(own, kind="stable")) % 2
    orders = np.stack([_best_order(own[halves != half], predicted[halves != half], len(classes)) for half in (0, 1)])
    order = _best_order(own, predicted, len(classes))
    found = {label: int(order[index]) for label, index in indices.items()}
    readings.append(("with the classes in another order", found, orders[halves, own]))

    better = [each for each in readings if _is_clearly_better(each[2], own, predicted)]
    if not better:
        return None
    how, reading, _ = max(better, key=lambda each: (each[2] == predicted).sum())
    moved = {label: index for label, index in reading.items() if index != indices[label]}
    return Rival(how, moved, float((read(reading) == predicted).mean()), float((own == predicted).mean()))


def _usual_readings(
    indices: Mapping[str, int], classes: Sequence[str], stated: Mapping[str, int]
) -> Iterator[tuple[str, Indices]]:
    """The readings that have a name. They need few images to show, as nothing about them is fitted."""
    names = usual_spellings(indices.keys())

    def ranked(order: Sequence[str], name_of: Mapping[str, str]) -> Indices:
        places = {name: place for place, name in enumerate(order)}
        return {label: places[name_of[label]] for label in indices}

    if numbers := whole_numbers(indices):
        yield "with the labels as class indices", numbers
    yield "with the labels counted from 1", {label: number - 1 for label, number in (numbers or indices).items()}
    yield "with the model's classes counted from 1", {label: index + 1 for label, index in indices.items()}
    if stated.keys() >= indices.keys():
        yield "in the order that the data states", {label: stated[label] for label in indices}
    class_of = {label: classes[index] for label, index in indices.items()}
    for all_names, name_of in ((set(names.values()), names), (set(classes), class_of)):
        yield "in torchvision's order, which sorts the names as text", ranked(sorted(all_names), name_of)
        yield "in alphabetical order", ranked(sorted(sorted(all_names), key=str.casefold), name_of)
    if numbers:
        yield "in the order of the labels' numbers", ranked(sorted(set(names.values()), key=int), names)


def _best_order(own: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """For each class, the class that it should be read as: one to one, and unchanged where the answers allow."""
    from scipy.optimize import linear_sum_assignment  # SciPy is slow to import.

    order, involved = np.arange(classes), np.union1d(own, predicted)
    confusion = np.diag(np.where(np.isin(involved, own), 0.5, 1e-6))
    np.add.at(confusion, (involved.searchsorted(own), involved.searchsorted(predicted)), 1)
    rows, columns = linear_sum_assignment(confusion, maximize=True)
    order[involved[rows]] = involved[columns]
    return order


def _is_clearly_better(other: np.ndarray, own: np.ndarray, predicted: np.ndarray) -> bool:
    """Where the two readings differ, the other is right far more often than the one taken, and not by luck."""
    differ = other != own
    gained, lost = (int((reading == predicted)[differ].sum()) for reading in (other, own))
    return gained > max(3 * lost, 0.4 * differ.sum()) and gained - lost > SIGNIFICANCE * math.sqrt(gained + lost)
