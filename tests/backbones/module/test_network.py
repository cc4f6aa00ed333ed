from copy import deepcopy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from benchmarks.peers import bayesian_torch_lenet, plain_lenet
from core import DoubtscopeError, explain, wrap
from core.backbones.weight_noise import PERTURBATION, perturbed
from core.study.checking import plain_probabilities

IMAGES = torch.rand(11, 3, 12, 20, generator=torch.Generator().manual_seed(0))


def small(*middle, seed=0):
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        layers = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(inplace=True), *middle, nn.Flatten(), nn.Linear(720, 5)
        return nn.Sequential(*layers)


class Calls(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, values):
        return self.function(values)


def pruned(module):
    from torch.nn.utils import prune

    prune.l1_unstructured(module[0], "weight", 0.3)
    return module


KINDS = {
    "dropout": (lambda: small(nn.Dropout(0.4)), "dropout"),
    "channel dropout": (lambda: small(nn.Dropout2d(0.4, inplace=True)), "dropout"),
    "functional dropout": (lambda: small(Calls(lambda x: F.dropout(x, 0.4, training=False))), "dropout"),
    "dropout that is always on": (lambda: small(Calls(lambda x: F.dropout(x, 0.4))), "dropout"),
    "dropout across the batch": (
        lambda: small(Calls(lambda x: F.dropout(x.transpose(0, 1), 0.4).transpose(0, 1))),
        "dropout",
    ),
    "dropout out of reach": (lambda: small(nn.AlphaDropout(0.4)), "dropout"),
    "pruned, in double precision": (lambda: pruned(small().double()), "perturbation"),
    "noise for each image": (lambda: small(Calls(lambda x: x + torch.randn_like(x))), "sampling"),
    "noise for the batch": (lambda: small(Calls(lambda x: x + torch.randn(x.shape[1:]))), "sampling"),
    "list": (lambda: [small(seed=seed) for seed in range(6)], "ensemble"),
    "plain": (lambda: small(nn.Dropout(0)), "perturbation"),
}


@pytest.mark.parametrize(("build", "method"), KINDS.values(), ids=KINDS)
def test_each_kind_is_recognised_and_its_draws_behave(build, method):
    module, before = build(), torch.get_rng_state()
    first = module[0] if isinstance(module, list) else module
    state = deepcopy(first.state_dict())
    model = wrap(module, (12, 20), device="cpu")
    assert model.behaviour.draws.method == method

    fixed = model.predict(IMAGES, 4, seed=1)
    assert fixed.shape == (4, 11, 5)
    assert not fixed[0].allclose(fixed[1], atol=1e-5)
    assert not fixed.allclose(model.predict(IMAGES, 4, seed=2))
    torch.testing.assert_close(model.predict(IMAGES.flip(0)[:3], 4, seed=1), fixed.flip(1)[:, :3])

    copies = IMAGES[:1].expand(11, -1, -1, -1)
    own = model.predict(copies, 4, "random")
    assert own.flatten(1).view(4, 11, 5)[0].std(0).min() > 1e-6
    torch.testing.assert_close(model.predict(copies[9], 4, "random", start=9), own[:, 9:10])

    assert torch.get_rng_state().equal(before)
    assert all(each.training for each in first.modules())
    assert all(parameter.requires_grad for parameter in first.parameters())
    torch.testing.assert_close(first.state_dict(), state, rtol=0, atol=0)


def test_batch_norm_stays_in_evaluation_and_dropout_keeps_the_mean():
    module = small(nn.Dropout(0.3))
    module[1].running_mean += 0.3
    model, expected = wrap(module, (12, 20), device="cpu"), deepcopy(module).eval()(IMAGES[:2]).detach()
    torch.testing.assert_close(plain_probabilities(model, IMAGES[:2]), expected.softmax(1))
    torch.testing.assert_close(model.logits(IMAGES[:2], 400).mean(0), expected, atol=0.02, rtol=0)


def test_perturbation_is_scaled_to_each_unit():
    weights = torch.randn(3, 4, 30, 30, generator=torch.Generator().manual_seed(0))
    weights *= torch.tensor([0.01, 1, 100]).view(3, 1, 1, 1)
    first, second = perturbed([weights, weights], 0, 0)
    shares = (first - weights).flatten(1).norm(dim=1) / weights.flatten(1).norm(dim=1)
    assert shares.tolist() == pytest.approx([PERTURBATION] * 3, rel=0.05)
    assert not first.equal(second)


