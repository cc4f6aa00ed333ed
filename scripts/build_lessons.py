"""Rebuild assets/lessons.json: python -m scripts.build_lessons

Each point is the thesis's MNIST recipe with one setting changed. All take about the same number of steps, so that a
small training set is fitted as fully as a large one.
"""

import json
from dataclasses import replace
from functools import cache

from core import decompose, load_dataset
from core.figures.training import LESSON_RESULTS
from core.methods.fitting import train
from core.methods.method import recipe_for
from core.training.recipe import Recipe
from core.training.splits import split
from core.training.task import batch_size

STEPS = 3120  # The thesis recipe's own.
BASE = replace(recipe_for("mnist", "thesis"), validation=20)


@cache
def measure(recipe: Recipe) -> dict[str, float]:
    assert recipe.images
    steps = recipe.images // batch_size(recipe, recipe.images)
    model = train("mnist", replace(recipe, epochs=round(STEPS / steps)), "cpu")
    aleatoric, epistemic, _ = decompose(model.predict(load_dataset("mnist").images))
    figures = {"accuracy": model.card.figures["test"].accuracy, "sigma": model.card.lineage.history[-1]["sigma"]}
    return figures | {"aleatoric": float(aleatoric.mean()), "epistemic": float(epistemic.mean())}


def main() -> None:
    everything = len(split("mnist", replace(BASE, images=None)).training)
    values: dict[str, list[float]] = {
        "images": [100, 300, 1000, 3000, 10_000, everything],
        "beta": [0.01, 0.03, 0.1, 0.3, 1, 3],
        "prior_std": [0.02, 0.05, 0.1, 0.3, 1],
    }
    # Under the thesis's β the prior outweighs 100 images altogether, and nothing is learnt.
    bases = dict.fromkeys(values, BASE) | {"images": replace(BASE, beta=0.03)}
    results = {
        setting: [{setting: value} | measure(replace(bases[setting], **{setting: value})) for value in tried]  # type: ignore[arg-type]
        for setting, tried in values.items()
    }
    LESSON_RESULTS.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
