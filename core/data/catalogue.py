"""The data sets that Doubtscope knows by name."""

from dataclasses import dataclass
from pathlib import Path

from ..runtime.errors import check_choice
from ..runtime.folders import ASSETS, data_folder

DIGITS = tuple("0123456789")
LETTERS = tuple("ABCDEFGHIJ")
OBJECTS = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
CLOTHES = ("T-shirt", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle boot")


@dataclass(frozen=True)
class Entry:
    title: str
    classes: tuple[str, ...]
    sample: str | None = None  # The embedded stand-in. None for a set that is itself embedded.


CATALOGUE = {
    "mnist": Entry("MNIST", DIGITS, "mnist-sample"),
    "cifar10": Entry("CIFAR-10", OBJECTS, "cifar10-sample"),
    "notmnist": Entry("notMNIST", LETTERS, "letters-sample"),
    "fashion-mnist": Entry("Fashion-MNIST", CLOTHES, "fashion-mnist-sample"),
    "mnist-sample": Entry("MNIST", DIGITS),
    "cifar10-sample": Entry("CIFAR-10", OBJECTS),
    "letters-sample": Entry("Letters", LETTERS),
    "fashion-mnist-sample": Entry("Fashion-MNIST", CLOTHES),
}

OWN = "own"  # The user's data: in a study, and on the card of a model that is meant for it.

# The foreign sets that enter verdicts, by the sample of the model's own data.
FOREIGN = {"mnist-sample": ("notmnist", "cifar10"), "cifar10-sample": ("notmnist", "mnist")}
FURTHER_FOREIGN = ("fashion-mnist",)

SHOWCASE = {"mnist-sample": 3, "cifar10-sample": 1}  # The image that stands for a set: a 3, and a ship.


def location(name: str) -> Path:
    check_choice("data set", name, CATALOGUE)
    return (data_folder() if CATALOGUE[name].sample else ASSETS / "samples") / f"{name}.npz"


def is_present(name: str) -> bool:
    return location(name).is_file()


def sample_of(name: str) -> str:
    return CATALOGUE[name].sample or name if name in CATALOGUE else name


def full_of(name: str) -> str:
    return next((full for full, entry in CATALOGUE.items() if entry.sample == name), name)


def best_present(name: str) -> str:
    """The full set if it is on this machine, else its embedded stand-in."""
    return full_of(name) if is_present(full_of(name)) else sample_of(name)


def describe(name: str, split: str = "test") -> str:
    """How results name their data."""
    entry = CATALOGUE[name]
    return f"{entry.title} {split} set" if entry.sample else f"{entry.title} (embedded sample)"


def usual_foreign(data: str) -> tuple[list[str], list[str]]:
    """The foreign sets for one of Doubtscope's own: those that enter verdicts, and those that are only reported."""
    judged = FOREIGN.get(sample_of(data), ())
    return [*map(best_present, judged)], [best_present(name) for name in FURTHER_FOREIGN if judged]
