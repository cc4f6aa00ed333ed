"""Does labelling what Triage says to collect beat labelling at random? python -m scripts.check_triage [METHOD...]

It writes assets/checks/triage/METHOD.json for each method that is named, or for the default one and `variational`.
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from benchmarks.shipped import shipped_methods
from core import load_dataset
from core.analysis.settings import Settings
from core.analysis.triage import Row, triage
from core.data.containers.listings import list_images
from core.data.datasets import Dataset
from core.measures import metrics
from core.methods import default_method
from core.model import Model
from core.runtime.seeds import stream
from core.study.checks import TRIAGE, store_check

from .checking import Trainer, chosen_names

FIRST, HELD, POOL, TESTED, EPOCHS = 500, 400, 2000, 3000, 40
SEEDS = 5  # Where a class is missing, it is the seed's own digit.


def triaged(model: Model, pool: Dataset) -> list[Row]:
    """Triage's row for each image, which it gets as a file without a label."""
    with TemporaryDirectory() as folder:
        files = [f"{place}.png" for place in range(len(pool))]
        for file, image in zip(files, pool.images, strict=True):
            Image.fromarray((255 * image[0]).round().byte().numpy()).save(Path(folder, file))
        found = triage(model, list_images(folder), Settings(), lambda work, *given: work(*given), find_ink=False)
        rows = {row.file: row for row, _ in found}
    return [rows[file] for file in files]


def choices(rows: list[Row], seed: int) -> dict[str, Tensor]:
    """The places that each way of choosing labels. Triage's advice sets the budget for all."""
    advised = torch.tensor([row.advice.startswith("collect") for row in rows]).nonzero()[:, 0]
    return {
        "triage": advised,
        "random": torch.randperm(len(rows), generator=stream(seed, "labelling"))[: len(advised)],
        "softmax": torch.tensor([row.probability for row in rows]).argsort(stable=True)[: len(advised)],
    }


def trial(method: str, data: Dataset, test: Dataset, seed: int, missing: int | None) -> dict[str, Any]:
    """Train a first model, and then one afresh for each way of choosing from the pool."""
    order = data.shuffled_order(seed)
    pool, others = order[:POOL], order[POOL:]
    others = others if missing is None else others[data.labels[others] != missing]
    held, first = data.take(others[:HELD]), others[HELD:][:FIRST]

    def trained_with(added: Tensor) -> Model:
        return Trainer(data.take(torch.cat([first, added])), held, EPOCHS, seed).model(method)

    def accuracy(model: Model) -> float:
        return round(float(metrics.correct(model.predict(test.images).mean(0), test.labels).mean()), 4)

    model = trained_with(pool[:0])
    added = {way: pool[places] for way, places in choices(triaged(model, data.take(pool)), seed).items()}
    return {
        "budget": len(added["triage"]),
        "accuracy": {"first": accuracy(model)} | {way: accuracy(trained_with(each)) for way, each in added.items()},
        "of_missing": {way: data.labels[each].tolist().count(missing) for way, each in added.items()},
    }


def main() -> None:
    usual = list(dict.fromkeys([default_method(has_network=False), "variational"]))
    methods = chosen_names(__doc__, usual, shipped_methods())
    data, test = load_dataset("mnist", "train"), load_dataset("mnist")
    test = test.take(test.shuffled_order(0)[:TESTED])
    for method in methods:
        pools: dict[str, list[dict[str, Any]]] = {"every digit": [], "one digit missing": []}
        for seed in range(SEEDS):
            for trials, missing in zip(pools.values(), (None, seed), strict=True):
                trials.append(trial(method, data, test, seed, missing))
            print(f"Tried {method} with seed {seed}.", flush=True)
        store_check(TRIAGE, method, pools)


if __name__ == "__main__":
    main()
