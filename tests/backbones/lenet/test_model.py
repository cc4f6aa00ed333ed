from dataclasses import replace

import pytest
import torch
from scipy.stats import ks_2samp

from benchmarks.peers import bayesian_torch_lenet, bayesian_torch_predict, plain_lenet
from core import DoubtscopeError, decompose, explain, shift


def test_stacked_draws_match_a_plain_loop(model, colour_model, digits, photos):
    for each, images in ((model, digits[:70]), (colour_model, photos), (model, digits[:1])):
        networks = [plain_lenet(each.weights(4, seed=3), draw) for draw in range(4)]
        expected = torch.stack([network(each.standardise(images)).softmax(1) for network in networks])
        torch.testing.assert_close(each.predict(images, draws=4, seed=3), expected, atol=1e-5, rtol=1e-3)


def test_draws_differ_and_follow_the_posterior(model):
    flat = torch.cat([value.flatten(1) for layer in model.weights(15) for value in layer], dim=1)
    noise = (flat - model.posterior.mean) / model.posterior.std
    assert (float(noise.mean()), float(noise.std())) == pytest.approx((0, 1), abs=0.01)
    assert (noise.corrcoef() - torch.eye(15)).abs().max() < 0.03


def test_fixed_draws_serve_every_image_and_random_ones_do_not(model, digits):
    copies = shift(digits[0], "gaussian", 0.7).expand(20, -1, -1, -1)
    fixed, random = (model.predict(copies, sampling=sampling) for sampling in ("fixed", "random"))
    assert (fixed - fixed[:, :1]).abs().max() < 1e-5
    assert len(decompose(random).total.unique()) == 20


def test_random_sampling_is_distributed_as_whole_weight_draws(colour_model, photos):
    """Against bayesian-torch, which draws every weight. Local draws in a convolution fail this."""
    ours = colour_model.predict(photos[1].expand(100, -1, -1, -1), sampling="random").flatten(0, 1)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = bayesian_torch_lenet(colour_model)
        theirs = bayesian_torch_predict(network, colour_model.standardise(photos[1:2]), 1500, 1)[:, 0]
    assert min(ks_2samp(ours[:, k], theirs[:, k]).pvalue for k in range(10)) > 0.001


@pytest.mark.parametrize("sampling", ["fixed", "random"])
def test_numbers_do_not_depend_on_how_work_is_cut(colour_model, digits, sampling):
    whole = colour_model.predict(digits[:50], sampling=sampling, seed=7)
    assert whole.equal(colour_model.predict(digits[:50], sampling=sampling, seed=7))
    assert not whole.allclose(colour_model.predict(digits[:50], sampling=sampling, seed=8), atol=1e-3)
    for budget in (1, 2**30):
        cut = replace(colour_model, memory_budget=budget).predict(digits[:50], sampling=sampling, seed=7)
        torch.testing.assert_close(cut, whole)
    torch.testing.assert_close(colour_model.predict(digits[21], sampling=sampling, seed=7, start=21), whole[:, 21:22])


def test_the_global_generator_is_left_alone(model, digits):
    before = torch.get_rng_state()
    noisy = shift(shift(digits[:3], "poisson", 0.2), "box", 9)
    model.predict(noisy, seed=123), model.predict(noisy, sampling="random"), explain(model, noisy[0], seed=124)
    assert torch.get_rng_state().equal(before)


def test_channels_are_matched(model, colour_model, digits, photos):
    luminance = 0.299 * photos[:, :1] + 0.587 * photos[:, 1:2] + 0.114 * photos[:, 2:]
    torch.testing.assert_close(model.predict(photos), model.predict(luminance), atol=1e-4, rtol=0)
    assert colour_model.predict(digits[:5]).equal(colour_model.predict(digits[:5].repeat(1, 3, 1, 1)))


def test_no_images_give_no_rows(model, digits):
    assert decompose(model.predict(digits[:0])).total.shape == (0,)


@pytest.mark.parametrize(
    "arguments",
    [
        {"images": torch.zeros(2, 1, 28, 28)},
        {"images": torch.zeros(2, 1, 32, 32, dtype=torch.uint8)},
        {"images": torch.full((1, 32, 32), 255.0)},
        {"images": torch.full((1, 32, 32), torch.nan)},
        {"draws": 0},
        {"draws": 10**6},
        {"draws": 2.5},
        {"sampling": "both"},
        {"seed": -1},
    ],
)
def test_nonsense_is_refused(model, digits, arguments):
    with pytest.raises(DoubtscopeError):
        model.predict(**{"images": digits[:2]} | arguments)


def test_many_draws_in_groups_equal_them_all_at_once(model, digits):
    grouped, whole = (replace(model, memory_budget=budget).predict(digits[:7], 41) for budget in (2**21, 2**30))
    torch.testing.assert_close(grouped, whole)
