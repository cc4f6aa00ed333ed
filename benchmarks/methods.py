"""How long the methods take: python -m benchmarks.methods [times] [epoch] [closed-form]

`times` gives every shipped LeNet's training and prediction times, and writes them to assets/timings.json. A training
time is a few timed epochs on a part of the data, scaled to the recipe's steps. `epoch` compares an epoch with
bayesian-torch's. `closed-form` compares the closed form's answers and time with those of sampling.
"""

import json
import sys
import time
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise
from unittest.mock import patch

import torch
import torch.nn.functional as F

from core import decompose, load_dataset, load_model, shift
from core.methods import METHODS
from core.methods.fitting import train
from core.methods.method import recipe_for
from core.model import SAMPLINGS
from core.runtime.devices import device_name
from core.study.leaderboard import TIMINGS
from core.study.verdicts import spearman
from core.training.recipe import Recipe
from core.training.task import Task

from .peers import bayesian_torch_lenet
from .shipped import shipped_lenets
from .timing import header, in_turn, ms, ratio, row, seconds

PART = 4096


def epoch_seconds(data: str, recipe: Recipe, start: str | None = None) -> float:
    """The time of the quickest epoch. The first one warms up, and does not count."""
    stamps: list[float] = []
    model = load_model(start) if start else None
    if model:  # Training keeps the split of the model that it starts from, so that one must name the small split too.
        lineage = replace(model.card.lineage, recipe={"images": recipe.images, "validation": 10})
        model = replace(model, card=replace(model.card, lineage=lineage))
    train(
        data, replace(recipe, validation=10), "auto", lambda *_: stamps.append(time.perf_counter()), model, test=False
    )
    return min(later - earlier for earlier, later in pairwise(stamps))


@cache
def training_seconds(name: str) -> float:
    """An estimate of a shipped model's whole training, with that of the model that it starts from."""
    data, method = name.split("-", 1)
    recipe, first = Recipe(**load_model(name).card.lineage.recipe), METHODS[method].builds_on
    scale, short = (recipe.images or 0) / PART, replace(recipe, epochs=3, images=PART, second_share=1)
    if not first:
        return recipe.epochs * scale * epoch_seconds(data, short)
    start, began = f"{data}-{first}", time.perf_counter()
    if recipe.second_share:
        return training_seconds(start) + recipe.second_stage().epochs * scale * epoch_seconds(data, short, start)
    train(data, recipe, start=load_model(start), test=False)
    return time.perf_counter() - began + training_seconds(start)


def times() -> None:
    header("Model", "Training", *(f"1,000 images, {sampling}" for sampling in SAMPLINGS))
    table = {}
    for model in map(load_model, sorted(shipped_lenets())):
        images = load_dataset(model.card.lineage.data).images[:1000]
        timed = {sampling: seconds(partial(model.predict, images, sampling=sampling), 0.2) for sampling in SAMPLINGS}
        table[model.name] = {"training": round(training_seconds(model.name))} | {
            sampling: round(value, 4) for sampling, value in timed.items()
        }
        row(f"`{model.name}`", f"{table[model.name]['training']:,} s", *map(ms, timed.values()))
    machine = f"{torch.get_num_threads()} CPU cores" if model.device.type == "cpu" else device_name(model.device)
    TIMINGS.write_text(json.dumps({"machine": machine, "models": table}, indent=1) + "\n")


def peer_epoch(data: str, recipe: Recipe) -> float:
    """The time of one epoch in bayesian-torch. Like our loop, it has the data as one tensor and uses fused Adam."""
    from bayesian_torch.models.dnn_to_bnn import get_kl_loss

    model, dataset = load_model(f"{data}-thesis"), load_dataset(data)
    network, images, labels = bayesian_torch_lenet(model).train(), model.standardise(dataset.images), dataset.labels
    optimiser, labels = torch.optim.Adam(network.parameters(), fused=True), labels.to(model.device)

    def epoch() -> None:
        for batch in torch.randperm(len(images)).split(recipe.batch_size)[:-1]:
            optimiser.zero_grad()
            (F.cross_entropy(network(images[batch]), labels[batch]) + get_kl_loss(network) / len(images)).backward()
            optimiser.step()

    return seconds(epoch, 0, 2)


def epoch() -> None:
    header("10,000 images in batches of 128", "bayesian-torch", "Doubtscope", "Faster by", "With warps", "In float32")
    for data in ("mnist", "cifar10"):
        recipe = recipe_for(data, "thesis", epochs=2)
        recipes = recipe, replace(recipe, translate=2, warp=0.15)
        clocks = [partial(epoch_seconds, data, each) for each in recipes]
        in_float32 = patch.object(Task, "in_bfloat16", False)(clocks[0])
        theirs, ours, warped, plain = in_turn(partial(peer_epoch, data, recipe), *clocks, in_float32, rounds=3)
        row(data, ms(theirs), ms(ours), ratio(theirs / ours, 2), f"{theirs / warped:.1f}×", f"{theirs / plain:.1f}×")


def closed_form() -> None:
    errors = "Same label", "Total variation", "Aleatoric", "Epistemic", "Epistemic ranks"
    header("500 test images", "Against 1,000 draws", *errors, "Time")
    for data in ("mnist", "cifar10"):
        sampled, closed = (load_model(f"{data}-{method}") for method in ("variational", "closed-form"))
        for sigma in (0, 0.3):
            images = shift(load_dataset(data).images[:500], "gaussian", sigma)
            truth = sampled.predict(images, 1000, seed=1)
            for name, model, draws in (("closed form", closed, 1000), ("15 draws", sampled, 15)):
                probs = model.predict(images, draws)
                ours, theirs = decompose(probs), decompose(truth)
                row(
                    f"{data}, " + (f"σ = {sigma}" if sigma else "clean"),
                    name,
                    f"{(probs.mean(0).argmax(1) == truth.mean(0).argmax(1)).float().mean():.1%}",
                    f"{(probs.mean(0) - truth.mean(0)).abs().sum(1).mean() / 2:.4f}",
                    *(f"{float(ours[part].mean() / theirs[part].mean()):.2f}×" for part in (0, 1)),
                    f"{spearman(ours.epistemic, theirs.epistemic):.3f}",
                    ms(seconds(partial(model.predict, images, draws), 0.2)),
                )
        began = time.perf_counter()
        sampled.predict(images, 1000, seed=1)
        row(data, "1,000 draws", *[""] * len(errors), ms(time.perf_counter() - began))


if __name__ == "__main__":
    parts = {"times": times, "epoch": epoch, "closed-form": closed_form}
    for part in sys.argv[1:] or parts:
        parts[part]()
