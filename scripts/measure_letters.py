"""How often a digit model is sure of what is no digit, and how well it reads handwritten digits.

python -m scripts.measure_letters [FOLDER...] [--models MODEL...]

A model is a name or a file. A folder holds real pictures, in a folder for each label, and only the half that
scripts/measure_handwriting.py holds out is used. Labels other than 0 to 9 count as no digit. Rendered pictures take the
drawing pad's path, and real ones an upload's. Rendering needs the fonts that scripts/hands.py lists. The prepared
images are kept in build/letters/ until their pictures or the code that makes them change.
"""

import argparse
import hashlib
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from torch import Tensor

from benchmarks.timing import header, row
from core import DoubtscopeError, load_dataset, load_model
from core.analysis.matching import reads_digits
from core.analysis.settings import default_draws
from core.data.catalogue import CAPITALS, DIGITS, TUNING_ALPHABETS
from core.data.images import prepare, read_picture
from core.data.pixels import SIDE
from core.measures.thresholds import READINGS
from core.measures.uncertainty import decompose
from core.model import Model
from core.runtime.folders import ROOT, staged

from . import hands
from .measure_handwriting import Labelled, halves
from .measure_uploads import Rng, encode

MODELS = ("mnist-open-set", "mnist-thesis", "mnist-variational")
CACHE = ROOT / "build/letters"
MAKERS = (
    *(f"scripts/{name}.py" for name in ("hands", "measure_handwriting", "measure_letters", "measure_uploads")),
    *(f"core/data/{name}.py" for name in ("images", "ink", "pixels", "tracer")),
    "assets/tracer.safetensors",
)
NO_DIGIT = -1
LIKE_CAPITALS = "CKPUVWXY"  # Omniglot's Latin letters are small ones, and these have about their capitals' shapes.
WRITERS = 20  # Omniglot has so many drawings of each character, one after another.

Draw = Callable[[str, Rng], Image.Image]  # It draws a label on the pad.


class Group(NamedTuple):
    images: Tensor  # [N,1,32,32]
    labels: Tensor  # [N]: the digit, or NO_DIGIT.


def no_digits(images: Tensor) -> Group:
    return Group(images, torch.full([len(images)], NO_DIGIT))


def prepared(make: Callable[[], Labelled], name: str, files: Iterable[Path] = ()) -> Group:
    """What `make` gives, as a digit model gets it. `files` are those that `make` reads."""
    digest = hashlib.sha256(name.encode())
    for file in (*(ROOT / each for each in MAKERS), *files):
        digest.update(str(file).encode() + file.read_bytes())
    if not (path := CACHE / f"{digest.hexdigest()[:16]}.safetensors").exists():
        labelled = make()
        images = torch.stack([prepare(picture, (1, SIDE, SIDE), find_ink=True).image for picture, _ in labelled])
        labels = torch.tensor([DIGITS.index(label) if label in DIGITS else NO_DIGIT for _, label in labelled])
        CACHE.mkdir(parents=True, exist_ok=True)
        with staged(path) as scratch:
            save_file({"images": images, "labels": labels}, scratch)
    return Group(**load_file(path))


def on_pad(name: str, labels: Iterable[str], draw: Draw) -> Group:
    """A drawing of each label, sent as the pad sends it."""
    rng = np.random.default_rng(list(name.encode()))
    return prepared(lambda: [(read_picture(encode(draw(each, rng).convert("RGBA"))), each) for each in labels], name)


