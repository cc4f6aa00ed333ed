"""Does a model doubt the pictures that people doubt? python -m scripts.check_people [MODEL...]

It writes assets/checks/people/MODEL.json for each shipped CIFAR-10 model that is named, or for all of them.
"""

from typing import Any

import torch
from torch import Tensor

from benchmarks.shipped import shipped_lenets, shipped_names
from core import decompose, load_dataset, load_model
from core.data.datasets import load_human_counts
from core.measures import MEASURES
from core.runtime.seeds import stream
from core.study.checks import PEOPLE, store_check
from core.study.decision import RESAMPLES
from core.study.verdicts import spearman

from .checking import Estimate, chosen_names, estimate

SHARED = 2000  # All models are compared on so many images, as a backbone from the hub is slow.


def peoples_doubt(counts: Tensor) -> Tensor:
    """1 − Σh², for the shares h of each image's labels [N,K]. Summing whole numbers keeps ties exact."""
    return 1 - counts.square().sum(1).double() / counts.sum(1).square()


def agreement(probs: Tensor, doubt: Tensor, measure: str) -> dict[str, Estimate]:
    """Each part's rank correlation with the doubt [N], and the paired difference between the two."""
    count, parts = len(doubt), decompose(probs, measure)
    resamples = torch.randint(count, (count, RESAMPLES), generator=stream(0, "bootstrap"))
    picks = torch.cat([torch.arange(count)[:, None], resamples], dim=1)
    aleatoric, epistemic = (
        spearman(part[picks], doubt[picks]).where(part.isfinite().all(), torch.nan) for part in parts[:2]
    )
    return {"aleatoric": estimate(aleatoric), "epistemic": estimate(epistemic), "lead": estimate(aleatoric - epistemic)}


def check(name: str) -> dict[str, Any]:
    data, is_quick = load_dataset("cifar10"), name in shipped_lenets()
    order = data.shuffled_order(0)[: None if is_quick else SHARED]
    doubt, probs = peoples_doubt(load_human_counts())[order], load_model(name, "cpu").predict(data.take(order).images)
    return {
        "images": SHARED,
        "measures": {measure: agreement(probs[:, :SHARED], doubt[:SHARED], measure) for measure in MEASURES},
        "whole_set": agreement(probs, doubt, "variance") if is_quick else None,
    }


if __name__ == "__main__":
    for model in chosen_names(__doc__, shipped_names("cifar10"), shipped_names("cifar10")):
        store_check(PEOPLE, model, check(model))
        print(f"Checked {model}.", flush=True)
