"""The heads on frozen features, against scikit-learn and laplace-torch."""

import math
from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from core import load_dataset, load_model
from core.backbones import backbone
from core.backbones.backbone import Features
from core.backbones.origins import lenet_trunk
from core.backbones.trunk import Trunks
from core.methods import METHODS, laplace
from core.methods.ensemble import bootstrap_weights
from core.methods.linear import STRENGTHS, best_linear, cautious_nll, fit_linear, lowest_among
from core.methods.method import recipe_for
from core.methods.temperature import best_temperature
from core.training.features import FeatureTask
from core.training.recipe import FEATURES
from core.training.task import unreported


def blobs(count, seed=0):
    """Three overlapping classes, far from the origin and on an odd scale."""
    generator, labels = torch.Generator().manual_seed(seed), torch.arange(count) % 3
    points = torch.randn(count, 6, generator=generator) + 1.5 * F.one_hot(labels, 6)
    return F.pad(7 * points + 20, (0, 1), value=1), labels


def theirs(features, labels, strength, weights=None):
    """scikit-learn's probabilities for the same features, which it gets centred and scaled."""
    centred = features[:, :-1].double() - features[:, :-1].mean(0)
    scaled = centred / centred.square().sum(1).mean().sqrt()
    fitted = LogisticRegression(C=1 / strength, tol=1e-9, max_iter=5000).fit(scaled, labels, weights)
    return torch.tensor(fitted.predict_proba(scaled)).float()


@pytest.fixture(scope="module")
def task():
    digits, trunk = load_dataset("mnist-sample"), lenet_trunk("objects", load_model("cifar10-point", "cpu"))
    parts = digits.take(list(range(200))), digits.take(list(range(200, 400)))
    return FeatureTask(recipe_for(FEATURES, "point"), 10, *parts, Trunks(trunk), unreported)


def fitted(task, method):
    *_, last = METHODS[method].fit_features(replace(task, recipe=recipe_for(FEATURES, method)))
    return last


@pytest.mark.parametrize("strength", [3, 0.01])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_linear_head_is_scikit_learns(strength, weighted):
    features, labels = blobs(150)
    weights = bootstrap_weights(1, 150, 0)[0] if weighted else None
    probs = (features @ fit_linear(features, labels, 3, strength, weights).T).softmax(1)
    torch.testing.assert_close(probs, theirs(features, labels, strength, weights), atol=2e-3, rtol=0)


def test_a_strong_penalty_keeps_the_weights_of_the_centre():
    (features, labels), centre = blobs(60), torch.linspace(-0.01, 0.01, 21).view(3, 7)
    layer = fit_linear(features, labels, 3, 1e6, centre=centre)
    torch.testing.assert_close(layer[:, :-1], centre[:, :-1], atol=1e-5, rtol=0)


def test_a_class_without_images_gets_a_small_finite_share():
    features, labels = blobs(60)
    probs = (features @ fit_linear(features, labels, 4, 0.1).T).softmax(1)
    assert 0 < probs[:, 3].min() < probs[:, 3].max() < 0.01


def test_the_strength_is_the_best_on_the_held_out_images():
    (features, labels), held = blobs(45), blobs(300, seed=1)
    costs = {each: cautious_nll(held[0] @ fit_linear(features, labels, 3, each).T, held[1]) for each in STRENGTHS}
    assert STRENGTHS[0] > best_linear(features, labels, 3, held).strength == min(costs, key=costs.get) > STRENGTHS[-1]


def test_the_temperature_is_scikit_learns():
    (features, labels), (held, truth) = blobs(21), blobs(3000, seed=1)
    overconfident = LogisticRegression(C=0.1, max_iter=5000).fit(features.double(), labels)
    calibrated = CalibratedClassifierCV(FrozenEstimator(overconfident), method="temperature").fit(held.double(), truth)
    logits = torch.tensor(overconfident.decision_function(held.double()))
    temperature = best_temperature(logits, truth)
    assert temperature > 1.2
    expected = torch.tensor(calibrated.predict_proba(held.double()))
    torch.testing.assert_close((logits / temperature).softmax(1), expected, atol=3e-3, rtol=0)


def test_validation_without_a_mistake_does_not_make_a_head_certain():
    """With 9 of 9 right, a tenth of the label goes to both classes, so the best confidence is 0.95."""
    temperature = best_temperature(torch.tensor([[2.0, 0.0]]).expand(9, -1), torch.zeros(9).long())
    assert temperature == pytest.approx(2 / math.log(19), rel=3e-3)


def test_each_member_of_an_ensemble_is_scikit_learns_under_its_weights(task):
    heads, found = fitted(task, "ensemble")
    features, weights = task.training_features, bootstrap_weights(10, 200, 0)
    probs = heads.drawn_logits(features, 10, 0, None).softmax(2)
    for member in (0, 9):
        expected = theirs(features.values, task.training.labels, found["strength"], weights[member])
        torch.testing.assert_close(probs[member], expected, atol=0.02, rtol=0)
    assert (probs[0] - probs[9]).abs().max() > 0.2


@pytest.mark.parametrize("method", ["temperature", "laplace", "last-layer", "ensemble"])
def test_a_head_is_about_as_good_as_the_plain_one(task, method):
    def nll(method):
        head = fitted(task, method)[0]
        logits = head.drawn_logits(task.validation_features, head.members or 100, 0, None)
        return F.nll_loss(logits.softmax(2).mean(0).log(), task.validation.labels)

    assert nll(method) < 1.25 * nll("point")


@pytest.mark.filterwarnings("ignore")
def test_laplace_on_a_fitted_head_is_laplace_torchs(task):
    from laplace import Laplace

    (ours, found), features = fitted(task, "laplace"), task.training_features.values
    assert found["prior_precision"] > laplace.around(ours.matrix, features)[1]
    layer = torch.nn.Sequential(torch.nn.Linear(85, 10, bias=False)).double()
    layer[0].weight.data = ours.matrix.double()
    peer = Laplace(layer, "classification", "all", "kron", prior_precision=found["prior_precision"])
    peer.fit(torch.utils.data.DataLoader(torch.utils.data.TensorDataset(features.double(), task.training.labels), 200))
    basis, expected = torch.kron(ours.outputs, ours.inputs).double(), peer.posterior_precision.to_matrix()
    assert (basis / ours.std.flatten().square() @ basis.T - expected).norm() / expected.norm() < 1e-4


@pytest.mark.parametrize("lowest", [0, 1, 500, 999, 1000])
def test_the_search_for_a_precision_tries_few_values(lowest):
    tried = []
    assert lowest_among(range(1001), lambda value: tried.append(value) or abs(value - lowest)) == lowest
    assert len(tried) <= 20


def test_fixed_draws_are_made_once_and_many_large_ones_in_groups(task, monkeypatch):
    head, features, counts = fitted(task, "laplace")[0], Features(task.validation_features.values[:3]), []
    draw = type(head).draw
    monkeypatch.setattr(type(head), "draw", lambda *given: counts.append(given[1]) or draw(*given))
    assert head.drawn_logits(features, 7, 0, None).equal(head.drawn_logits(features, 7, 0, None))
    monkeypatch.setattr(backbone, "KEPT_BYTES", 3 * head.matrix.nbytes)
    assert len(head.drawn_logits(features, 7, 0, None)[:, 0, 0].unique()) == 7
    assert counts == [7, 3, 3, 1]
