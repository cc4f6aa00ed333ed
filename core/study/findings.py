"""Each finding of the thesis, checked against studies of `mnist-thesis` and `cifar10-thesis`.

The thesis gives plots but hardly any numbers, so each check states how we read its words. The thesis had only
far foreign sets, so no check looks at a near one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..data.catalogue import CATALOGUE
from ..data.shifts import NOISES, PIXEL_NOISES
from ..model import SAMPLINGS
from .plan import BOXES, CLEAN, Condition
from .storage import Study

THESIS_MODELS = ("mnist-thesis", "cifar10-thesis")
Outcome = tuple[bool, str]  # Whether ours matches, and what ours shows.


@dataclass(frozen=True)
class Reproduction:
    mnist: Study
    cifar: Study
    measure: str

    @property
    def both(self) -> tuple[Study, Study]:
        return self.mnist, self.cifar

    def mean(self, study: Study, condition: Condition, metric: str) -> float:
        return (study.mean(condition, metric, self.measure) or [np.nan])[0]

    def curve(self, study: Study, sampling: str, shift: str, metric: str) -> np.ndarray:
        return np.array([self.mean(study, condition, metric) for condition in study.plan.curve(sampling, shift)])

    def bars(self, sampling: str, metric: str) -> tuple[list[float], str]:
        """The MNIST model's means on MNIST, notMNIST and CIFAR-10, as numbers and in words."""
        means = [self.mean(self.mnist, Condition(sampling, name), metric) for name in (CLEAN, "notmnist", "cifar10")]
        return means, "MNIST {:.3g}, notMNIST {:.3g}, CIFAR-10 {:.3g}".format(*means)

    def verdicts(self, hypothesis: str, *samplings: str) -> tuple[set[str], str]:
        rows = [
            (study, row)
            for study in self.both
            for sampling in samplings
            for row in study.verdict_rows(sampling, self.measure, "far")
            if row["hypothesis"] == hypothesis
        ]
        words = dict.fromkeys(f"{row['verdict']} on {_data(study)}" for study, row in rows)
        return {row["verdict"] for _, row in rows}, f"{hypothesis}: {', '.join(words)}"


def _data(study: Study) -> str:
    return CATALOGUE[study.plan.data].title


def _training_accuracy(ours: Reproduction) -> Outcome:
    mnist, cifar = (study.history()[-1]["accuracy"] for study in ours.both)
    matches = abs(mnist - 0.989) < 0.02 and abs(cifar - 0.64) < 0.02
    return matches, f"{mnist:.1%} and {cifar:.1%}; a match is within 2 points"


def _accuracy_falls(ours: Reproduction) -> Outcome:
    verdicts, text = ours.verdicts("H1", *SAMPLINGS)
    return verdicts == {"holds"}, text


def _samplings_agree(ours: Reproduction) -> Outcome:
    gaps = [
        abs(ours.curve(study, "fixed", noise, "accuracy") - ours.curve(study, "random", noise, "accuracy")).mean()
        for study in ours.both
        for noise in NOISES
    ]
    return max(gaps) < 0.03, f"a curve's mean gap is at most {100 * max(gaps):.1f} points; a match is under 3"


def _poisson_hurts_more(ours: Reproduction) -> Outcome:
    means = [[ours.curve(study, "fixed", noise, "accuracy").mean() for noise in PIXEL_NOISES] for study in ours.both]
    text = "mean accuracy, Gaussian and Poisson: MNIST {:.0%} and {:.0%}, CIFAR-10 {:.0%} and {:.0%}"
    return all(poisson < gaussian for gaussian, poisson in means), text.format(*means[0], *means[1])


def _epistemic_falls(ours: Reproduction) -> Outcome:
    gaussian, poisson = (ours.curve(ours.cifar, "fixed", noise, "epistemic") for noise in PIXEL_NOISES)
    text = f"from {gaussian[0]:.3g} to {gaussian[-1]:.3g} (Gaussian) and {poisson[-1]:.3g} (Poisson)"
    return gaussian[-1] < gaussian[0] and poisson[-1] < poisson[0], text


def _aleatoric_rises(ours: Reproduction) -> Outcome:
    verdicts, text = ours.verdicts("H3", "random")
    return verdicts == {"holds"}, text


def _turns_down(curve: np.ndarray) -> Outcome:
    """Whether the curve peaks inside the range, and ends more than a tenth of its range below the peak."""
    text = f"it starts at {curve[0]:.3g}, peaks at {curve.max():.3g} and ends at {curve[-1]:.3g}"
    return bool(curve.argmax() > 0 and curve.max() - curve[-1] > 0.1 * np.ptp(curve)), text


def _aleatoric_order(ours: Reproduction) -> Outcome:
    (mnist, notmnist, cifar), text = ours.bars("random", "aleatoric")
    return notmnist > cifar > mnist, text


def _only_random_ignores_noise(ours: Reproduction) -> Outcome:
    curves = [[ours.curve(ours.mnist, kind, noise, "epistemic") for noise in PIXEL_NOISES] for kind in SAMPLINGS]
    fixed, random = (max(abs(curve - curve[0]).max() for curve in each) for each in curves)
    text = f"it moves by {fixed:.3g} (fixed) and {random:.3g} (random); a match is under half as far"
    return random < fixed / 2, text


