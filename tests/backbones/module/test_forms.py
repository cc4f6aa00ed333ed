"""The same network as TorchScript, exported or quantised, and arguments that make no sense."""

import io

import pytest
import torch
from torch import nn

from benchmarks.peers import plain_lenet
from core import DoubtscopeError, epistemic_score, explain, load_model, wrap
from core.runtime.errors import is_out_of_memory
from core.study.checking import plain_probabilities

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
IMAGES = torch.rand(4, 3, 12, 12, generator=torch.Generator().manual_seed(0))


def small(*middle):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        layers = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(inplace=True), nn.MaxPool2d(2), nn.Flatten()
        module = nn.Sequential(*layers, *middle, nn.Linear(100, 12))
        module(torch.rand(8, 3, 12, 12))
        return module.eval()


def loaded(module):
    torch.jit.save(torch.jit.script(module), file := io.BytesIO())
    return torch.jit.load(io.BytesIO(file.getvalue()))


def exported(module):
    return torch.export.export(module, (IMAGES,), dynamic_shapes=({0: torch.export.Dim.AUTO},)).module()


FORMS = {
    "scripted": torch.jit.script,
    "traced": lambda module: torch.jit.trace(module, IMAGES),
    "loaded": loaded,
    "frozen": lambda module: torch.jit.freeze(torch.jit.script(module)),
    "partly scripted": lambda module: nn.Sequential(torch.jit.script(module[:3]), *module[3:]),
    "exported": exported,
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_predicts_scores_and_explains_as_the_module_does(form):
    module = form(small())
    before = module(IMAGES).detach()
    model, plain = wrap(module, 12, device="cpu"), wrap(small(), 12, device="cpu")
    torch.testing.assert_close(model.predict(IMAGES, 4), plain.predict(IMAGES, 4))
    torch.testing.assert_close(model.predict(IMAGES, 2, "random"), plain.predict(IMAGES, 2, "random"))
    torch.testing.assert_close(epistemic_score(model, IMAGES), epistemic_score(plain, IMAGES), rtol=0.01, atol=0)
    for method in ("lrp", "blur-gradient"):
        got, expected = (explain(each, IMAGES[0], 3, method=method).total for each in (model, plain))
        assert (got - expected).norm() < 1e-3 * expected.norm()
    assert model.on(torch.device("cpu")).fingerprint == model.fingerprint
    torch.testing.assert_close(module(IMAGES), before)


@pytest.mark.parametrize("form", [torch.jit.script, loaded, exported])
def test_their_dropout_is_switched_on(form):
    model = wrap(form(small(nn.Dropout(0.5))), 12, device="cpu")
    expected = wrap(small(nn.Dropout(0.5)), 12, device="cpu").logits(IMAGES, 200).var(0).mean()
    assert float(model.logits(IMAGES, 200).var(0).mean()) == pytest.approx(float(expected), rel=0.15)
    assert explain(model, IMAGES[0], 3).epistemic.max() > 0


def test_a_network_traced_in_training_mode_is_refused():
    with pytest.raises(DoubtscopeError, match="before you trace"):
        wrap(torch.jit.trace(small().train(), IMAGES, check_trace=False), 12).predict(IMAGES)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_quantised_network_predicts_and_refuses_what_it_cannot_do():
    module = torch.ao.quantization.quantize_dynamic(small(), {nn.Linear})
    model = wrap(module, 12, device="cpu")
    torch.testing.assert_close(plain_probabilities(model, IMAGES), module(IMAGES).softmax(1), atol=0.01, rtol=0)
    assert "quantised layers get none" in model.card.recognised
    assert (epistemic_score(model, IMAGES, "input-perturbation") > 0).all()
    assert epistemic_score(model, IMAGES).equal(epistemic_score(model, IMAGES, "input-perturbation"))
    for call, method in ((explain, "lrp"), (explain, "gradient"), (epistemic_score, "weight-perturbation")):
        with pytest.raises(DoubtscopeError, match="quantised"):
            call(model, IMAGES[:1], method=method)


@pytest.mark.parametrize("name", ["mnist-point", "cifar10-point"])
@pytest.mark.parametrize("method", ["weight-perturbation", "input-perturbation"])
def test_a_lenet_has_the_same_score_as_a_file_and_as_a_module(name, method, photos):
    model = load_model(name, "cpu")
    wrapped = wrap(plain_lenet(model.weights()), 32, model.standardise, device="cpu")
    ours, theirs = (epistemic_score(each, photos[:6], method, seed=3) for each in (model, wrapped))
    torch.testing.assert_close(theirs, ours, rtol=2e-3, atol=0)


@pytest.mark.parametrize("own", [False, True])
def test_bad_arguments_are_refused_in_a_line(own, model, digits):
    model, image = (wrap(small(), device="cpu"), IMAGES[0]) if own else (model, digits[0])
    explaining = [{"only": each} for each in (99, -1, 1.5, "3", [1, 2])] + [{"rule": "x", "method": "gradient"}]
    for options in (*explaining, {"draws": 0}, {"seed": -1}, {"method": "x"}, {"measure": "x"}):
        with pytest.raises(DoubtscopeError):
            explain(model, image, **options)
    for options in ({"method": "x"}, {"seed": -1}, {"start": -1}, {"parts": "x"}):
        with pytest.raises(DoubtscopeError):
            epistemic_score(model, image, **options)
    for call in (explain, epistemic_score):
        with pytest.raises(DoubtscopeError, match="load_model or wrap"):
            call(small(), image)
    assert epistemic_score(model, image[None][:0], "input-perturbation").shape == (0,)
    assert 3 in explain(model, image, 2, only=torch.tensor(3)).classes


def test_only_adds_an_unlikely_class_and_changes_no_uncertainty_map():
    model = wrap(small(), 12, device="cpu")
    rarest = int(plain_probabilities(model, IMAGES[:1]).argmin())
    usual, asked = explain(model, IMAGES[0], 3), explain(model, IMAGES[0], 3, only=rarest)
    assert set(asked.classes.tolist()) - set(usual.classes.tolist()) == {rarest}
    torch.testing.assert_close(asked.total, usual.total)


@pytest.mark.parametrize("where", ["forward", "__deepcopy__"])
def test_running_out_of_memory_is_not_blamed_on_the_network(where):
    def fail(*_):
        raise RuntimeError("DefaultCPUAllocator: can't allocate memory: you tried to allocate 9 bytes.")

    with pytest.raises((RuntimeError, DoubtscopeError)) as raised:
        wrap(type("Greedy", (nn.Module,), {where: fail})(), 12, device="cpu").predict(IMAGES)
    assert is_out_of_memory(raised.value)


def test_a_module_that_is_spread_over_devices_is_the_module_itself():
    module = nn.Sequential(nn.Flatten(), nn.Linear(64, 3))
    images = torch.rand(2, 1, 8, 8)
    assert wrap(nn.DataParallel(module)).predict(images, 2).equal(wrap(module).predict(images, 2))
