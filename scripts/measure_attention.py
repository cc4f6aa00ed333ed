"""Attention against the same further training with α = 0, over three seeds: python -m scripts.measure_attention"""

import sys

import torch

from benchmarks.timing import header, row
from core import load_model
from core.methods.fitting import train
from core.methods.method import recipe_for

SEEDS = range(3)
SMALL = 1000  # Images in the small training set.
EPOCHS = 60  # For the small set's variational model. The training that follows it has a tenth as many.


def main(*datasets: str) -> None:
    header("Data", "Training images", "α", "Test accuracy", "NLL")
    for data in datasets or ("mnist", "cifar10"):
        small = [train(data, recipe_for(data, "variational", epochs=EPOCHS, images=SMALL, seed=seed)) for seed in SEEDS]
        for starts in (small, [load_model(f"{data}-variational")] * len(SEEDS)):
            for alpha in (0, 0.2):
                recipes = [recipe_for(data, "attention", epochs=EPOCHS, alpha=alpha, seed=seed) for seed in SEEDS]
                cards = [train(data, recipe, start=start).card for recipe, start in zip(recipes, starts, strict=True)]
                figures = torch.tensor([[card.figures["test"].accuracy, card.figures["test"].nll] for card in cards])
                (accuracy, nll), spread = figures.mean(0), figures.std(0)
                images = f"{cards[0].lineage.images:,}"
                row(data, images, alpha, f"{accuracy:.2%} ± {100 * spread[0]:.2f}", f"{nll:.4f} ± {spread[1]:.4f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
