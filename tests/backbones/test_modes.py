"""What a model caches must not depend on the modes of the call that happens to come first."""

import warnings
from contextlib import contextmanager

import pytest
import torch
from torch import nn

from core import epistemic_score, explain, load_model, wrap
from core.methods.fitting import train
from core.methods.method import recipe_for


def small_network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(1, 4, 5, 2), nn.ReLU(), nn.Flatten(), nn.Linear(784, 10))


class Attending(nn.Module):
    def __init__(self):
        super().__init__()
        self.rows, self.last = nn.TransformerEncoderLayer(32, 2, 16, batch_first=True), nn.Linear(32, 10)

    def forward(self, images):
        return self.last(self.rows(images[:, 0]).mean(1))


@pytest.mark.parametrize("make", [lambda: load_model("mnist-variational"), lambda: wrap(small_network(), 32)])
def test_predicting_in_inference_mode_leaves_the_gradient_maps_as_they_are(make, digits):
    used = make()
    with torch.inference_mode():
        used.predict(digits[:2].clone(), 3)
    got, expected = (explain(model, digits[0], 3, method="gradient").total for model in (used, make()))
    torch.testing.assert_close(got, expected)


def test_a_network_is_probed_in_full_precision(monkeypatch):
    """On CUDA, TF32 rounds each batch size otherwise, which the probes would take for chance."""
    inside, passes = [], []

    @contextmanager
    def noted(device):
        inside.append(device)
        yield
        inside.pop()

    monkeypatch.setattr("core.backbones.module.network.full_precision", noted)
    model = wrap(small_network(), 32, preprocess=lambda images: passes.append(bool(inside)) or images)
    assert model.card.recognised
    assert set(passes) == {True}


def test_a_pass_without_dropout_is_not_vectorised(digits):
    """Attention takes other kernels in evaluation mode, which `vmap` only loops over, with a warning."""
    model = wrap(module := Attending(), (1, 32, 32), device="cpu")
    assert model.behaviour.vectorises
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.testing.assert_close(model.backbone().logits(digits[:3]), module.eval()(digits[:3]))
        assert epistemic_score(model, digits[:2], "input-perturbation").isfinite().all()
    assert not [each for each in caught if "performance drop" in str(each.message)]


def test_a_head_on_a_module_is_a_start_for_another():
    data = torch.rand(40, 1, 32, 32), torch.arange(40) % 10
    start = train(data, recipe_for("own", "point"), start=wrap(small_network(), 32))
    built = train(data, recipe_for("own", "laplace"), start=start)
    torch.testing.assert_close(built.backbone().logits(data[0]), start.backbone().logits(data[0]))
