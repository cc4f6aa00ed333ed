"""The sentence above the leaderboard, which says which model to pick for what."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from core.study.leaderboard import KINDS, Standing, holding

USEFUL_AUROC = 0.7  # Below it, an epistemic part is too near to chance to be recommended.


def advice(standings: Sequence[Standing]) -> str:
    """Name the best model for each purpose. Being the best is not enough: it must also serve the purpose."""
    informed = [each for each in standings if each.test["nll"] < math.log(len(each.study.classes))]
    on_near = [each for each in informed if "near" in each.foreign]  # The other studies had an easier test.
    sound = [each for each in on_near or informed if 2 * holding(each.verdicts) > len(each.verdicts)]
    far, near = ([each for each in informed if (each.auroc(kind) or 0) >= USEFUL_AUROC] for kind in KINDS)
    timed = [each for each in far if each.prediction]
    purposes: dict[str, tuple[Sequence[Standing], Callable[[Standing], Any]]] = {
        "the best probabilities (lowest NLL)": (informed, lambda each: each.test["nll"]),
        "the most hypotheses": (sound, lambda each: each.rank),
        "spotting far foreign images": (far, lambda each: -each.foreign["far"].auroc["epistemic"]),
        "spotting near foreign images": (near, lambda each: -each.foreign["near"].auroc["epistemic"]),
        "the fastest epistemic part": (timed, lambda each: each.prediction),
    }
    if not informed:
        return "None of these models gives better probabilities than a guess."
    picks: dict[str, list[str]] = {}
    for purpose, (among, cost) in purposes.items():
        if among:
            picks.setdefault(min(among, key=cost).study.title, []).append(purpose)
    said = ["Pick " + "; ".join(f"{name} for {' and for '.join(uses)}" for name, uses in picks.items()) + "."]
    if not sound:
        said.append("None passes more than half of the hypotheses under this measure.")
    if not far or (on_near and not near):
        which = "near foreign" if far else "far foreign" if near else "foreign"
        said.append(f"None has an epistemic part that spots {which} images at an AUROC of {USEFUL_AUROC} or more.")
    return " ".join(said)
