"""Familiarity against pytorch-ood's detectors, on the same features of DINOv2-small.

python -m benchmarks.familiarity PHOTOS [--only TASK]

benchmarks/foreign_tasks.py says what the folder PHOTOS holds. Features are kept on disk, so a second run is much
quicker. docs/familiarity.md explains the tables.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import Tensor

from core import decompose, shift
from core.backbones.backbone import Features, Fitted
from core.backbones.frozen import FrozenModel
from core.data.shifts import NOISES
from core.data.shifts.applying import levels_for
from core.measures.metrics import auroc, correct, ece
from core.measures.thresholds import ADVICE
from core.methods.familiarity import RECIPE, fit_features
from core.methods.frozen_fitting import train_on_features
from core.methods.frozen_setup import set_up
from core.methods.networks import resolved
from core.runtime.seeds import stream
from core.study.plan import CLEAN, Condition, Plan
from core.study.verdicts import judge
from core.training.features import BATCH, FeatureTask, joined
from core.training.splits import split
from core.training.task import unreported

from .detectors import detectors
from .foreign_tasks import ForeignTask, tasks
from .timing import header, row
from .unseen_shifts import UNSEEN

BACKBONE = "facebook/dinov2-small"
SHIFTED = 400  # So many test images, own and foreign, meet each shift.
GRADED = 300  # So many own images meet every level of the thesis's noises, for the verdicts.
STEPS = 20  # They meet it at so many severities, each image at one.
BLANK = 0.01  # A few of notMNIST's images are plain white, as is any image under a large white box.
FAMILIES = (
    *(["gaussian", "poisson", "salt-and-pepper"], ["rotation", "translation"]),
    *(["box"], ["blur"], ["contrast"], ["jpeg"]),
)
OURS = "familiarity"
KINDS = ("own", "own, noisy", "near foreign", "near foreign, noisy", "far foreign")
COLUMNS = ("clean", "far", "far, not blank", "noises", "trained", "left out", "unseen", "worst")
WORST_OF = ("clean", "trained", "left out", "unseen")


def at_severity(name: str, images: Tensor, severity: float, seed: int) -> Tensor:
    if name in UNSEEN:
        return UNSEEN[name](images, severity, stream(seed, name)).clamp(0, 1)
    levels = levels_for(name, images.shape[-1])[1:]  # The levels of a study.
    return shift(images, name, levels[int(np.ceil(severity * len(levels))) - 1], seed)


class Measured:
    """The features of a task's test images under every shift. They are the same in all its folds."""

    def __init__(self, task: ForeignTask, store: FeatureTask) -> None:
        def of(images: Tensor, rough: bool = True) -> Features:
            return joined([store.features(batch, rough=rough) for batch in images.split(BATCH)])

        some, side = task.images[:SHIFTED], task.images.shape[-1]
        self.clean, self.far = of(task.images, rough=False), [*map(of, task.far.values())]
        self.not_blank = [images.flatten(1).std(1) > BLANK for images in task.far.values()]
        parts = list(enumerate(some.tensor_split(STEPS), start=1))
        self.shifted = {
            name: of(torch.cat([at_severity(name, part, step / STEPS, step) for step, part in parts]))
            for name in (*RECIPE.shifts, *UNSEEN)
        }
        self.levels = {name: list(levels_for(name, side)) for name in NOISES}
        self.graded = torch.stack([fold.labels >= 0 for fold in task.folds]).any(0).nonzero()[:GRADED, 0]
        self.grid = {
            Condition("fixed", name, level): of(shift(task.images[self.graded], name, level))
            for name in NOISES
            for level in self.levels[name][1:]
        }


def probs_of(fitted: Fitted, features: Features) -> Tensor:
    return fitted.drawn_logits(features, 15, 0, None).softmax(2).cpu()


