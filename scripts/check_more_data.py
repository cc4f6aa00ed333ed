"""Does each part answer to the training data as its name says? python -m scripts.check_more_data [METHOD...]

After de Jong et al., "Measuring Uncertainty Disentanglement Error in Classification". It writes
assets/checks/more-data/METHOD.json for each method that is named, or for all that have a shipped model.
The rules are fixed: never tune them to a method. See docs/checks.md.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from benchmarks.shipped import shipped_methods
from core import decompose, load_dataset
from core.data.datasets import Dataset
from core.measures import MEASURES, metrics
from core.runtime.seeds import stream
from core.study.checks import MORE_DATA, store_check
from core.study.verdicts import MAX_LEAK, interval, multiplicities

from .checking import Trainer, chosen_names, estimate

IMAGES, HELD, TESTED, EPOCHS = 5000, 600, 3000, 8
CLASSES = (2, 5, 8)  # Each is held out in turn.
FEW = 10  # So many images of the class are "a few".
FLIPPED = 0.2

Probs = Mapping[str, Tensor]  # One method's answers [T,N,K] on the test images, by the name of the training set.


def with_few(data: Dataset, label: int, count: int) -> Dataset:
    """The data with only the first `count` images of one class."""
    return data.without((data.labels == label).nonzero()[count:, 0].tolist())


def with_flipped(data: Dataset, share: float) -> Dataset:
    """The data with this share of its labels each changed to another class, at random."""
    generator, classes = stream(0, "flipped labels"), len(data.classes)
    is_flipped = torch.randperm(len(data), generator=generator) < share * len(data)
    steps = torch.randint(1, classes, (len(data),), generator=generator)
    return replace(data, labels=(data.labels + steps * is_flipped) % classes)


def training_sets(training: Dataset, held: Dataset) -> Iterator[tuple[str, Dataset, Dataset]]:
    """The held images are treated like the training images, so that no method learns the truth from them."""
    yield "all", training, held
    yield "flipped", with_flipped(training, FLIPPED), with_flipped(held, FLIPPED)
    for label in CLASSES:
        yield f"none {label}", with_few(training, label, 0), with_few(held, label, 0)
        yield f"few {label}", with_few(training, label, FEW), with_few(held, label, 0)


def _mean(values: Tensor, among: Tensor | None = None) -> Tensor:
    """The mean of the test images' values, or of those `among` them, followed by its bootstrap resamples."""
    weights = multiplicities(0, "mnist", len(values))
    weights = weights if among is None else weights * among[:, None]
    return values @ weights / weights.sum(0)


def _verdict(passed: Sequence[bool], epistemic: Tensor) -> str:
    return "undecided" if epistemic.isnan().any() else "holds" if all(passed) else "partial" if any(passed) else "fails"


def judge(probs: Probs, labels: Tensor, measure: str) -> dict[str, Any]:
    parts = {name: decompose(each, measure) for name, each in probs.items()}
    cases, gaps = list[dict[str, Any]](), []
    for label in CLASSES:
        values = {amount: parts[f"{amount} {label}"].epistemic for amount in ("none", "few")}
        values["all"] = parts["all"].epistemic
        own, others = (
            {key: _mean(each, among) for key, each in values.items()} for among in (labels == label, labels != label)
        )
        gaps.append(gap := own["none"] - others["none"])
        left = torch.where(gap > 0, (own["all"] - others["all"]) / gap, torch.inf)
        means = {amount: {"class": estimate(own[amount]), "others": estimate(others[amount])} for amount in values}
        passed = interval(gap)[0] > 0 and bool(left[0] <= MAX_LEAK)
        cases.append({"class": label, **means, "left": estimate(left), "passed": passed})
    before, after = ([_mean(part) for part in parts[name][:2]] for name in ("all", "flipped"))
    smallest = torch.stack(gaps).amin(0)
    leak = torch.where(smallest > 0, (after[1] - before[1]).abs() / smallest, torch.inf)
    rises, stays = interval(after[0] - before[0])[0] > 0, bool(leak[0] <= MAX_LEAK)
    return {
        "held_out": {"verdict": _verdict([case["passed"] for case in cases], before[1]), "cases": cases},
        "flipped": {
            "verdict": _verdict([rises, stays], before[1]),
            "aleatoric": {"before": estimate(before[0]), "after": estimate(after[0]), "passed": rises},
            "epistemic": {"before": estimate(before[1]), "after": estimate(after[1]), "passed": stays},
            "leak": estimate(leak),
        },
    }


def check(methods: Sequence[str], data: Dataset, test: Dataset) -> dict[str, dict[str, Any]]:
    """Train the methods on each training set that is made from `data`, and judge them on `test`."""
    order, probs = data.shuffled_order(0), {method: dict[str, Tensor]() for method in methods}
    for name, training, held in training_sets(data.take(order[HELD:][:IMAGES]), data.take(order[:HELD])):
        trainer = Trainer(training, held, EPOCHS)
        for method in methods:
            probs[method][name] = trainer.model(method).predict(test.images)
        print(f"Trained on the set “{name}”.", flush=True)
    return {
        method: {
            "images": IMAGES,
            "epochs": EPOCHS,
            "flipped": FLIPPED,
            "accuracy": round(float(metrics.correct(each["all"].mean(0), test.labels).mean()), 4),
            "measures": {measure: judge(each, test.labels, measure) for measure in MEASURES},
        }
        for method, each in probs.items()
    }


def main() -> None:
    methods, test = chosen_names(__doc__, shipped_methods(), shipped_methods()), load_dataset("mnist")
    results = check(methods, load_dataset("mnist", "train"), test.take(test.shuffled_order(0)[:TESTED]))
    for method, result in results.items():
        store_check(MORE_DATA, method, result)


if __name__ == "__main__":
    main()
