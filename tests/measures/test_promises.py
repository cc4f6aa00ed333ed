import math
import re

import numpy as np
import pytest
import torch
from crepes import ConformalClassifier
from scipy.stats import binom, binomtest

from core import DoubtscopeError, load_dataset, load_model, shift
from core.measures import promises
from core.measures.calibration import Evidence, images_needed, set_rule
from core.measures.rule import Outcome, Rule
from core.measures.thresholds import READINGS, UNFAMILIAR, Reader

NEVER_UNFAMILIAR = Reader(1.0)


def too_often(failures, trials):
    """Whether so many broken promises speak against a chance of 5%."""
    return binom.sf(failures - 1, trials, 0.05) < 0.01


def made_up(scores, wrong):
    nothing = torch.full_like(scores, math.nan)
    return Evidence({"softmax": scores, "total": scores, "epistemic": nothing}, wrong.double(), 1 - scores, 10)


@pytest.mark.parametrize(("accepted", "wrong"), [(1, 0), (149, 0), (300, 2), (40, 39), (7, 7)])
def test_the_bound_is_the_exact_binomial_one(accepted, wrong):
    exact = binomtest(wrong, accepted, alternative="less").proportion_ci(0.95).high
    assert float(promises.upper_bound(torch.tensor(accepted), torch.tensor(wrong))) == pytest.approx(exact)


def test_hand_worked_cases():
    assert 0.98**149 < 0.05 < 0.98**148 and promises.fewest_accepted(0.02) == 149
    assert float(promises.upper_bound(torch.tensor(0), torch.tensor(0))) == 1
    assert promises.passed(torch.tensor([0.01, 0.02, 0.03, 0.01], dtype=torch.float64), 0.02) == 2
    counts = promises.tally(torch.tensor([1, 1, 2, math.inf]), torch.tensor([0, 1, 1, 1]), torch.tensor([0, 1, 5.0]))
    assert [each.tolist() for each in counts] == [[0, 2, 3], [0, 1, 2]]
    assert promises.conformal_floor(torch.arange(99.0), 0.55) == 44  # It is the 55th highest, and not the 56th.
    assert (promises.fewest_for_sets(0.9), promises.conformal_floor(torch.ones(8), 0.9)) == (9, 0)


# For each of 200 equally likely kinds of image: its score, and its chance of a mistake.
KINDS = torch.linspace(0, 1, 200, dtype=torch.float64)
WORLDS = {
    "honest": (0.5 * KINDS**4, 0.5 * KINDS**4),
    "just too poor everywhere": (KINDS / 2, torch.full_like(KINDS, 0.0501)),
    "five tied scores": ((4 * KINDS).round() / 10, 0.2 * KINDS**2),
    "surest where it is wrong": (KINDS / 2, 0.12 * (1 - KINDS) ** 1.3),
}


@pytest.mark.parametrize("world", WORLDS)
def test_the_risk_is_kept_where_the_truth_is_known(world):
    scores, chances = WORLDS[world]
    generator, broken, shares = torch.Generator().manual_seed(0), 0, []
    for _ in range(trials := 500):
        kinds = torch.randint(200, (400,), generator=generator)
        evidence = made_up(scores[kinds], torch.rand(400, generator=generator) < chances[kinds])
        rule, promise = set_rule(evidence, 0.05, reader=NEVER_UNFAMILIAR, settle=True)
        accepted = scores <= rule.accept_up_to
        broken += float(chances[accepted].mean()) > promise.risk
        shares.append(float(accepted.double().mean()) if promise.risk == 0.05 else 0)
    assert not too_often(broken, trials)
    if world == "honest":  # Knowing the truth, one could accept 84%.
        assert np.mean(shares) > 0.6


@pytest.fixture(scope="module")
def real():
    """A real model on a mix of clean, noisy and foreign-looking digits, which stands for all images."""
    model, digits = load_model("mnist-laplace", "cpu"), load_dataset("mnist-sample")
    images = torch.cat([digits.images, shift(digits.images, "box", 12), shift(digits.images, "rotation", 40)])
    return model.predict(images, 5), digits.labels.repeat(3), model.card.yardstick.reader


