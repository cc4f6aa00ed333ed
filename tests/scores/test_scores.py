from dataclasses import replace
from itertools import pairwise

import pytest
import torch

from benchmarks.peers import autograd_norms, plain_lenet
from core import DoubtscopeError, epistemic_score, load_model, shift
from core.backbones.lenet.jacobian import gradient_norms
from core.measures.metrics import auroc
from core.scores import SCORES
from core.scores.gradients import combine
from core.scores.perturbation import mean_kl
from scripts import propositions


@pytest.fixture(scope="module")
def point():
    return load_model("mnist-point", "cpu")


@pytest.mark.parametrize("name", ["mnist-point", "cifar10-point"])
@pytest.mark.parametrize("size", [1, 4])
def test_gradient_norms_equal_an_autograd_loop(name, size, photos):
    model = load_model(name, "cpu")
    copies = model.standardise(photos[: 3 * size]).unflatten(0, (3, size))
    expected = torch.stack([autograd_norms(plain_lenet(model.weights()).double(), each.double()) for each in copies])
    torch.testing.assert_close(gradient_norms(copies, model.weights())[1], expected, rtol=1e-3, atol=0)


def test_the_formulas_by_hand():
    probs, norms = torch.tensor([[0.64, 0.36]]).double(), torch.tensor([[[3, 4], [0, 1]]]).double()
    assert float(combine(probs, norms, [])) == pytest.approx(0.64 * 5 + 0.36 * 1)
    assert float(combine(probs, norms, ["classes"])) == pytest.approx(0.8 * 5 + 0.6 * 1)
    doubling = float(torch.tensor(2.0).log())
    assert float(combine(probs, norms, ["classes", "layers"], doubling)) == pytest.approx(0.8 * 22 + 0.6 * 4)
    moved, clean = torch.tensor([[[0.5, 0.5], [0.25, 0.75]]]).log(), torch.tensor([[0.25, 0.75]]).log()
    assert float(mean_kl(moved, clean)) == pytest.approx(0.14384 / 2, rel=1e-4)


def test_regrad_without_its_parts_is_exgrad_and_each_part_matters(point, digits):
    variants = [epistemic_score(point, digits[:3], parts=parts) for parts in ([], ["classes"], ["layers"], ["copies"])]
    assert variants[0].equal(epistemic_score(point, digits[:3], "exgrad"))
    assert all((each != variants[0]).all() for each in variants[1:])
    with pytest.raises(DoubtscopeError, match="part of REGrad"):
        epistemic_score(point, digits[:3], parts=["wings"])


@pytest.mark.parametrize("method", SCORES)
def test_a_score_is_finite_repeatable_and_higher_on_photos(point, method, digits, photos):
    images = torch.cat([digits[:18], torch.zeros(1, 1, 32, 32), shift(digits[:1], "box", 32, colour="white")])
    whole = epistemic_score(point, images, method)
    assert whole.isfinite().all()
    torch.testing.assert_close(
        epistemic_score(replace(point, memory_budget=1), images, method), whole, rtol=0.01, atol=0
    )
    torch.testing.assert_close(epistemic_score(point, images[11], method, start=11), whole[11:12], rtol=0.01, atol=0)
    assert auroc(whole[:18], epistemic_score(point, photos, method)) > 0.85
    assert epistemic_score(point, images[:0], method).shape == (0,)


def test_3_1_and_3_2_the_posterior_nears_a_gaussian():
    distances = [propositions.distance_from_gaussian(count) for count in (10, 100, 1000, 10_000)]
    assert all(later < earlier / 1.5 for earlier, later in pairwise(distances))
    assert distances[-1] < 0.01


def test_3_3_a_change_of_input_is_a_change_of_weights():
    moved, difference = propositions.input_against_weights()
    assert moved > 1 > 1e-10 > difference


def test_3_4_gradients_are_small_near_the_data(point, digits):
    on, near, far, foreign = propositions.gradient_sizes(point, digits[:50]).values()
    assert 100 * max(on, near) < min(far, foreign)


def test_3_5_the_gradient_norm_bounds_a_small_perturbation(point, digits):
    assert 0 < propositions.share_of_bound(point, digits[:30], 1e-3).max() < 1