def aurocs(score: Callable[[Features], Tensor], measured: Measured, labels: Tensor) -> dict[str, float]:
    """Near foreign images against own ones that are clean or under each shift, and far ones against clean."""
    own, scores, far = labels >= 0, score(measured.clean), [*map(score, measured.far)]
    not_blank = measured.not_blank
    found = {name: auroc(score(each)[own[:SHIFTED]], scores[~own]) for name, each in measured.shifted.items()}
    return found | {
        "clean": auroc(scores[own], scores[~own]),
        "far": min(auroc(scores[own], each) for each in far),
        "far, not blank": min(auroc(scores[own], each[kept]) for each, kept in zip(far, not_blank, strict=True)),
        "noises": fmean(found[name] for name in NOISES),
        "trained": (trained := fmean(found[name] for name in RECIPE.shifts)),
        "left out": trained,  # A detector that is fitted on no shift has left them all out.
        "unseen": fmean(found[name] for name in UNSEEN),
    }


def ours(fitted: Fitted, measured: Measured, labels: Tensor) -> dict[str, float]:
    return aurocs(lambda features: decompose(probs_of(fitted, features)).epistemic, measured, labels)


def theirs(score: Callable[[Tensor], Tensor], features: Features) -> Tensor:
    return score(features.values[:, :-1].cpu())


def verdicts(fitted: Fitted, measured: Measured, labels: Tensor) -> list[dict[str, Any]]:
    """The seven verdicts by a study's own rules, with all near foreign images as the foreign set."""

    def record(probs: Tensor, labels: Tensor) -> dict[str, Tensor]:
        parts = {f"variance_{part}": values for part, values in decompose(probs)._asdict().items()}
        return parts | {"accuracy": correct(probs.mean(0), labels)}

    clean, graded = probs_of(fitted, measured.clean), labels[measured.graded]
    grid = {condition: probs_of(fitted, features) for condition, features in measured.grid.items()}
    grid[Condition("fixed", CLEAN)] = clean[:, measured.graded]
    records = {condition: record(probs[:, graded >= 0], graded[graded >= 0]) for condition, probs in grid.items()}
    records[Condition("fixed", "near")] = record(clean[:, labels < 0], labels[labels < 0])
    counts = {"own": int((graded >= 0).sum()), "near": int((labels < 0).sum())}
    plan = Plan("", "", "own", ["near"], [], {}, counts, measured.levels, ["fixed"], 15, 0, "", titles={"near": "near"})
    return judge(plan, records, "fixed", "variance")


def quality(model: FrozenModel, measured: Measured, labels: Tensor) -> dict[str, float]:
    """Accuracy and calibration on clean images, and the share of each kind of image that gets each reading."""
    own, fitted, yardstick = labels >= 0, model.fitted, model.card.yardstick
    assert yardstick
    clean = probs_of(fitted, measured.clean)
    noisy = torch.cat([probs_of(fitted, measured.shifted[name]) for name in NOISES], dim=1)
    is_own = own[:SHIFTED].repeat(len(NOISES))
    far = torch.cat([probs_of(fitted, each) for each in measured.far], dim=1)
    found, sets = dict[str, float](), (clean[:, own], noisy[:, is_own], clean[:, ~own], noisy[:, ~is_own], far)
    for kind, probs in zip(KINDS, sets, strict=True):
        _, epistemic, total = decompose(probs)
        readings = [*map(yardstick.read, total.tolist(), epistemic.tolist())]
        found |= {f"{kind} {word}": readings.count(word) / len(readings) for word in ADVICE}
    mean, plain = clean.mean(0)[own], fitted.plain_logits(measured.clean).cpu()[own]
    right, plain_right = correct(mean, labels[own]), correct(plain, labels[own])
    return found | {
        "accuracy": float(right.mean()),
        "plain": float(plain_right.mean()),
        "ece": ece(mean.amax(1), right),
    }


