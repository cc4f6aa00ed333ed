"""How well real pictures of digits are read, and how long the search for their ink takes.

python -m scripts.measure_handwriting FOLDER...

Each folder has a folder for each digit. Every other picture, starting with the first, is for choosing settings.
"""

import sys
import time
from pathlib import Path
from statistics import fmean, median

from core import load_model
from core.analysis.matching import prepare_for
from core.data.images import read_picture

MODELS = ("mnist-variational", "mnist-ensemble")


def main(*folders: str) -> None:
    models = [load_model(name, "cpu") for name in MODELS]
    for folder in map(Path, folders):
        for half, first in (("tuning", 0), ("held-out", 1)):
            files = [file for digit in sorted(folder.iterdir()) for file in sorted(digit.iterdir())[first::2]]
            prepared, seconds = [], []
            for picture in map(read_picture, files):
                began = time.perf_counter()
                prepared.append(prepare_for(picture, models[0]))
                seconds.append(time.perf_counter() - began)
            found = fmean(each.how == "ink" for each in prepared)
            print(f"{folder.name}, {half} half: ink in {found:.1%} of {len(files)}, {1e3 * median(seconds):.1f} ms")
            for model in models:
                read = [model.classes[int(model.predict(each.image).mean(0).argmax())] for each in prepared]
                right = [(file.parent.name, file.parent.name == digit) for file, digit in zip(files, read, strict=True)]
                others = fmean(hit for digit, hit in right if digit not in "17")
                print(f"  {model.name}: {fmean(hit for _, hit in right):.1%} right, {others:.1%} without 1s and 7s")


if __name__ == "__main__":
    main(*sys.argv[1:])