def test_bayesian_torch_samples_by_itself(model, digits):
    theirs = wrap(bayesian_torch_lenet(model), 32, model.standardise, device="cpu")
    assert "samples by itself" in theirs.card.recognised
    torch.testing.assert_close(
        theirs.predict(digits[:9], 60).mean(0), model.predict(digits[:9], 60).mean(0), atol=0.1, rtol=0
    )
    with pytest.raises(DoubtscopeError, match="no rules"):
        explain(theirs, digits[0])


def test_a_sampler_that_ignores_the_seed_has_no_fixed_sampling():
    generator = np.random.default_rng(0)
    model = wrap(small(Calls(lambda x: x * float(generator.uniform(0.5, 2)))), (12, 20), device="cpu")
    with pytest.raises(DoubtscopeError, match="no fixed sampling"):
        model.predict(IMAGES)
    assert model.predict(IMAGES[:1].expand(4, -1, -1, -1), 2, "random").std(1).min() > 0


@pytest.mark.parametrize(
    ("last", "message"),
    [
        (nn.Softmax(1), "probabilities, not logits"),
        (nn.Sigmoid(), "probabilities, not logits"),
        (Calls(lambda x: (x, x)), "2 matrices"),
        (Calls(lambda x: x[:, :1]), r"shape \[3, 1\]"),
        (Calls(lambda x: x[..., None]), r"shape \[3, 5, 1\]"),
        (Calls(lambda x: {"scores": x}), "a dict"),
        (Calls(lambda x: x * torch.nan), "NaN"),
        (nn.Linear(7, 2), "failed on images of shape"),
    ],
)
def test_a_module_that_gives_no_logits_gets_a_clear_error(last, message):
    with pytest.raises(DoubtscopeError, match=message):
        wrap(nn.Sequential(small(), last), device="cpu").predict(IMAGES)


def test_the_method_can_be_overridden_only_where_it_fits():
    assert "as you asked" in wrap(small(nn.Dropout()), (12, 20), method="perturbation").card.recognised
    for method in ("dropout", "ensemble", "sampling"):
        with pytest.raises(DoubtscopeError, match="cannot be treated"):
            wrap(small(), method=method).predict(IMAGES)
    with pytest.raises(DoubtscopeError, match="5 logits, but has 2 class names"):
        wrap(small(), classes=["a", "b"]).predict(IMAGES)


def test_the_fingerprint_follows_weights_and_preprocessing():
    made = [
        wrap(small(seed=seed), (12, 20), change).fingerprint
        for seed, change in ((0, None), (0, None), (1, None), (0, torch.sqrt))
    ]
    assert made[0] == made[1]
    assert len(set(made)) == 3
    assert len({wrap(small(nn.Dropout(rate)), (12, 20)).fingerprint for rate in (0.1, 0.5)}) == 2


def test_a_network_without_gradients_still_predicts_and_has_two_scores():
    from core import epistemic_score

    model = wrap(small(Calls(torch.Tensor.detach)), device="cpu")
    assert all((epistemic_score(model, IMAGES, f"{kind}-perturbation") > 0).all() for kind in ("input", "weight"))
    with pytest.raises(DoubtscopeError, match="need gradients"):
        explain(model, IMAGES[0], method="gradient")


@pytest.mark.parametrize("method", ["blur-gradient", "gradient", "integrated-gradients", "occlusion", "lrp"])
def test_maps_of_a_wrapped_lenet_equal_lenets_own(colour_model, photos, method):
    members = [plain_lenet(colour_model.weights(3), draw) for draw in range(3)]
    theirs = explain(wrap(members, 32, colour_model.standardise, device="cpu"), photos[1], 3, method=method)
    ours = explain(colour_model, photos[1], 3, method=method)
    for part in ("aleatoric", "epistemic", *["evidence"] * (method == "lrp")):
        assert (getattr(theirs, part) - getattr(ours, part)).norm() / getattr(ours, part).norm() < 5e-3


@pytest.mark.parametrize("method", ["blur-gradient", "lrp"])
@pytest.mark.parametrize("kind", ["dropout", "plain"])
def test_maps_have_the_networks_own_size(kind, method):
    maps = explain(wrap(KINDS[kind][0](), (12, 20), device="cpu"), IMAGES[0], 3, method=method)
    assert maps.epistemic.shape == (12, 20)
    assert maps.epistemic.max() > 0