def _foreign_raises_epistemic(ours: Reproduction) -> Outcome:
    (mnist, notmnist, cifar), text = ours.bars("fixed", "epistemic")
    return min(notmnist, cifar) > mnist, text


def _only_cifar_raises_epistemic(ours: Reproduction) -> Outcome:
    (mnist, notmnist, cifar), text = ours.bars("random", "epistemic")
    return abs(notmnist - mnist) < cifar - mnist, text


def _colours_agree(ours: Reproduction, part: str) -> Outcome:
    curves = [np.stack([ours.curve(study, "fixed", box, part) for box in BOXES]) for study in ours.both]
    mnist, cifar = (np.ptp(each, axis=0).max() / np.ptp(each) for each in curves)
    text = f"colours differ by up to {mnist:.0%} (MNIST) and {cifar:.0%} (CIFAR-10) of the range; a match is under 25%"
    return max(mnist, cifar) < 0.25, text


def _escape_code(ours: Reproduction) -> Outcome:
    counts = [(ours.mnist.summary(Condition("fixed", name)) or {})["predicted"] for name in ours.mnist.plan.far]
    notmnist, cifar = (int(np.argmax(each)) for each in counts)
    return {notmnist, cifar} == {4, 8}, f"the commonest label is {notmnist} on notMNIST and {cifar} on CIFAR-10"


class Finding(NamedTuple):
    figure: str
    claim: str
    check: Callable[[Reproduction], Outcome]
    why_not: str  # The likely reason, shown only where ours differs.


_SAME_SAMPLINGS = (
    "Both samplings draw from one posterior, so their means differ only by the luck of one set of fixed draws. "
    "The thesis shows a single such set."
)
_SPREAD = "The thesis's aleatoric part seems to be the spread over draws, which the variance measure calls epistemic."
_SHARPNESS = "The thesis's epistemic part seems to be the sharpness of the mean prediction, which falls with doubt."
_COLOUR = "A box's colour sets how far it is from the images that it hides, and the thesis judged the gaps by eye."

FINDINGS = (
    Finding(
        "4.4",
        "Training accuracy ends at 98.9% on MNIST and 64% on CIFAR-10.",
        _training_accuracy,
        "The thesis does not give its training recipe.",
    ),
    Finding("5.1", "Accuracy falls with every noise.", _accuracy_falls, "A curve turns back by chance near 10%."),
    Finding("5.1", "Fixed and random sampling are equally accurate.", _samplings_agree, _SAME_SAMPLINGS),
    Finding(
        "5.1",
        "Poisson noise costs more accuracy than Gaussian noise.",
        _poisson_hurts_more,
        "We clip pixels to 0..1, which caps a Poisson count at white, and the thesis's rate is ambiguous. "
        "Unclipped, Poisson noise hurts more, because it is far larger at the same σ.",
    ),
    Finding("5.2", "On CIFAR-10, epistemic uncertainty falls as noise grows.", _epistemic_falls, _SHARPNESS),
    Finding(
        "5.3",
        "With random sampling, aleatoric uncertainty rises with pixel noise on both data sets.",
        _aleatoric_rises,
        "This measure's aleatoric part is the spread over draws, and our CIFAR-10 model's "
        "draws already disagree on clean images about as much as on noisy ones.",
    ),
    Finding(
        "5.3",
        "With fixed sampling on CIFAR-10, it rises with Gaussian noise and then falls.",
        lambda ours: _turns_down(ours.curve(ours.cifar, "fixed", "gaussian", "aleatoric")),
        _SAME_SAMPLINGS,
    ),
    Finding(
        "5.4",
        "On MNIST, aleatoric uncertainty rises with the box's size and then falls.",
        lambda ours: _turns_down(ours.curve(ours.mnist, "random", "box", "aleatoric")),
        _SPREAD,
    ),
    Finding(
        "5.6", "Aleatoric uncertainty is highest on notMNIST, then CIFAR-10, then MNIST.", _aleatoric_order, _SPREAD
    ),
    Finding(
        "5.8",
        "On MNIST, epistemic uncertainty ignores pixel noise with random sampling but not with fixed.",
        _only_random_ignores_noise,
        _SAME_SAMPLINGS,
    ),
    Finding(
        "5.9",
        "With fixed sampling, both foreign sets raise epistemic uncertainty.",
        _foreign_raises_epistemic,
        "Read literally, this measure's epistemic part falls as the model gets less sure, so it cannot be "
        "what the thesis plotted here.",
    ),
    Finding(
        "5.9",
        "With random sampling, CIFAR-10 raises it and notMNIST hardly does.",
        _only_cifar_raises_epistemic,
        "Our samplings agree, so this repeats the fixed result: our draws disagree most on letters, which the variance "
        "measure shows as a rise and the thesis measure cannot show.",
    ),
    Finding(
        "A.1",
        "The box's colour hardly changes aleatoric uncertainty.",
        lambda ours: _colours_agree(ours, "aleatoric"),
        _COLOUR,
    ),
    Finding(
        "A.2",
        "The box's colour hardly changes epistemic uncertainty.",
        lambda ours: _colours_agree(ours, "epistemic"),
        _COLOUR,
    ),
    Finding(
        "A.3",
        "On foreign data the MNIST model escapes to the labels 4 and 8.",
        _escape_code,
        "Every model favours a few labels, but which ones changes with the training run.",
    ),
)
