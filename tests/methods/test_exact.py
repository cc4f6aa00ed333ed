"""Each method against something that shares no code with it."""

import math
from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F

from benchmarks.peers import plain_lenet
from core import load_dataset, load_model
from core.backbones.lenet.posterior import Members
from core.backbones.lenet.stacked import Architecture
from core.methods import closed_form, ensemble, laplace, last_layer, perturbation, point
from core.methods.method import recipe_for
from core.methods.sgmcmc import Chain
from core.methods.variational import kl
from core.model import Quality
from core.training.loop import adam
from core.training.recipe import Recipe
from core.training.task import LeNetTask

ARCHITECTURE = Architecture(1, 10)


def task_for(recipe, count=160, validate=None):
    data = load_dataset("mnist-sample")
    made = LeNetTask(
        recipe,
        data.images[:count],
        data.labels[:count],
        data.classes,
        ARCHITECTURE,
        torch.zeros(1),
        torch.ones(1),
        validate,
    )
    vars(made)["in_bfloat16"] = False
    return made


@pytest.fixture
def regression():
    """y = Xw + N(0, 1) under a N(0, 0.5²) prior: X, y, and the exact posterior's mean and precision."""
    generator = torch.Generator().manual_seed(0)
    x = torch.randn(20, 2, generator=generator) @ torch.tensor([[1, 0.6], [0, 0.8]])
    y = x @ torch.tensor([1.0, -0.5]) + torch.randn(20, generator=generator)
    precision = x.T @ x + torch.eye(2) / 0.25
    return x, y, torch.linalg.solve(precision, x.T @ y), precision


def test_sghmc_samples_a_linear_regressions_posterior(regression):
    x, y, mean, precision = regression
    chains = torch.zeros(4000, 2)
    sampler = Chain(chains, 0.01, temperature=1, steps=600, cycles=3, generator=torch.Generator().manual_seed(0))
    for _ in range(600):
        chains.grad = (chains @ x.T - y) @ x + chains / 0.25
        sampler.step()
    assert len(sampler.samples) == 3
    torch.testing.assert_close(sampler.samples[-1].mean(0), mean, atol=0.015, rtol=0)
    torch.testing.assert_close(sampler.samples[-1].T.cov(), precision.inverse(), atol=0, rtol=0.1)


def test_the_elbo_finds_the_best_factorised_gaussian(regression):
    """Which has the exact mean, and variances of one over the precision's diagonal."""
    x, y, exact, precision = regression
    mean, rho = torch.zeros(2, requires_grad=True), torch.full((2,), -3.0, requires_grad=True)
    update = adam([mean, rho], task_for(Recipe("variational", epochs=25, learning_rate=0.1)))
    for _ in range(25 * 16):
        std = F.softplus(rho)
        loss = ((x @ mean - y).square() + x.square() @ std.square()).sum() / 2 + kl(mean, std, 0.5)
        mean.grad, rho.grad = torch.autograd.grad(loss, [mean, rho])
        update()
    torch.testing.assert_close(mean, exact, atol=1e-3, rtol=0)
    torch.testing.assert_close(F.softplus(rho), precision.diag().rsqrt(), atol=1e-3, rtol=0)


def test_a_last_layer_without_evidence_is_its_prior():
    """Every feature but the bias's is 0, so the exact posterior of the weights is the prior."""
    recipe = Recipe("last-layer", 40, beta=1, prior_std=0.3, initial_rho=-3.0, second_share=1, second_rate=0.05)
    network = torch.zeros(sum(ARCHITECTURE.sizes))
    network[-850:] = 1
    start = replace(load_model("mnist-point", "cpu"), posterior=Members(ARCHITECTURE, network[None]))
    *_, (head, _) = last_layer.fit_head(task_for(recipe), start.backbone())
    fitted = start.backbone().with_head(head, start.card).posterior
    torch.testing.assert_close(head.std[:, :-1], torch.full((10, 84), 0.3), atol=0.005, rtol=0)
    assert fitted.mean[-850:-10].abs().max() < 0.005
    assert fitted.mean[:-850].equal(network[:-850])


