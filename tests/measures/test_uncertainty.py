import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy

from core import DoubtscopeError, decompose


def parts(draws, measure):
    return [float(part) for part in decompose(torch.tensor(draws, dtype=torch.float64)[:, None], measure)]


@pytest.mark.parametrize(
    ("draws", "measure", "expected"),
    [
        ([[1, 0], [1, 0]], "variance", [0, 0, 0]),
        ([[1, 0], [0, 1]], "variance", [0, 0.5, 0.5]),
        ([[0.5, 0.5], [0.5, 0.5]], "variance", [0.5, 0, 0.5]),
        ([[0.8, 0.2], [0.4, 0.6]], "variance", [0.4, 0.08, 0.48]),
        ([[1, 0], [1, 0]], "entropy", [0, 0, 0]),
        ([[1, 0], [0, 1]], "entropy", [0, math.log(2), math.log(2)]),
        ([[0.5, 0.5], [0.5, 0.5]], "entropy", [math.log(2), 0, math.log(2)]),
        ([[0.8, 0.2], [0.4, 0.6]], "thesis", [0.04, 0.01, 0.05]),
        ([[1, 0], [1, 0]], "thesis", [0, 0.25, 0.25]),
    ],
)
def test_hand_worked(draws, measure, expected):
    assert parts(draws, measure) == pytest.approx(expected, abs=1e-12)


@given(st.integers(2, 20), st.integers(2, 12), st.floats(0, 80), st.integers(0, 99))
def test_totals_match_their_own_formulas(draws, classes, sharpness, seed):
    probs = (sharpness * torch.randn(draws, 5, classes, generator=torch.Generator().manual_seed(seed))).softmax(2)
    mean = probs.double().mean(0)
    assert decompose(probs).total.numpy() == pytest.approx((1 - mean.square().sum(1)).numpy(), abs=1e-6)
    assert decompose(probs, "entropy").total.numpy() == pytest.approx(entropy(mean, axis=1), abs=1e-6)
    assert all((part >= 0).all() for measure in ("variance", "entropy", "thesis") for part in decompose(probs, measure))


def test_variance_is_over_draws_and_not_over_images():
    different_images = torch.eye(3).expand(4, 3, 3)
    assert decompose(different_images).epistemic.tolist() == [0, 0, 0]


@pytest.mark.parametrize("measure", ["variance", "entropy"])
def test_confident_float32_predictions_keep_their_digits(measure):
    logits = torch.tensor([[[0.0, -20.0]], [[0.0, -22.0]]])
    assert logits.softmax(2)[0, 0, 0] == 1
    for got, exact in zip(
        decompose(logits.softmax(2), measure), decompose(logits.double().softmax(2), measure), strict=True
    ):
        assert got.dtype == torch.float64
        assert got > 0
        assert float(got / exact) == pytest.approx(1, rel=1e-4)


def test_one_draw_has_no_epistemic_estimate():
    aleatoric, epistemic, total = parts([[0.5, 0.5]], "variance")
    assert math.isnan(epistemic)
    assert aleatoric == total == 0.5
    assert all(map(math.isnan, parts([[0.5, 0.5]], "thesis")))


@pytest.mark.parametrize(
    "probs", [torch.ones(3, 2) / 2, torch.tensor([[[2.0, -1.0]]]), torch.full((2, 1, 2), torch.nan)]
)
def test_what_is_not_probabilities_is_refused(probs):
    with pytest.raises(DoubtscopeError):
        decompose(probs)
