import pytest
import torch
from torch.distributions import Normal, kl_divergence

from core.methods.variational import kl


def gaussian(size, mean=0.0, std=0.1):
    return torch.full((size,), mean), torch.full((size,), std)


def test_kl_runs_from_posterior_to_prior():
    assert float(kl(*gaussian(1), prior_std=1)) == pytest.approx(1.808, abs=1e-3)  # Reversed, it is 47.197.


def test_kl_is_summed_over_weights():
    assert float(kl(*gaussian(200, 0.3), 1) / kl(*gaussian(100, 0.3), 1)) == pytest.approx(2)


def test_kl_matches_torch(model):
    expected = kl_divergence(Normal(model.posterior.mean, model.posterior.std), Normal(0, 0.1)).sum()
    torch.testing.assert_close(kl(model.posterior.mean, model.posterior.std, 0.1), expected)
