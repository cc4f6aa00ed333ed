"""What every model owes the rest of Doubtscope, whatever it is made of."""

from contextlib import nullcontext, suppress
from functools import cache, partial

import pytest
import torch
from torch import nn
from torchvision.models.resnet import BasicBlock

from core import DoubtscopeError, audit, decompose, epistemic_score, explain, load_dataset, load_model, wrap
from core.attribution import HEATMAPS
from core.attribution.maps import obstacle
from core.backbones.hub.files import is_hub_name
from core.backbones.predicting import Predicting
from core.data.catalogue import OWN
from core.data.shifts.applying import shift
from core.methods.fitting import train
from core.methods.method import recipe_for
from core.methods.model_files import describe_model, list_models, save_model
from core.methods.training import train as train_any
from core.model import SAMPLINGS, Card, Differentiable, Model
from core.runtime.folders import SHIPPED_MODELS
from core.scores import SCORES
from core.scores.score import supported_scores
from core.training.recipe import Recipe
from core.training.splits import own_data, split

DIGITS = load_dataset("mnist-sample")
ON_FEATURES = ["laplace", "last-layer", "ensemble"]
HUB = "timm/resnet18.a1_in1k"


def small_resnet(dropout=0.0):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        stem = [nn.Conv2d(1, 12, 5, 2, bias=False), nn.BatchNorm2d(12), nn.ReLU(), nn.MaxPool2d(2)]
        ending = [nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Dropout(dropout), nn.Linear(48, 10)]
        return nn.Sequential(*stem, BasicBlock(12, 12), *ending)


@cache
def trained_resnet():
    network = small_resnet()
    optimiser = torch.optim.Adam(network.parameters(), 0.01)
    for batch in torch.randint(600, (120, 32), generator=torch.Generator().manual_seed(0)):
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(DIGITS.images[batch]), DIGITS.labels[batch]).backward()
        optimiser.step()
    return network.eval()


@cache
def on_resnet(method):
    data = DIGITS.images[:600], DIGITS.labels[:600]
    return train(data, recipe_for(OWN, method, epochs=10), start=wrap(trained_resnet(), 32, device="cpu"))


@cache
def on_lenet(method):
    start = train("mnist-sample", recipe_for("mnist-sample", "point", epochs=3), "cpu")
    return train("mnist-sample", recipe_for("mnist-sample", method, epochs=10), start=start)


@cache
def on_frozen(method, **networks):
    return train_any("mnist-sample", method, images=200, epochs=3, device="cpu", say=str, **networks)


class Outsider(Predicting):
    """It follows the protocol, and has no further ability."""

    name, fingerprint, device, members = "outsider", "0", torch.device("cpu"), None
    card = Card(DIGITS.classes, (1, 32, 32))

    def drawn_logits(self, images, draws, seed, start):
        return MODELS["mnist-dropout"]().drawn_logits(images, draws, seed, start)


class Noisy(nn.Linear):
    def forward(self, images):
        return nn.functional.linear(images.flatten(1), self.weight + 0.01 * torch.randn_like(self.weight))


MODELS = {path.stem: cache(partial(load_model, path, "cpu")) for path in sorted(SHIPPED_MODELS.iterdir())} | {
    "attention": cache(lambda: train("mnist-sample", recipe_for("mnist-sample", "attention", epochs=1), "cpu")),
    "heads on LeNet": partial(on_lenet, "ensemble"),
    **{f"{method} on a ResNet": partial(on_resnet, method) for method in [*ON_FEATURES, "point", "temperature"]},
    "laplace on a frozen LeNet": partial(on_frozen, "laplace", backbone="cifar10-point"),
    "familiarity on a frozen LeNet": partial(on_frozen, "familiarity", backbone="mnist-point"),
    "familiarity for a ResNet": lambda: on_frozen("familiarity", start=trained_resnet(), backbone="mnist-point"),
    "ensemble from another head": lambda: on_frozen("ensemble", start=on_resnet("laplace")),
    "laplace on the hub": cache(
        lambda: train_any(
            (DIGITS.images[:40], DIGITS.labels[:40]), "laplace", backbone=HUB, size=48, device="cpu", say=str
        )
    ),
    "plain module": cache(lambda: wrap(trained_resnet(), 32, device="cpu")),
    "module with dropout": cache(lambda: wrap(small_resnet(0.3), 32, device="cpu")),
    "list of modules": cache(lambda: wrap([small_resnet(), trained_resnet()], 32, device="cpu")),
    "module that samples": cache(lambda: wrap(Noisy(1024, 10), (1, 32, 32), device="cpu")),
    "outsider": Outsider,
}


def needed_by(name):
    return [each.name for each in describe_model(name).networks.values()]