@pytest.mark.filterwarnings("ignore")
def test_laplace_matches_laplace_torch(digits):
    from laplace import Laplace

    model, labels = load_model("mnist-point", "cpu"), load_dataset("mnist-sample").labels[:300]
    features = model.backbone().features(digits[:300])
    ours, precision = laplace.around(model.backbone().last_layer, features)
    # It factorises a bias apart from its weights, so it gets the bias as a weight on the constant feature.
    head = torch.nn.Sequential(torch.nn.Linear(85, 10, bias=False)).double()
    head[0].weight.data = model.backbone().last_layer.double()
    theirs = Laplace(head, "classification", "all", "kron", prior_precision=precision)
    theirs.fit(torch.utils.data.DataLoader(torch.utils.data.TensorDataset(features.double(), labels), 300))
    basis = torch.kron(ours.outputs, ours.inputs).double()
    expected = theirs.posterior_precision.to_matrix()
    assert (basis / ours.std.flatten().square() @ basis.T - expected).norm() / expected.norm() < 1e-4
    evidence = [theirs.log_marginal_likelihood(torch.tensor(precision * factor).double()) for factor in (0.9, 1, 1.1)]
    assert max(evidence) == evidence[1]


def test_dropout_has_the_law_of_torchs_dropout(digits):
    from scipy.stats import ks_2samp

    model = load_model("mnist-dropout", "cpu")
    plain, layers = plain_lenet(ARCHITECTURE.unflatten(model.posterior.mean[None])), []
    for layer in plain:
        layers += [torch.nn.Dropout(float(model.posterior.rate))] * isinstance(layer, torch.nn.Linear) + [layer]
    with torch.random.fork_rng():
        torch.manual_seed(0)
        expected = torch.nn.Sequential(*layers).train()(model.standardise(digits[3].expand(800, -1, -1, -1)))
    ours = model.predict(digits[3], 800)[:, 0].log()
    assert ks_2samp(ours[:, 5], expected.log_softmax(1)[:, 5]).pvalue > 1e-3


def test_an_ensembles_member_is_the_network_trained_alone(monkeypatch):
    task = task_for(recipe_for("mnist", "ensemble", epochs=1, members=3), count=30)
    starts = task.initial_weights(3)
    [(together, _)] = ensemble.fit(task)
    monkeypatch.setattr(LeNetTask, "initial_weights", lambda *_: starts[2:].clone())
    [(alone, _)] = point.fit(task_for(task.recipe, count=30))
    torch.testing.assert_close(together.networks[2], alone.networks[0], atol=1e-3, rtol=0)
    assert (together.networks[2] - starts[2]).abs().max() > 0.005


def test_perturbation_stops_where_the_nll_has_grown_by_a_twentieth():
    task = task_for(recipe_for("mnist", "perturbation"), validate=lambda each: Quality(1, 1 + float(each.std[0]), 0))
    *_, (_, figures) = perturbation.fit(task, load_model("mnist-point", "cpu").posterior)
    assert figures["sigma"] == pytest.approx(max(sigma for sigma in perturbation.SIGMAS if sigma <= 1.05 * 1.001 - 1))


def test_the_maximum_of_two_gaussians():
    def maximum(*values):
        first, second = torch.tensor(values).view(2, 2, 1)
        return [float(each) for each in closed_form.maximum(tuple(first), tuple(second))]

    assert maximum(0.0, 1, 0, 1) == pytest.approx([math.pi**-0.5, 1 - 1 / math.pi])
    assert maximum(0.0, 1, 0, 0) == pytest.approx([(2 * math.pi) ** -0.5, 0.5 - 0.5 / math.pi])  # ReLU
    assert maximum(300.0, 0, -2, 0) == pytest.approx([300, 0], abs=1e-4)
    draws = torch.randn(2, 400_000, generator=torch.Generator().manual_seed(0))
    largest = torch.maximum(1 + 2 * draws[0], 0.5 * draws[1] + 1.5)
    assert maximum(1.0, 4, 1.5, 0.25) == pytest.approx([float(largest.mean()), float(largest.var())], rel=0.01)


def test_the_closed_form_is_exact_where_nothing_is_correlated(model, digits):
    """With only the last two layers uncertain, the last one's inputs are independent."""
    std = model.posterior.std.clone()
    std[: sum(ARCHITECTURE.sizes[:6])] = 0
    gaussian, image = replace(model.posterior, std=std), model.standardise(digits[3:4])
    noise = torch.randn(1, 3000, gaussian.noise_size, generator=torch.Generator().manual_seed(0))
    logits = gaussian.independent_logits(image, noise)[:, 0]
    mean, variance = closed_form.ClosedForm(ARCHITECTURE, gaussian.mean, std.square()).moments(image)
    torch.testing.assert_close(mean[0, 0], logits.mean(0), atol=0.15, rtol=0)
    torch.testing.assert_close(variance[0, 0], logits.var(0), atol=0, rtol=0.1)
