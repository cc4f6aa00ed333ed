"""How well real pictures of digits are read, and how often a real photo is taken for handwriting.

python -m scripts.measure_handwriting FOLDER...

A folder of digits has a folder for each, named 0 to 9. Any other folder is taken to hold photos. Every other picture,
starting with the first, is for choosing settings, and the rest are held out. scikit-learn's digits are always measured:
they are Alpaydin and Kaynak's scans of 8×8 pixels, here enlarged.
"""

import sys
import time
from pathlib import Path
from statistics import fmean, median

from PIL import Image
from sklearn.datasets import load_digits

from benchmarks.timing import header, row
from core import load_model
from core.analysis.matching import prepare_for
from core.data.containers.files import is_image
from core.data.images import read_picture

MOST_PHOTOS = 600

Labelled = list[tuple[Image.Image, str]]


def coarse_scans() -> Labelled:
    scans = load_digits()
    small = [Image.fromarray((255 - image * 255 / 16).astype("uint8")) for image in scans.images]
    large = [each.resize((128, 128), Image.Resampling.BICUBIC) for each in small]
    return list(zip(large, map(str, scans.target), strict=True))


def halves(folder: Path) -> tuple[Labelled, Labelled]:
    """Each subfolder's pictures go to the two halves in turn."""
    groups = [sorted(file for file in each.iterdir() if is_image(file.name)) for each in sorted(folder.rglob("*/"))]
    step = 2 * max(sum(map(len, groups)) // MOST_PHOTOS, 1)
    first, second = ([(read_picture(f), f.parent.name) for files in groups for f in files[at::step]] for at in (0, 1))
    return first, second


def main(*folders: str) -> None:
    model, scans = load_model("mnist-open-set", "cpu"), coarse_scans()
    sets = {Path(folder).name: halves(Path(folder)) for folder in folders} | {"8×8 scans": (scans[:900], scans[900:])}
    header("Set", "Half", "Pictures", "Handwriting found", "Read correctly", "Time for one")
    for name, both in sets.items():
        for half, labelled in zip(("tuning", "held out"), both, strict=True):
            found, right, seconds = [], [], []
            for picture, label in labelled:
                began = time.perf_counter()
                image, how = prepare_for(picture, model)
                seconds.append(time.perf_counter() - began)
                found.append(how == "ink")
                right.append(model.classes[int(model.predict(image).mean(0).argmax())] == label)
            accuracy = f"{fmean(right):.1%}" if labelled[0][1] in model.classes else ""
            row(name, half, len(labelled), f"{fmean(found):.1%}", accuracy, f"{1000 * median(seconds):.1f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
