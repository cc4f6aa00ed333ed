import pytest
import torch
from torch.distributions import Normal, kl_divergence

from core.lenet import Architecture
from core.posteriors.variational import Gaussian


def gaussian(size, mean=0.0, std=0.1):
    return Gaussian(Architecture(1, 10), torch.full((size,), mean), torch.full((size,), std))


def test_kl_runs_from_posterior_to_prior():
    assert float(gaussian(1).kl(prior_std=1)) == pytest.approx(1.808, abs=1e-3)  # Reversed, it is 47.197.


def test_kl_is_summed_over_weights():
    assert float(gaussian(200, 0.3).kl(1) / gaussian(100, 0.3).kl(1)) == pytest.approx(2)


def test_kl_matches_torch(model):
    expected = kl_divergence(Normal(model.posterior.mean, model.posterior.std), Normal(0, 0.1)).sum()
    torch.testing.assert_close(model.posterior.kl(0.1), expected)