@pytest.mark.parametrize("name", MODELS)
def test_a_model_keeps_the_contract(name, request):
    if "hub" in name or (name in list_models() and any(map(is_hub_name, needed_by(name)))):
        request.getfixturevalue("hub")
    model, images = MODELS[name](), shift(DIGITS.images[:11], "gaussian", 0.4)
    state, draws = torch.get_rng_state(), min(3, model.members or 3)
    assert isinstance(model, Model)
    assert (model.classes, model.input_shape) == (model.card.classes, model.card.input_shape)
    assert model in {model}

    for sampling in SAMPLINGS:
        probs = model.predict(images, 3, sampling, seed=5)
        assert probs.shape == (draws, 11, len(model.classes))
        assert decompose(probs).total.isfinite().all()
        assert probs.equal(model.predict(images, 3, sampling, seed=5))
        ignores_seed = draws == model.members or bool(model.card.why_not_random)
        assert probs.equal(model.predict(images, 3, sampling, seed=6)) == ignores_seed
        alone = model.predict(images[9], 3, sampling, seed=5, start=9)
        torch.testing.assert_close(alone, probs[:, 9:10], atol=1e-4, rtol=0)
    assert model.predict(images[:0], 3).shape == (draws, 0, len(model.classes))
    for bad in ({"draws": 0}, {"sampling": "other"}, {"images": images[..., :5]}, {"images": 255 * images}):
        with pytest.raises(DoubtscopeError):
            model.predict(**{"images": images} | bad)
    if isinstance(model, Differentiable):
        torch.testing.assert_close(model.logits(images, 3, 5).softmax(2), model.predict(images, 3, seed=5))

    # Each map and each score either works, or is refused in one line with the reason that the pages show.
    for method in HEATMAPS:
        if reason := obstacle(model, method, "variance"):
            with pytest.raises(DoubtscopeError) as refusal:
                explain(model, images[0], 2, method=method)
            assert str(refusal.value) == reason
        else:
            assert explain(model, images[0], 2, method=method).aleatoric.isfinite().all()
    for score in SCORES:
        with suppress(DoubtscopeError) if SCORES[score].obstacle(model) else nullcontext():
            assert epistemic_score(model, images[:2], score).isfinite().all()
            assert score in supported_scores(model)
    assert torch.get_rng_state().equal(state)


@pytest.mark.parametrize("method", ON_FEATURES)
@pytest.mark.parametrize("fitted", [on_lenet, on_resnet])
def test_a_method_on_features_runs_on_any_backbone(fitted, method):
    model, unseen = fitted(method), DIGITS.take(list(range(600, 900)))
    probs = model.predict(unseen.images)
    right, epistemic = probs.mean(0).argmax(1) == unseen.labels, decompose(probs).epistemic
    assert right.float().mean() > 0.8
    assert epistemic[~right].mean() > epistemic[right].mean() > 0


def test_laplace_on_a_resnet_is_laplace_torchs():
    from laplace import Laplace

    model = on_resnet("laplace")
    seen = split(own_data((DIGITS.images[:600], DIGITS.labels[:600])), Recipe()).training
    # It factorises a bias apart from its weights, so it gets the bias as a weight on a constant feature.
    last, head = trained_resnet()[-1], nn.Sequential(nn.Linear(49, 10, bias=False)).double()
    head[0].weight.data = torch.cat([last.weight, last.bias[:, None]], 1).detach().double()
    features = nn.functional.pad(trained_resnet()[:-1](seen.images), (0, 1), value=1).detach().double()
    theirs = Laplace(
        head, "classification", "all", "kron", prior_precision=model.card.lineage.fitted["prior_precision"]
    )
    theirs.fit(torch.utils.data.DataLoader(torch.utils.data.TensorDataset(features, seen.labels), len(features)))
    ours, expected = model.fitted, theirs.posterior_precision.to_matrix()
    basis = torch.kron(ours.outputs, ours.inputs).double()
    assert (basis / ours.std.flatten().square() @ basis.T - expected).norm() / expected.norm() < 1e-4


def test_an_ensemble_of_last_layers_is_stored_whole(tmp_path):
    model = on_lenet("ensemble")
    again = load_model(save_model(model, tmp_path / "heads.safetensors"), "cpu")
    assert (again.fingerprint, again.members) == (model.fingerprint, 10)
    assert again.predict(DIGITS.images[:5], 4, "random").equal(model.predict(DIGITS.images[:5], 4, "random"))


def test_what_needs_lenet_or_a_linear_layer_is_refused(tmp_path):
    data = DIGITS.images[:100], DIGITS.labels[:100]
    with pytest.raises(DoubtscopeError, match="trains a whole LeNet"):
        train(data, recipe_for(OWN, "sgmcmc"), start=MODELS["plain module"]())
    with pytest.raises(DoubtscopeError, match="linear layer"):
        train(data, recipe_for(OWN, "laplace"), start=wrap(nn.Sequential(trained_resnet(), nn.Softplus()), 32))
    with pytest.raises(DoubtscopeError, match="cannot be saved"):
        save_model(MODELS["plain module"](), tmp_path / "model.safetensors")


@pytest.mark.parametrize("name", ["outsider", "laplace on a ResNet"])
def test_any_model_can_be_audited(name, tmp_path):
    study = audit(MODELS[name](), "mnist-sample", tmp_path, quick=True, images=20, say=str)
    assert len(study.rows("verdicts", measure="variance")) == 7
    assert study.plan.answers
