"""The epistemic scores of each `point` model, with REGrad's ablation: python -m scripts.measure_scores

It writes assets/scores.json. `validation` after the command tries the scores' constants on validation images and
synthetic outliers, and writes nothing.
"""

import json
import sys
from itertools import combinations

import torch
from core.scores.epistemic import with_noise
from torch import Tensor

from benchmarks.timing import header, row
from core import decompose, epistemic_score, load_dataset, load_model
from core.backbones.lenet import stacked as lenet
from core.backbones.lenet.jacobian import gradient_norms
from core.backbones.lenet.model import BayesianLeNet
from core.data.catalogue import FOREIGN, FURTHER_FOREIGN, sample_of
from core.data.pixels import match_channels
from core.measures.metrics import auroc
from core.runtime.seeds import stream
from core.scores import SCORES
from core.scores.gradients import combine
from core.scores.perturbation import INPUT_SIGMA, mean_kl, with_copies
from core.scores.score import REGRAD_PARTS
from core.study.leaderboard import SCORE_RESULTS
from core.training.outliers import HELD_OUT, outliers
from core.training.recipe import Recipe
from core.training.splits import split

FOREIGN_IMAGES = 1000


def norms(model: BayesianLeNet, images: Tensor, sigma: float) -> list[Tensor]:
    """Every variant of REGrad follows from these, with copies or (for a σ of 0) without."""
    parts = []
    for first in range(0, len(images), 2 if sigma else 24):
        copies = images[first : first + (2 if sigma else 24), None]
        copies = with_copies(copies, 0, first, sigma) if sigma else copies
        parts.append(gradient_norms(model.standardise(copies), model.weights()))
    return [torch.cat(each) for each in zip(*parts, strict=True)]


def weight_perturbation(model: BayesianLeNet, images: Tensor, share: float) -> Tensor:
    """The score for noise of another size than the shipped one."""
    network, parts = model.weights(), model.standardise(images).split(32)
    noisy = with_noise(network, 0, share)
    return torch.cat([mean_kl(lenet.logits(x, noisy).transpose(0, 1), lenet.logits(x, network)[0]) for x in parts])


def aurocs(scores: Tensor, right: Tensor) -> dict[str, float]:
    """`scores` are of the images that `right` describes, and then of the foreign ones."""
    own, foreign = scores[: len(right)], scores[len(right) :]
    return {"foreign": round(auroc(own, foreign), 4), "mistakes": round(auroc(own[right], own[~right]), 4)}


def tune(model: BayesianLeNet) -> None:
    own = split(model.card.lineage.data, Recipe(**model.card.lineage.recipe)).validation
    right = model.predict(own.images)[0].argmax(1) == own.labels
    images = torch.cat([own.images, outliers(600, model.input_shape[0], HELD_OUT, stream(0, "outliers"))])
    for share in (0.003, 0.01, 0.03, 0.1, 0.3):
        print(model.name, "weights", share, aurocs(weight_perturbation(model, images, share), right))
    for sigma in (0, 0.02, 0.1):
        made = norms(model, images, sigma)
        for growth in (0, 0.3, 1):
            print(model.name, sigma, growth, aurocs(combine(made[0], made[1], REGRAD_PARTS, growth), right))


def measure(model: BayesianLeNet) -> dict[str, dict[str, float]]:
    data = model.card.lineage.data
    own, sets = load_dataset(data), map(load_dataset, (*FOREIGN[sample_of(data)], *FURTHER_FOREIGN))
    foreign = [each.take(each.shuffled_order(0)[:FOREIGN_IMAGES]).images for each in sets]
    images = torch.cat([match_channels(each, model.input_shape[0]) for each in (own.images, *foreign)])
    probs = model.predict(images)
    scores = {"Softmax uncertainty (baseline)": decompose(probs).total}
    scores |= {title: epistemic_score(model, images, name) for name, title in SCORES.items() if name != "regrad"}
    made = [norms(model, images, sigma) for sigma in (0, INPUT_SIGMA)]
    for parts in (each for size in (3, 2, 1) for each in combinations(REGRAD_PARTS, size)):
        title = "REGrad" + f", {' and '.join(parts)} only" * (len(parts) < 3)
        mean, sizes = made["copies" in parts]
        scores[title] = combine(mean, sizes, parts)
    return {title: aurocs(each, probs[0, : len(own)].argmax(1) == own.labels) for title, each in scores.items()}


def main(images: str = "test") -> None:
    models = {data: load_model(f"{data}-point", "cpu") for data in ("mnist", "cifar10")}
    if images == "validation":
        for model in models.values():
            tune(model)
        return
    results = {data: measure(model) for data, model in models.items()}
    SCORE_RESULTS.write_text(json.dumps(results, indent=1) + "\n")
    header("Score", *(f"{data}, {what}" for data in results for what in ("foreign", "mistakes")))
    for title in results["mnist"]:
        row(title, *(f"{value:.3f}" for table in results.values() for value in table[title].values()))


if __name__ == "__main__":
    main(*sys.argv[1:])