@torch.no_grad()
def measure(name: str, task: ForeignTask) -> None:
    found: dict[str, list[dict[str, float]]] = defaultdict(list)
    measured, qualities, judged = None, [], []
    recipe = replace(RECIPE, method="familiarity", images=task.training_images)
    for fold in task.folds:
        model = train_on_features(fold.data, recipe, backbone=BACKBONE, test=False)
        setup = set_up(fold.data, resolved(BACKBONE, "auto", unreported), None, None, None, "auto", unreported)
        fitting = FeatureTask(recipe, len(model.classes), *split(setup.data, recipe)[:2], model.trunks, unreported)
        measured, left_out = measured or Measured(task, fitting), dict[str, float]()
        for family in FAMILIES:
            fewer = replace(recipe, shifts=tuple(each for each in recipe.shifts if each not in family))
            ((without, _),) = fit_features(replace(fitting, recipe=fewer))
            scores = ours(without, measured, fold.labels)
            left_out |= {f"without {each}": scores[each] for each in family}
        found[OURS].append(
            ours(model.fitted, measured, fold.labels) | left_out | {"left out": fmean(left_out.values())}
        )
        training = fitting.training_features.values[:, :-1].cpu(), fitting.training.labels
        for peer, score in detectors(*training, model.fitted.last_layer.cpu()).items():
            found[peer].append(aurocs(partial(theirs, score), measured, fold.labels))
        qualities.append(quality(model, measured, fold.labels))
        judged.append(verdicts(model.fitted, measured, fold.labels))
    report(name, {each: means(folds) for each, folds in found.items()}, means(qualities), judged)


def means(folds: list[dict[str, float]]) -> dict[str, float]:
    return {name: fmean(fold[name] for fold in folds) for name in folds[0]}


def report(name: str, found: dict[str, dict[str, float]], quality: dict[str, float], judged: list[Any]) -> None:
    for figures in found.values():
        figures["worst"] = min(figures[column] for column in WORST_OF)
    own = found.pop(OURS)
    best = {column: max(found, key=lambda peer: found[peer][column]) for column in COLUMNS}
    header(name, *COLUMNS)
    row(OURS, *(f"{own[column]:.3f}" for column in COLUMNS))
    row("best peer", *(f"{found[peer][column]:.3f} ({peer})" for column, peer in best.items()))
    header("Shift", "Trained on", "Not trained on", "Best peer")
    for each in (*RECIPE.shifts, *UNSEEN):
        trained, untrained = ("", own[each]) if each in UNSEEN else (f"{own[each]:.3f}", own[f"without {each}"])
        row(each, trained, f"{untrained:.3f}", f"{max(peer[each] for peer in found.values()):.3f}")
    header("Images", *ADVICE)
    for kind in KINDS:
        row(kind, *(f"{quality[f'{kind} {word}']:.0%}" for word in ADVICE))
    header("Figure", "Reached", "Target")
    for column in ("clean", "far"):
        row(f"{column}, less the best peer's", f"{own[column] - found[best[column]][column]:+.4f}", "≥ −0.01")
    row("noises", f"{own['noises']:.3f}", "≥ 0.97")
    share = (1 - own["worst"]) / (1 - found[best["worst"]]["worst"])
    row("1 − worst, over the best peer's", f"{share:.2f}", "≤ 0.33" if name == "flowers" else "≤ 0.5")
    row("hypotheses that hold", ", ".join(str(sum(each["verdict"] == "holds" for each in fold)) for fold in judged), 7)
    row("accuracy", f"{quality['accuracy']:.2%}", f"within 0.3 points of {quality['plain']:.2%}")
    row("ECE", f"{quality['ece']:.3f}", "≤ 0.03")
    for number, fold in enumerate(judged, start=1):
        for each in fold:
            cases = [f"{case['shift']} {case['effect']:.2f} {case['note']}".strip() for case in each["cases"]]
            if each["verdict"] != "holds" or each["hypothesis"] in ("H5", "H6"):
                print(f"Fold {number}, {each['hypothesis']} {each['verdict']}: {'; '.join(cases)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--only", choices=["flowers", "cifar10", "imagenette"])
    options = parser.parse_args()
    for name, read in tasks(options.photos).items():
        if options.only in (None, name):
            measure(name, read())


if __name__ == "__main__":
    main()