@pytest.mark.parametrize("has_reader", [True, False])
def test_both_promises_are_kept_for_a_real_model(real, has_reader):
    probs, labels, reader = real
    evidence, generator, outcomes = Evidence.of(probs, labels), torch.Generator().manual_seed(0), []
    for _ in range(200):
        sample = evidence.take(torch.randint(len(labels), (400,), generator=generator))
        rule, promise = set_rule(sample, 0.06, 0.95, reader if has_reader else None, settle=True)
        decided = rule(probs)
        assert not decided.accepted[decided.reading == UNFAMILIAR].any()
        outcomes.append((promise.risk, *Outcome.of(decided, labels)))
    risk, _, accepted, wrong, covered, size = torch.tensor(outcomes).T
    assert not too_often(int((wrong > risk).sum()), len(outcomes))
    assert (risk == 0.06).float().mean() > 0.8 and accepted.mean() > 0.5
    assert covered.mean() == pytest.approx(0.951, abs=0.003) and 1 < size.mean() < 3


@pytest.mark.parametrize("coverage", [0.5, 0.9, 0.97])
def test_the_sets_are_those_of_crepes(real, coverage):
    probs, labels, _ = real
    mean = probs.double().mean(0)
    alphas = (1 - mean).scatter(1, mean.argmax(1, keepdim=True), 0).numpy()
    theirs = ConformalClassifier().fit(alphas[::6][np.arange(500), labels[::6]])
    expected = theirs.predict_set(alphas[1::6], confidence=coverage, smoothing=False)
    rule, _ = set_rule(Evidence.of(probs[:, ::6], labels[::6]), 0.5, coverage)
    assert (rule(probs[:, 1::6]).plausible.numpy() == expected).all()


def test_a_true_class_of_no_probability_is_still_covered():
    probs, labels = torch.tensor([[[1.0, 0, 0]]]).repeat(1, 100, 1), (torch.arange(100) % 5 == 0).long()
    rule, _ = set_rule(Evidence.of(probs, labels), 0.5)
    assert rule(probs).plausible.all() and rule(probs).accepted.all()


def test_a_confident_but_unfamiliar_image_is_refused():
    agreeing, one_dissenter = [[0.9, 0.1]] * 10, [[1.0, 0]] * 9 + [[0, 1.0]]
    decided = Rule("softmax", 0.2, 1, Reader(0.05, 0.01))(torch.tensor([agreeing, one_dissenter]).transpose(0, 1))
    assert [READINGS[place] for place in decided.reading] == ["ambiguous", "unfamiliar"]
    assert decided.accepted.tolist() == [True, False]


def sample_of(count, floor, seed=0):
    generator = torch.Generator().manual_seed(seed)
    scores = torch.rand(count, generator=generator, dtype=torch.float64) ** 4 / 100
    return made_up(scores, torch.rand(count, generator=generator) < floor)


def test_it_says_how_many_images_it_needs_and_so_many_do():
    with pytest.raises(DoubtscopeError, match=r"2% needs about 210 labelled images.*With these 60"):
        set_rule(sample_of(60, 0))
    with pytest.raises(DoubtscopeError, match=f"at least {images_needed(0.02)} labelled images, and there are 3"):
        set_rule(sample_of(3, 0))
    assert sum(set_rule(sample_of(210, 0, seed), settle=True)[1].risk == 0.02 for seed in range(50)) >= 47


def test_the_risk_that_it_offers_is_the_lowest_that_it_grants():
    evidence = sample_of(1000, 0.1)
    with pytest.raises(DoubtscopeError, match="too poor for a risk of 2%") as refusal:
        set_rule(evidence)
    offered = float(re.search(r"ask for ([\d.]*\d)", str(refusal.value))[1])
    assert 0.1 < offered < 0.15 and set_rule(evidence, offered) == set_rule(evidence, settle=True)
    with pytest.raises(DoubtscopeError):
        set_rule(evidence, offered - 0.001)


def test_a_higher_risk_never_accepts_fewer(real):
    evidence = Evidence.of(*real[:2]).take(torch.randperm(3000, generator=torch.Generator().manual_seed(0))[:500])
    limits = [set_rule(evidence, percent / 100, settle=True)[0].accept_up_to for percent in range(1, 20)]
    assert limits == sorted(limits) and limits[0] < limits[-1]
