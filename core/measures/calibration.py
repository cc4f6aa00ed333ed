"""Setting a guard's rule on labelled predictions, and saying what it promises.

The first fifth of the images chooses the score and the limits to test, and the others test them. The plausible
classes need no such choice, so all the images set those.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ..runtime.errors import DoubtscopeError, check_range
from . import metrics, promises
from .promises import CONFIDENCE, MARGIN, tally, upper_bound
from .rule import Rule, scores_of, unless_unfamiliar
from .thresholds import Reader
from .uncertainty import decompose, in_float64

RISK, COVERAGE = 0.02, 0.9  # The defaults.
CHOOSING = 0.2  # The share of the images in the first part.
USUALLY_ACCEPTED = 0.9  # At least this share of the second part passes the highest limit.
UNDERFLOW = 1e-30  # A smaller probability may be 0 on another machine.
HIGHEST_RISK = 0.99
MOST_STEPS = 32  # Advice asks for at most so many times a tenth more images, which is twenty times as many.


class Evidence(NamedTuple):
    """All that setting a rule needs of N distinct labelled images in random order, which the model never saw."""

    scores: Mapping[str, Tensor]  # As `scores_of` gives them.
    wrong: Tensor  # [N], 1 for a mistake and 0 otherwise.
    truth: Tensor  # [N], the probability of the true class.
    classes: int

    @classmethod
    def of(cls, probs: Tensor, labels: Tensor) -> "Evidence":
        """From probabilities [T,N,K] and the classes' indices [N]."""
        parts, mean, labels = decompose(probs.cpu()), in_float64(probs.cpu()).mean(0), labels.cpu().long()
        if labels.shape != mean.shape[:1] or not ((labels >= 0) & (labels < mean.shape[1])).all():
            raise DoubtscopeError(f"A guard needs one label from 0 to {mean.shape[1] - 1} for each of the images.")
        truth = mean.gather(1, labels[:, None])[:, 0]
        return cls(scores_of(mean.amax(1), parts), 1 - metrics.correct(mean, labels), truth, mean.shape[1])

    def take(self, which: Tensor | slice) -> "Evidence":
        scores = {name: each[which] for name, each in self.scores.items()}
        return Evidence(scores, self.wrong[which], self.truth[which], self.classes)


@dataclass(frozen=True)
class Promise:
    risk: float
    coverage: float
    images: int  # How many images set the rule.
    tested_on: int  # How many of those tested its limit.
    accepted: int  # How many of the tested ones it accepts.
    wrong: int  # How many of the accepted ones are wrong.

    @property
    def statement(self) -> str:
        return (
            f"accepts {100 * self.accepted // self.tested_on}% of images; of those at most {percentage(self.risk)} are "
            f"wrong, at {percentage(CONFIDENCE)} confidence"
        )

    @property
    def sentences(self) -> str:
        return (
            f"The guard {self.statement}. The true class is among the plausible ones for at least "
            f"{percentage(self.coverage)} of images, on average. Both hold for images like the {self.images:,} that "
            "set it."
        )


def percentage(share: float) -> str:
    return f"{100 * share:g}%"


def check_wishes(risk: float, coverage: float) -> None:
    check_range("The risk", risk, 0.0001, HIGHEST_RISK)
    check_range("The coverage", coverage, 0.01, 0.9999)


def images_needed(risk: float) -> int:
    """About how many images prove that risk, if the model makes no mistake on them."""
    return math.ceil(promises.fewest_accepted(risk) / ((1 - CHOOSING) * USUALLY_ACCEPTED))


def set_rule(
    evidence: Evidence,
    risk: float = RISK,
    coverage: float = COVERAGE,
    reader: Reader | None = None,
    *,
    settle: bool = False,
) -> tuple[Rule, Promise]:
    """The rule that accepts the most images at that risk, or an error that says what it would take.

    `reader` is the model's own. Without one, the first part sets it. With `settle`, a risk that cannot be proven gives
    way to the lowest that can. That is as sound, because the first limit to be tested does not depend on the risk.
    """
    check_wishes(risk, coverage)
    count = len(evidence.wrong)
    if count < (fewest := max(promises.fewest_for_sets(coverage), 2)):
        raise DoubtscopeError(
            f"A risk of {percentage(risk)} with a coverage of {percentage(coverage)} needs at least "
            f"{max(fewest, images_needed(risk)):,} labelled images, and there are {count:,}."
        )
    split = math.ceil(CHOOSING * count)
    first, second = evidence.take(slice(split)), evidence.take(slice(split, None))
    reader = reader or Reader.fit(first.scores["total"], first.scores["epistemic"], first.classes)
    mistakes = promises.expected_mistakes(first.wrong, first.scores["softmax"])
    score = _best_score(first.scores, mistakes)
    chosen_on, tested_on = (unless_unfamiliar(part.scores, score, reader) for part in (first, second))
    limits = promises.limits_to_test(chosen_on, mistakes, len(tested_on))
    counts = tally(tested_on, second.wrong, limits)
    bounds = upper_bound(*counts)
    provable = math.ceil(1000 * float(bounds[0])) / 1000 if len(limits) else 1.0
    if not promises.passed(bounds, risk):
        if not settle or provable > HIGHEST_RISK:
            raise DoubtscopeError(_why_not(risk, provable, evidence, score))
        risk = provable
    last = promises.passed(bounds, risk) - 1
    # A right answer is covered at any floor, as the predicted class is always plausible.
    floor = promises.conformal_floor(evidence.truth.where(evidence.wrong.bool(), 1), coverage)
    rule = Rule(score, float(limits[last]), max(floor * (1 - MARGIN) - UNDERFLOW, 0), reader)
    return rule, Promise(float(risk), float(coverage), count, len(tested_on), *(int(each[last]) for each in counts))


def _best_score(scores: Mapping[str, Tensor], mistakes: Tensor) -> str:
    """The score with the least area under its risk-coverage curve."""
    usable = [name for name, values in scores.items() if not values.isnan().any()]
    return min(usable, key=lambda name: float(metrics.risks(scores[name], 1 - mistakes).mean()))


def _why_not(risk: float, provable: float, evidence: Evidence, score: str) -> str:
    """Say how many images would prove the risk, or that the model is too poor for it, and what these images prove."""
    count, wish = len(evidence.wrong), f"risk of {percentage(risk)}"
    offer = f"a risk of {percentage(provable)}: ask for {provable:g}" if provable <= HIGHEST_RISK else "no risk at all"
    ending = f" With these {count:,}, the guard can promise {offer}."
    # For the surest tenth, the surest fifth and so on: what the bound would be with more images of the same kind.
    shares, mistakes = torch.arange(1, 11) / 10, promises.expected_mistakes(evidence.wrong, evidence.scores["softmax"])
    rates = metrics.risks(evidence.scores[score], 1 - mistakes)[(shares * count).ceil().long().clamp_max(count) - 1]
    totals = max(1.2 * count, images_needed(risk)) * 1.1 ** torch.arange(MOST_STEPS)
    accepted = (1 - CHOOSING) * totals[:, None] * shares
    enough = totals[(upper_bound(accepted, accepted * rates) <= risk).any(1)]
    if len(enough):
        return f"A {wish} needs about {10 * math.ceil(enough[0] / 10):,} labelled images for this model.{ending}"
    if count < images_needed(risk):
        return (
            f"A {wish} needs at least {images_needed(risk):,} labelled images, and this model seems too poor for it "
            f"with any number.{ending}"
        )
    return f"The model is too poor for a {wish}, and more labelled images would hardly help.{ending}"
