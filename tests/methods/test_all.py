"""What every posterior owes the rest of the product."""

from dataclasses import replace

import pytest
import torch
from scipy.stats import ks_2samp

from benchmarks.peers import plain_lenet
from core import DoubtscopeError, decompose, explain, load_model, shift
from core.methods import METHODS
from core.methods.fitting import train
from core.methods.method import recipe_for
from core.methods.model_files import save_model
from tests.conftest import SHIPPED_METHODS

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")),
]
WITH_WEIGHTS = [method for method in SHIPPED_METHODS if method != "closed-form"]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("method", [name for name, method in METHODS.items() if method.fit or method.builds_on])
def test_it_trains_on_the_sample_and_comes_back_whole(method, device, tmp_path, digits):
    before, epochs = torch.get_rng_state(), []
    recipe = recipe_for("mnist-sample", method, epochs=5)
    model = train("mnist-sample", recipe, device, lambda _, figures: epochs.append(figures["epoch"]))
    assert torch.get_rng_state().equal(before)
    assert epochs == list(range(1, recipe.total_epochs + 1))
    assert model.card.figures["test"].accuracy > 0.75
    again = load_model(save_model(model, tmp_path / "model"), device)
    assert again.fingerprint == model.fingerprint
    assert again.predict(digits[:9], sampling="random").equal(model.predict(digits[:9], sampling="random"))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("method", WITH_WEIGHTS)
def test_fixed_draws_are_plain_networks_and_have_heatmaps(method, device, photos):
    model = load_model("mnist-open-set" if method == "open-set" else f"cifar10-{method}", device)
    probs, weights = model.predict(photos, 4, seed=2), model.weights(4, seed=2)
    assert len(probs) == (1 if method == "point" else 4)
    images = model.standardise(photos).cpu()
    plain = [plain_lenet(weights, draw).cpu()(images).softmax(1) for draw in range(len(probs))]
    torch.testing.assert_close(probs.cpu(), torch.stack(plain), atol=1e-5, rtol=0)
    maps = explain(model, photos[1], 4, seed=2)
    assert maps.evidence.isfinite().all()
    assert maps.epistemic.isnan().all() if method == "point" else maps.epistemic.max() > 0


@pytest.mark.parametrize("method", ["dropout", "laplace", "last-layer", "perturbation", "closed-form"])
def test_random_draws_have_the_law_of_fixed_ones(method, digits):
    model, image = load_model(f"mnist-{method}", "cpu"), shift(digits[3], "gaussian", 0.5)
    fixed = model.predict(image, 600)[:, 0].log()
    own = model.predict(image.expand(300, -1, -1, -1), 2, "random").flatten(0, 1).log()
    for values in (lambda logs: logs[:, 3], lambda logs: logs[:, 5] - logs[:, 8]):
        assert ks_2samp(values(fixed), values(own)).pvalue > 1e-3


@pytest.mark.parametrize("method", SHIPPED_METHODS)
def test_no_number_depends_on_the_chunks(method, digits):
    model = load_model(f"mnist-{method}", "cpu")
    for sampling in ("fixed", "random"):
        whole = model.predict(digits[:20], 3, sampling)
        torch.testing.assert_close(replace(model, memory_budget=1).predict(digits[:20], 3, sampling), whole)
        torch.testing.assert_close(model.predict(digits[13], 3, sampling, start=13), whole[:, 13:14])


def test_stored_members_are_drawn_without_replacement(digits):
    model, image = load_model("mnist-ensemble", "cpu"), shift(digits[3], "gaussian", 0.6)
    everyone = model.predict(image, 15)
    assert len(everyone) == model.members == 10
    assert model.predict(image, 15, "random").equal(everyone)
    some = model.predict(image.expand(60, -1, -1, -1), 4, "random")
    chosen = (some[:, :, None] - everyone[:, 0]).abs().sum(3).argmin(2).T.tolist()
    assert all(len(set(members)) == 4 for members in chosen)
    assert {member for members in chosen for member in members} == set(range(10))


def test_one_network_has_no_epistemic_part(digits):
    assert decompose(load_model("mnist-point").predict(digits[:2])).epistemic.isnan().all()


def test_the_closed_form_has_no_heatmaps(digits):
    with pytest.raises(DoubtscopeError, match="draws no weights"):
        explain(load_model("mnist-closed-form"), digits[0])
