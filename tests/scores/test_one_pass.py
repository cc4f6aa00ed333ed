import math

import pytest
import torch
from sklearn.covariance import oas
from torch import nn

from benchmarks.peers import plain_lenet
from core import DoubtscopeError, epistemic_score, load_dataset, load_model, wrap
from core.measures.metrics import auroc
from core.scores import DISTANCES
from core.scores.distances import Reference
from core.scores.score import supported_scores


@pytest.fixture(scope="module")
def point():
    return load_model("mnist-point", "cpu")


def clusters(count, size, classes, seed=0):
    """Features with an uneven spread around each class's mean, and their classes."""
    shared, own = (torch.Generator().manual_seed(each) for each in (99, seed))
    means, labels = torch.randn(classes, size, generator=shared), torch.arange(count) % classes
    return means[labels] + torch.randn(count, size, generator=own) * torch.linspace(0.1, 2, size), labels


def test_energy_equals_pytorch_oods(point, digits):
    from pytorch_ood.detector import EnergyBased

    theirs = EnergyBased(plain_lenet(point.weights())).predict(point.standardise(digits[:30]))
    torch.testing.assert_close(epistemic_score(point, digits[:30], "energy").float(), theirs, atol=1e-4, rtol=0)


def test_the_distances_equal_pytorch_oods_without_shrinkage():
    from pytorch_ood.detector import KNN, RMD, Mahalanobis

    (features, labels), (new, _) = clusters(1500, 12, 4), clusters(50, 12, 6, seed=1)
    ours = Reference.fit(features, labels, shrinkage=1e-9).distances(new)
    # Their covariances are sums, not means, and they halve the plain distance. Neither changes a ranking.
    peers = [(Mahalanobis(None), 2 * 1500), (RMD(None), 1500), (KNN(None, k=2), 1)]
    for name, (detector, factor) in zip(DISTANCES, peers, strict=True):
        theirs = factor * detector.fit_features(features, labels).predict_features(new).double()
        torch.testing.assert_close(ours[name], theirs, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize(("count", "size"), [(30, 100), (200, 20)])
def test_the_shrinkage_is_scikit_learns(count, size):
    (features, labels), new = clusters(count, size, 3), clusters(9, size, 3, seed=1)[0].double()
    means = torch.stack([features[labels == each].double().mean(0) for each in range(3)])
    within = torch.from_numpy(oas((features - means[labels]).numpy(), assume_centered=True)[0])
    centre = features.double().mean(0)
    overall = within + means[labels].T.cov(correction=0)

    def squared(gaps, covariance):
        return (gaps @ covariance.inverse() * gaps).sum(-1)

    nearest, ours = squared(new[:, None] - means, within).amin(1), Reference.fit(features, labels).distances(new)
    torch.testing.assert_close(ours["mahalanobis"], nearest)
    torch.testing.assert_close(ours["relative-mahalanobis"], nearest - squared(new - centre, overall))


def test_few_images_with_many_features_and_ten_of_1000_classes():
    (features, labels), (new, kinds) = clusters(96, 2048, 10), clusters(100, 2048, 20, seed=1)
    for values in Reference.fit(features, 100 * labels + 7).distances(new).values():
        assert auroc(values[kinds < 10], values[kinds >= 10]) > 0.99


@pytest.mark.parametrize("labels", [torch.arange(12), torch.zeros(12).long(), torch.arange(12).clamp_min(1)])
@pytest.mark.parametrize("features", [clusters(12, 30, 2)[0], torch.zeros(12, 30), clusters(12, 1, 2)[0]])
def test_a_degenerate_reference_gives_finite_distances(features, labels):
    assert all(each.isfinite().all() for each in Reference.fit(features, labels).distances(features + 1).values())


@pytest.mark.parametrize("name", DISTANCES)
def test_a_distance_takes_its_reference_from_any_source(point, name, project, digits, photos):
    labels, images = load_dataset("mnist-sample").labels, torch.cat([digits[200:240], photos.mean(1, keepdim=True)])
    for reference in ((digits[:150], labels[:150]), digits[:150], project / "val"):
        values = epistemic_score(point, images, name, reference=reference)
        assert auroc(values[:40], values[40:]) > 0.75
    with pytest.raises(DoubtscopeError, match="reference="):
        epistemic_score(point, images, name)
    with pytest.raises(DoubtscopeError, match="takes no reference"):
        epistemic_score(point, images, "energy", reference=digits)


def test_energy_by_hand_and_without_a_last_linear_layer():
    convolution, images = nn.Conv2d(1, 2, 4), torch.zeros(1, 1, 4, 4)
    convolution.bias.data = torch.tensor([1.0, 3.0]).log()
    headless = wrap(nn.Sequential(convolution, nn.Flatten()), (1, 4, 4), device="cpu")
    assert float(epistemic_score(headless, images, "energy")) == pytest.approx(-math.log(4))
    with pytest.raises(DoubtscopeError, match="no last linear layer"):
        epistemic_score(headless, images, "mahalanobis", reference=torch.rand(9, 1, 4, 4))
    normalised = wrap(nn.Sequential(convolution, nn.Flatten(), nn.LogSoftmax(1)), (1, 4, 4), device="cpu")
    assert "energy" not in supported_scores(normalised)

    linear = nn.Linear(16, 2)
    linear.bias = convolution.bias
    recovered = wrap(nn.Sequential(nn.Flatten(), linear, nn.LogSoftmax(1)), (1, 4, 4), device="cpu")
    assert float(epistemic_score(recovered, images, "energy")) == pytest.approx(-math.log(4))
