"""Three questions that the thesis left open, as Markdown tables. It needs the full data sets.

python -m scripts.open_questions [sampling] [noise] [checkpoints]
"""

import math
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import Tensor

from benchmarks.timing import header, row
from core import decompose, load_dataset, load_model, shift
from core.backbones.lenet.stacked import Weights
from core.data.catalogue import FOREIGN, sample_of
from core.data.datasets import Dataset
from core.data.shifts import NOISES
from core.measures.metrics import correct
from core.methods.fitting import train
from core.methods.method import recipe_for
from core.methods.variational import Gaussian
from core.model import SAMPLINGS, Model
from core.study.plan import CLEAN, Condition
from core.study.planning import make_plan
from core.study.run import run_study

DATA = ("mnist", "cifar10")
SEEDS = range(5)
CHECKPOINTS = (1, 2, 3, 5, 8, 12, 16, 20, 30, 40)
NOISE_LEVELS = {"mnist": (0.1, 0.3, 0.6), "cifar10": (0.01, 0.03, 0.1)}  # From mild to ruinous for each.


def held_out(data: str) -> Dataset:
    full = load_dataset(data)
    return full.take(full.shuffled_order(0)[:1000])


def accuracy(probs: Tensor, data: Dataset) -> float:
    return float(correct(probs.mean(0), data.labels).mean())


def sampling() -> None:
    """Do fixed and random sampling agree because σ is small?"""
    header(
        "Data", "σ ×", "T", "Accuracy, fixed", "Accuracy, random", "Same label", "Epistemic, fixed", "Epistemic, random"
    )
    for name in DATA:
        model, data = load_model(f"{name}-thesis", "cpu"), held_out(name)
        assert isinstance(model.posterior, Gaussian)
        for scale, draws in ((0.25, 15), (1, 2), (1, 15), (1, 100), (2, 15), (4, 15), (4, 100)):
            scaled = replace(model, posterior=replace(model.posterior, std=model.posterior.std * scale))
            runs = [[scaled.predict(data.images, draws, kind, seed) for seed in SEEDS] for kind in SAMPLINGS]
            labels = [torch.stack([probs.mean(0).argmax(1) for probs in run]) for run in runs]
            row(
                name,
                scale,
                draws,
                *(_spread([100 * accuracy(probs, data) for probs in run], 1) for run in runs),
                f"{(labels[0] == labels[1]).float().mean():.1%}",
                *(_spread([float(decompose(probs).epistemic.mean()) for probs in run], 4) for run in runs),
            )


def _spread(values: list[float], digits: int) -> str:
    deviation, mean = torch.std_mean(torch.tensor(values))
    return f"{mean:.{digits}f} ± {deviation:.{digits}f}"


@dataclass(frozen=True, eq=False)
class PoissonWeights(Gaussian):
    """μ + σ(Poisson(1) − 1): the Gaussian's mean and variance with a Poisson's shape."""

    def draw(self, count: int, generator: torch.Generator) -> Weights:
        counts = torch.poisson(torch.ones(count, len(self.mean)), generator)
        return self.architecture.unflatten(self.mean + self.std * (counts - 1))


def noise() -> None:
    """Does Poisson noise hurt more because the weights are Gaussian? Nothing is clipped, so moments stay equal."""
    header("Data", "σ", "Weights", "Gaussian σ", "Poisson σ", "Gaussian, same mean and variance", "Same variance only")
    for name in DATA:
        model, data = load_model(f"{name}-thesis", "cpu"), held_out(name)
        assert isinstance(model.posterior, Gaussian)
        models = {
            "Gaussian": model,
            "Poisson": replace(
                model, posterior=PoissonWeights(model.posterior.architecture, model.posterior.mean, model.posterior.std)
            ),
            "point": train(
                name, recipe_for(name, "thesis", beta=0, initial_rho=-30, epochs=10, learning_rate=0.004), "cpu"
            ),
        }
        for sigma in NOISE_LEVELS[name]:
            mean = sigma * math.sqrt(2 / math.pi)  # Of the half-normal rate, and so of the counts.
            deviation = math.sqrt(mean + sigma**2 - mean**2)
            noises = (
                ("gaussian", sigma, 0),
                ("poisson", sigma, 0),
                ("gaussian", deviation, mean),
                ("gaussian", deviation, 0),
            )
            for weights, each in models.items():
                scores = [
                    [
                        100
                        * accuracy(
                            each.predict(shift(data.images, kind, level, seed, clip=False) + offset, seed=seed), data
                        )
                        for seed in SEEDS
                    ]
                    for kind, level, offset in noises
                ]
                row(name, sigma, weights, *(_spread(values, 1) for values in scores))


def checkpoints() -> None:
    """From which training accuracy and σ do the verdicts settle, on the thesis's foreign sets?"""
    header("Data", "Epoch", "Training accuracy", "Mean σ", "Clean epistemic", *(f"H{number}" for number in range(1, 8)))
    for name in DATA:

        def study(model: Model, figures: dict[str, float], name: str = name) -> None:
            if figures["epoch"] in CHECKPOINTS:
                far = [*map(load_dataset, FOREIGN[sample_of(name)])]
                plan = make_plan(model, name, foreign=far, shifts=NOISES, samplings=["fixed"])
                with TemporaryDirectory() as folder:
                    done = run_study(model, plan, Path(folder))
                    verdicts = [each["verdict"] for each in done.verdict_rows("fixed", "variance")]
                    epistemic, _ = done.mean(Condition("fixed", CLEAN), "epistemic", "variance") or (math.nan, None)
                row(
                    name,
                    figures["epoch"],
                    f"{figures['accuracy']:.1%}",
                    f"{figures['sigma']:.3f}",
                    f"{epistemic:.4f}",
                    *verdicts,
                )

        train(name, recipe_for(name, "thesis"), "cpu", study)


if __name__ == "__main__":
    parts = {"sampling": sampling, "noise": noise, "checkpoints": checkpoints}
    for part in sys.argv[1:] or parts:
        parts[part]()