def rendered() -> dict[str, Group]:
    def font(character: str, rng: Rng) -> Image.Image:
        return hands.from_font(character, hands.LATIN, rng)

    def hershey(character: str, rng: Rng) -> Image.Image:
        return hands.from_strokes(hands.hershey(character), rng, tremor=1)

    def plain(digit: str, rng: Rng) -> Image.Image:
        return hands.from_strokes(hands.plain_digit(int(digit)), rng)

    def shape(strokes: Callable[[Rng], hands.Strokes], _: str, rng: Rng) -> Image.Image:
        return hands.from_strokes(strokes(rng), rng)

    recipes: dict[str, tuple[Iterable[str], Draw]] = {
        "capitals from handwriting fonts": (CAPITALS * 32, font),
        "capitals from Hershey's strokes": (CAPITALS * 10, hershey),
        **{f"scribbles: {name}": ([name] * 50, partial(shape, each)) for name, each in hands.SCRIBBLES.items()},
        "digits from handwriting fonts": (DIGITS * 32, font),
        "digits from Hershey's strokes": (DIGITS * 10, hershey),
        "digits from plain strokes": (DIGITS * 10, plain),
        "continental 1s": ("1" * 100, partial(shape, hands.continental_one)),
        "crossed 7s": ("7" * 100, partial(shape, hands.crossed_seven)),
    }
    groups = {f"Rendered {name}": on_pad(name, *recipe) for name, recipe in recipes.items()}
    scribbles = torch.cat([groups[f"Rendered scribbles: {name}"].images for name in hands.SCRIBBLES])
    return {"Rendered scribbles: all four": no_digits(scribbles), **groups}


def omniglot() -> dict[str, Group]:
    data = load_dataset("omniglot")
    alphabets = {data.classes[label]: data.images[data.labels == label] for label in data.labels.unique()}
    latin = alphabets["Latin"].split(WRITERS)
    parts = {
        "the six alphabets of the test set": data.images,
        **alphabets,
        f"Latin {' '.join(LIKE_CAPITALS.lower())}": torch.cat([latin[ascii_uppercase.index(c)] for c in LIKE_CAPITALS]),
        f"{' and '.join(TUNING_ALPHABETS)}, on which settings are chosen": load_dataset("omniglot", "train").images,
    }
    return {f"Real Omniglot: {name}": no_digits(images) for name, images in parts.items()}


def real(folder: Path) -> dict[str, Group]:
    files = sorted(file for file in folder.resolve().rglob("*") if file.is_file())

    def held_out() -> Labelled:
        if not (labelled := halves(folder)[1]):
            raise DoubtscopeError(f"{folder} has no folder with two pictures or more.")
        return labelled

    images, labels = prepared(held_out, str(folder.resolve()), files)
    kinds = {"digits": labels != NO_DIGIT, "pictures": labels == NO_DIGIT}
    return {f"Real {kind} in {folder.name}": Group(images[at], labels[at]) for kind, at in kinds.items() if at.any()}


def shares(model: Model, group: Group) -> tuple[float, float, float]:
    """The shares that are read as sure, that are right, and that are both, with Explore's draws and thresholds."""
    if not (reads_digits(model) and model.card.yardstick and model.classes == DIGITS):
        raise DoubtscopeError(f"{model.name} is not a model of the ten digits.")
    probs = model.predict(group.images, default_draws(model))
    parts = decompose(probs)
    sure = model.card.yardstick.reader.read(parts.total, parts.epistemic) == READINGS.index("sure")
    right = probs.mean(0).argmax(1) == group.labels
    return float(sure.float().mean()), float(right.float().mean()), float((sure & right).float().mean())


def report(models: list[Model], groups: dict[str, Group]) -> None:
    names, digits = [model.name for model in models], [name for name in groups if groups[name].labels[0] != NO_DIGIT]
    header("No digit: read as sure", "Pictures", *names)
    for name in sorted(groups.keys() - digits):
        row(name, len(groups[name].labels), *(f"{shares(model, groups[name])[0]:.1%}" for model in models))
    header("Digits: right / right and sure", "Pictures", *names)
    for name in digits:
        cells = ("{1:.1%} / {2:.1%}".format(*shares(model, groups[name])) for model in models)
        row(name, len(groups[name].labels), *cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="*", type=Path, metavar="FOLDER")
    parser.add_argument("--models", nargs="+", default=MODELS, metavar="MODEL", help=f"by default {' '.join(MODELS)}")
    options = parser.parse_args()
    try:
        models, groups = [load_model(name, "cpu") for name in options.models], omniglot()
        for folder in options.folders:
            groups |= real(folder)
        report(models, groups | rendered())
    except DoubtscopeError as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
