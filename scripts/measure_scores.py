"""The epistemic scores of each `point` model, with REGrad's ablation: python -m scripts.measure_scores

It writes assets/scores.json. `validation` after the command tries the scores' constants on validation images and
synthetic outliers, and writes nothing.
"""

import json
import sys
from itertools import combinations

import torch
from torch import Tensor

from benchmarks.timing import header, row
from core import decompose, epistemic_score, load_dataset, load_model
from core.backbones.lenet import stacked as lenet
from core.backbones.lenet.jacobian import gradient_norms
from core.backbones.lenet.model import BayesianLeNet
from core.backbones.weight_noise import perturbed
from core.data.catalogue import FOREIGN, FURTHER_FOREIGN, sample_of
from core.data.pixels import match_channels
from core.measures.metrics import auroc
from core.runtime.seeds import stream
from core.scores import SCORES
from core.scores.gradients import combine
from core.scores.perturbation import COPIES, INPUT_SIGMA, mean_kl, with_copies
from core.scores.score import REGRAD_PARTS
from core.study.leaderboard import SCORE_RESULTS
from core.training.outliers import outliers
from core.training.recipe import Recipe
from core.training.splits import split

from .held_out import HELD_OUT

FOREIGN_IMAGES = 1000


def norms(model: BayesianLeNet, images: Tensor, sigma: float) -> list[Tensor]:
    """The probabilities and gradient norms that all variants of REGrad combine. A σ of 0 means no noisy copies."""
    parts = []
    for first in range(0, len(images), 2 if sigma else 24):
        copies = images[first : first + (2 if sigma else 24), None]
        copies = with_copies(copies, 0, first, sigma) if sigma else copies
        parts.append(gradient_norms(model.standardise(copies), model.weights()))
    return [torch.cat(each) for each in zip(*parts, strict=True)]


def weight_perturbation(model: BayesianLeNet, images: Tensor, share: float) -> Tensor:
    """The weight-perturbation score for noise of any size, as a `share` of each unit's root mean square weight."""
    network, parts = model.weights(), model.standardise(images).split(32)
    copies = [perturbed((layer.weight[0] for layer in network), 0, number, share=share) for number in range(COPIES)]
    noisy = tuple(
        lenet.Layer(torch.stack(weights), layer.bias.expand(COPIES, -1))
        for layer, *weights in zip(network, *copies, strict=True)
    )
    return torch.cat([mean_kl(lenet.logits(x, noisy).transpose(0, 1), lenet.logits(x, network)[0]) for x in parts])


def aurocs(scores: Tensor, right: Tensor) -> dict[str, float]:
    """How well the scores find foreign images, and mistakes.

    `right` says which of the model's own images it gets right. `scores` are for those, and then for the foreign ones.
    """
    own, foreign = scores[: len(right)], scores[len(right) :]
    return {"foreign": round(auroc(own, foreign), 4), "mistakes": round(auroc(own[right], own[~right]), 4)}


def tune(model: BayesianLeNet) -> None:
    """Print the AUROCs for other values of the scores' constants, on validation images and synthetic outliers."""
    own = split(model.card.lineage.data, Recipe(**model.card.lineage.recipe)).validation
    right = model.predict(own.images)[0].argmax(1) == own.labels
    foreign = outliers(600, model.input_shape[0], list(HELD_OUT.values()), stream(0, "outliers"))
    images = torch.cat([own.images, foreign])
    for share in (0.003, 0.01, 0.03, 0.1, 0.3):
        print(model.name, "weights", share, aurocs(weight_perturbation(model, images, share), right))
    for sigma in (0, 0.02, 0.1):
        made = norms(model, images, sigma)
        for growth in (0, 0.3, 1):
            print(model.name, sigma, growth, aurocs(combine(made[0], made[1], REGRAD_PARTS, growth), right))


def measure(model: BayesianLeNet) -> dict[str, dict[str, float]]:
    """The AUROCs of every score, and of REGrad with only some of its parts, on the test set."""
    data = model.card.lineage.data
    own, sets = load_dataset(data), map(load_dataset, (*FOREIGN[sample_of(data)], *FURTHER_FOREIGN))
    foreign = [each.take(each.shuffled_order(0)[:FOREIGN_IMAGES]).images for each in sets]
    images = torch.cat([match_channels(each, model.input_shape[0]) for each in (own.images, *foreign)])
    probs = model.predict(images)
    scores = {"Softmax uncertainty (baseline)": decompose(probs).total}
    scores |= {each.title: epistemic_score(model, images, name) for name, each in SCORES.items() if name != "regrad"}
    made = [norms(model, images, sigma) for sigma in (0, INPUT_SIGMA)]
    for parts in (each for size in (3, 2, 1) for each in combinations(REGRAD_PARTS, size)):
        title = "REGrad" if len(parts) == len(REGRAD_PARTS) else f"REGrad, {' and '.join(parts)} only"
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
