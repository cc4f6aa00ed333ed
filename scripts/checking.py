"""What the checks' scripts share: their command line, their intervals, and training on a few chosen images."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from torch import Tensor

from core.data.datasets import Dataset
from core.methods import METHODS
from core.methods.fitting import train
from core.methods.method import recipe_for
from core.model import Model
from core.study.verdicts import interval
from core.training.recipe import FEATURES
from core.training.splits import own_data

Estimate = list[float] | None  # A value and the ends of its 95% interval, or None where it is undefined.


def chosen_names(description: str | None, usual: Sequence[str], allowed: Sequence[str]) -> list[str]:
    """The models or methods that the command line names, or else the usual ones."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=usual, metavar="NAME", help=f"by default {', '.join(usual)}")
    names = parser.parse_args().names
    if unknown := [name for name in names if name not in allowed]:
        parser.error(f"{unknown[0]} cannot be checked. Choose from: {', '.join(allowed)}.")
    return list(names)


def estimate(values: Tensor) -> Estimate:
    """Entry 0 of `values` is the figure itself, and the others are its bootstrap resamples."""
    found = values.new_tensor([values[0], *interval(values)])
    return [float(f"{each:.4g}") for each in found] if found.isfinite().all() else None


class Trainer:
    """Trains any method on the same images, by its MNIST recipe with so many epochs.

    Half of the `held` images validate the model. Methods that build on a network share it, and a method that needs a
    backbone gets the `point` network.
    """

    def __init__(self, training: Dataset, held: Dataset, epochs: int, seed: int = 0) -> None:
        with TemporaryDirectory() as folder:  # A file can state its splits, and name a class that has no images.
            arrays: dict[str, Any] = {
                "x_train": training.images,
                "y_train": training.labels,
                "x_val": held.images,
                "y_val": held.labels,
            }
            np.savez(file := Path(folder, "digits.npz"), classes=training.classes, **arrays)
            self.data = own_data(file)
        self.epochs, self.seed, self._models = epochs, seed, dict[str, Model]()

    def model(self, name: str) -> Model:
        if name not in self._models:
            method = METHODS[name]
            if method.fit or method.builds_on:
                recipe = recipe_for("mnist", name, epochs=self.epochs, seed=self.seed)
                recipe = replace(recipe, images=None, handwriting=0)  # Made-up digits would replace the missing ones.
                start = self.model(method.builds_on) if method.builds_on else None
            else:
                recipe, start = recipe_for(FEATURES, name, seed=self.seed), self.model("point")
            self._models[name] = train(self.data, recipe, "cpu", start=start, test=False)
        return self._models[name]
