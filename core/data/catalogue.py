"""The data sets that Doubtscope knows by name."""

from dataclasses import dataclass
from pathlib import Path

from ..runtime.errors import DoubtscopeError, check_choice
from ..runtime.folders import ASSETS, data_folder

DIGITS = tuple("0123456789")
LETTERS = tuple("ABCDEFGHIJ")
OBJECTS = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
CLOTHES = ("T-shirt", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle boot")
MORE_OBJECTS = (
    "apple", "aquarium fish", "baby", "bear", "beaver", "bed", "bee", "beetle", "bicycle", "bottle", "bowl", "boy",
    "bridge", "bus", "butterfly", "camel", "can", "castle", "caterpillar", "cattle", "chair", "chimpanzee", "clock",
    "cloud", "cockroach", "couch", "crab", "crocodile", "cup", "dinosaur", "dolphin", "elephant", "flatfish", "forest",
    "fox", "girl", "hamster", "house", "kangaroo", "keyboard", "lamp", "lawn mower", "leopard", "lion", "lizard",
    "lobster", "man", "maple tree", "motorcycle", "mountain", "mouse", "mushroom", "oak tree", "orange", "orchid",
    "otter", "palm tree", "pear", "pickup truck", "pine tree", "plain", "plate", "poppy", "porcupine", "possum",
    "rabbit", "raccoon", "ray", "road", "rocket", "rose", "sea", "seal", "shark", "shrew", "skunk", "skyscraper",
    "snail", "snake", "spider", "squirrel", "streetcar", "sunflower", "sweet pepper", "table", "tank", "telephone",
    "television", "tiger", "tractor", "train", "trout", "tulip", "turtle", "wardrobe", "whale", "willow tree", "wolf",
    "woman", "worm",
)  # fmt: skip
TUNING_ALPHABETS = ("Sanskrit", "Tagalog")  # Models' settings are chosen on these, so Omniglot's test split lacks them.
ALPHABETS = ("Balinese", "Early Aramaic", "Greek", "Japanese (katakana)", "Korean", "Latin", *TUNING_ALPHABETS)
CAPITALS = tuple("ACEFHKMNPRUVWXY")  # Those that resemble no digit.
SCRIPTS = ("Greek", "Cyrillic", "Katakana", "Hangul")


@dataclass(frozen=True)
class Entry:
    title: str
    classes: tuple[str, ...]
    sample: str | None = None  # The embedded stand-in, if it has one.
    embedded: bool = False  # Whether it comes with Doubtscope. Any other set is a download.


CATALOGUE = {
    "mnist": Entry("MNIST", DIGITS, "mnist-sample"),
    "cifar10": Entry("CIFAR-10", OBJECTS, "cifar10-sample"),
    "notmnist": Entry("notMNIST", LETTERS, "letters-sample"),
    "fashion-mnist": Entry("Fashion-MNIST", CLOTHES, "fashion-mnist-sample"),
    "omniglot": Entry("Omniglot", ALPHABETS, "characters-sample"),
    "cifar100": Entry("CIFAR-100", MORE_OBJECTS),
    "mnist-sample": Entry("MNIST", DIGITS, embedded=True),
    "cifar10-sample": Entry("CIFAR-10", OBJECTS, embedded=True),
    "letters-sample": Entry("Letters", LETTERS, embedded=True),
    "fashion-mnist-sample": Entry("Fashion-MNIST", CLOTHES, embedded=True),
    "characters-sample": Entry("Characters", (*CAPITALS, *SCRIPTS), embedded=True),
}

HUMAN_COUNTS = "cifar10h"  # A download without images: how many people chose each label for CIFAR-10's test images.
TITLES = {name: entry.title for name, entry in CATALOGUE.items()} | {HUMAN_COUNTS: "CIFAR-10H"}

OWN = "own"  # The user's data: in a study, and on the card of a model that is meant for it.

# The foreign sets that enter verdicts, by the sample of the model's own data. The thesis's are far: they look nothing
# like that data. A near set has the same look and other content.
FOREIGN = {"mnist-sample": ("notmnist", "cifar10"), "cifar10-sample": ("notmnist", "mnist")}
NEAR = {"mnist-sample": ("omniglot",), "cifar10-sample": ("cifar100",)}
FURTHER_FOREIGN = ("fashion-mnist",)

SHOWCASE = {"mnist-sample": 3, "cifar10-sample": 1}  # The image that stands for a set: a 3, and a ship.


def location(name: str) -> Path:
    check_choice("data set", name, TITLES)
    return (ASSETS / "samples" if is_embedded(name) else data_folder()) / f"{name}.npz"


def is_embedded(name: str) -> bool:
    return name in CATALOGUE and CATALOGUE[name].embedded


def is_present(name: str) -> bool:
    return location(name).is_file()


def sample_of(name: str) -> str:
    """The embedded stand-in, or the set itself if it has none."""
    return CATALOGUE[name].sample or name if name in CATALOGUE else name


def full_of(name: str) -> str:
    return next((full for full, entry in CATALOGUE.items() if entry.sample == name), name)


def best_present(name: str) -> str:
    """The full set if it is on this machine, else its embedded stand-in."""
    return full_of(name) if is_present(full_of(name)) else sample_of(name)


def describe(name: str, split: str = "test") -> str:
    """How results name their data."""
    entry = CATALOGUE[name]
    return f"{entry.title} (embedded sample)" if entry.embedded else f"{entry.title} {split} set"


def near_sets(data: str) -> tuple[str, ...]:
    """The full near sets for one of Doubtscope's own sets, whether or not they are on this machine."""
    return NEAR.get(sample_of(data), ())


def is_near(name: str, data: str) -> bool:
    """Whether this foreign set, or the one that it stands in for, has the look of `data`."""
    return full_of(name) in near_sets(data)


def check_trainable(name: str) -> None:
    if any(is_near(name, data) for data in NEAR):
        raise DoubtscopeError(f"{name} is kept for testing, as a near foreign set. No model is trained on it.")


def absent_near(data: str) -> list[str]:
    """The near sets that `usual_foreign` leaves out, because they are not downloaded and have no stand-in."""
    return [name for name in near_sets(data) if not is_present(best_present(name))]


def usual_foreign(data: str, *, near: bool = True) -> tuple[list[str], list[str]]:
    """The foreign sets for one of Doubtscope's own: those that enter verdicts, and those that are only reported.

    The far sets come first. Without `near`, the sets that enter verdicts are the thesis's.
    """
    far = FOREIGN.get(sample_of(data), ())
    judged = [*far, *(name for name in near_sets(data) if near and name not in absent_near(data))]
    return [*map(best_present, judged)], [best_present(name) for name in FURTHER_FOREIGN if far]
