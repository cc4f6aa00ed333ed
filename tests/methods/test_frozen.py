"""Training on frozen networks, and the model files that come of it."""

import json
import pickle
import shlex
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest
import safetensors.torch
import torch
import torch.nn.functional as F
from PIL import Image
from torch import nn

from core import DoubtscopeError, load_dataset, load_model, wrap
from core.backbones.backbone import Fitted
from core.backbones.origins import weights_hash
from core.methods import METHODS, point
from core.methods.method import Method
from core.methods.model_files import describe_model, save_model
from core.methods.opening import open_model
from core.methods.training import train as loudly
from core.runtime.folders import ROOT
from core.study.setup import set_up

DIGITS = load_dataset("mnist-sample")
DATA, UNSEEN = (DIGITS.images[:60], DIGITS.labels[:60]), DIGITS.images[900:905]
RESNET = "timm/resnet18.a1_in1k"


def train(*arguments, **options):
    return loudly(*arguments, **{"device": "cpu", "say": str} | options)


def network(seed=0, *ending):
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        layers = [nn.Conv2d(1, 4, 5, 3), nn.BatchNorm2d(4), nn.AdaptiveAvgPool2d(4), nn.Flatten(), nn.Linear(64, 20)]
        return nn.Sequential(*layers, nn.ReLU(), nn.Linear(20, 10), *ending).eval()


@dataclass(frozen=True, eq=False)
class Borrowing(Fitted):
    """It keeps the start's logits, and holds tensors of three types."""

    kind, why_not_random, members = "borrowing", "Nothing is drawn.", 1
    reads_texture = True
    codes: torch.Tensor
    halves: torch.Tensor
    ones: torch.Tensor
    last_layer = property(lambda self: self.ones)

    def fits(self, classes, columns):
        return self.ones.shape == (classes, columns)

    def drawn_logits(self, features, draws, seed, start):
        assert len(features.texture) == len(features.values)
        return features.logits[None]


@pytest.fixture
def borrowing(monkeypatch):
    def fit(task):
        rough, exact = task.features(UNSEEN, rough=True), task.features(UNSEEN)
        torch.testing.assert_close(rough, exact, atol=0.3, rtol=0.05)
        assert len(task.training_features.texture) == len(task.training)
        values = task.training_features.values
        yield Borrowing(values.to(torch.int8), values.half(), torch.ones(task.classes, values.shape[1])), {}

    method = Method("", point.RECIPES, (Borrowing,), fit_features=fit, borrows=True)
    monkeypatch.setitem(METHODS, "borrowing", method)


def rewrite(path, change):
    with safetensors.safe_open(path, "pt") as file:
        header, tensors = json.loads(file.metadata()["doubtscope"]), safetensors.torch.load(path.read_bytes())
    change(header, tensors)
    (other := path.with_stem("other")).write_bytes(safetensors.torch.save(tensors, {"doubtscope": json.dumps(header)}))
    return other


def test_features_are_what_the_last_or_the_named_layer_takes_or_else_the_output():
    module, lines = network(), []
    for options, expected in (
        ({"backbone": module}, module[:-1]),
        ({"backbone": module, "layer": "4"}, module[:4]),
        ({"backbone": module[:-1], "say": lines.append}, module[:-1]),
    ):
        features = train(DATA, "point", **options).backbone().features(UNSEEN)
        torch.testing.assert_close(features, F.pad(expected(UNSEEN), (0, 1), value=1))
    assert any("that output is the features" in line for line in lines)


def test_small_pictures_stay_small_and_are_enlarged_inside():
    model = train((DATA[0][..., ::2, ::2], DATA[1]), "point", backbone=(module := network()), size=32)
    small = UNSEEN[..., ::2, ::2]
    assert model.input_shape == (1, 16, 16)
    expected = module[:-1](F.interpolate(small, 32, mode="bicubic"))
    torch.testing.assert_close(model.backbone().features(small)[:, :-1], expected)
    assert train(DATA, "point", backbone=module, size=24).input_shape == (1, 24, 24)


@pytest.mark.parametrize("method", ["temperature", "laplace"])
def test_a_start_keeps_its_labels_and_the_classes_that_the_data_lacks(method):
    start, some = load_model("mnist-point", "cpu"), (DIGITS.labels[:200] < 3).nonzero()[:, 0]
    model = train((DIGITS.images[some], DIGITS.labels[some]), method, start="mnist-point")
    assert model.classes == start.classes
    assert model.backbone().logits(DIGITS.images).argmax(1).equal(start.predict(DIGITS.images)[0].argmax(1))


def test_a_second_method_and_a_stopped_run_compute_no_features_again(own_folders):
    passed, module = [], network()
    module.register_forward_pre_hook(lambda _, given: passed.append(len(given[0])))

    def count(method, **options):
        passed.clear()
        train(DATA, method, backbone=module, **options)
        return sum(size for size in passed if size > 3)  # Probes come in threes at most.

    def stop(label, done, total):
        if (label, done) == ("Features of the training images", 32):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        count("point", on_progress=stop, out=own_folders / "model")
    assert not (own_folders / "model").exists()
    assert (count("point"), count("laplace")) == (60 - 32, 0)


def test_a_file_of_a_users_module_opens_with_that_module_alone(tmp_path):
    module, path = wrap(network(), 32, lambda images: 2 * images - 1, name="/my/secret"), tmp_path / "m.safetensors"
    model = train(DATA, "laplace", backbone=module, out=path)
    again = load_model(path, "cpu", backbone=wrap(network(), preprocess=lambda images: 2 * images - 1))
    assert (again.fingerprint, again.card, again.card.runs_users_code) == (model.fingerprint, model.card, True)
    assert again.predict(UNSEEN).equal(model.predict(UNSEEN))
    assert b"secret" not in path.read_bytes()
    assert len(set_up(again, (DIGITS.images[:70], DIGITS.labels[:70])).data) == 10 + 6
    for backbone, message in (
        (None, r"needs a network of your own \(Sequential\). Give it with --backbone"),
        (network(1), "has other weights"),
        (network(), "gives other features"),
        (RESNET, "Expected a network of your own"),
    ):
        with pytest.raises(DoubtscopeError, match=message):
            load_model(path, backbone=backbone)


def test_the_hash_of_weights_ignores_names_and_order_but_not_statistics():
    module, changed = network(), network()
    changed[1].running_mean += 1
    assert weights_hash(module) == weights_hash(nn.ModuleList(list(module)[::-1])) != weights_hash(changed)


def test_two_networks_make_one_model_and_its_tensors_keep_their_types(borrowing, tmp_path):
    start, backbone, path = network(1, nn.Softplus()), network(2), tmp_path / "m.safetensors"
    model = train(DATA, "borrowing", start=start, backbone=wrap(backbone, 20), out=path, skip_check=True)
    again = pickle.loads(pickle.dumps(load_model(path, "cpu", backbone=[start, backbone]).on(torch.device("cpu"))))
    assert [each.dtype for each in again.fitted.tensors().values()] == [torch.int8, torch.half, torch.float]
    assert (again.fingerprint, again.card.why_not_random) == (model.fingerprint, "Nothing is drawn.")
    torch.testing.assert_close(again.predict(UNSEEN)[0], start(UNSEEN).softmax(1))
    with pytest.raises(DoubtscopeError, match="other weights"):
        load_model(path, backbone=backbone)


def test_a_model_that_starts_from_a_head_needs_no_other_file(tmp_path):
    first = train("mnist-sample", "point", backbone="cifar10-point", images=300, out=tmp_path / "first")
    second = train("mnist-sample", "temperature", start=tmp_path / "first", images=50, out=tmp_path / "second")
    (tmp_path / "first").unlink()
    again = load_model(tmp_path / "second", "cpu")
    assert (again.card, again.card.lineage.data, again.card.runs_users_code) == (second.card, "mnist-sample", False)
    assert set(first.card.lineage.seen) <= set(again.card.lineage.seen)
    expected = first.logits(UNSEEN) / again.card.lineage.fitted["temperature"]
    torch.testing.assert_close(again.logits(UNSEEN), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    "change",
    [
        lambda header, tensors: tensors.update(matrix=tensors["matrix"][:, 1:].contiguous()),
        lambda header, tensors: tensors.update({"backbone.network": tensors["backbone.network"][1:]}),
        lambda header, tensors: tensors.pop("std"),
        lambda header, tensors: header.update(input_shape=[1, 0, 32]),
        lambda header, tensors: header.update(posterior="gaussian"),
        lambda header, tensors: header["networks"]["backbone"].update(kind="code"),
    ],
)
def test_a_damaged_file_is_refused(change, tmp_path):
    train(DATA, "laplace", backbone="mnist-point", out=(path := tmp_path / "m.safetensors"))
    with pytest.raises(DoubtscopeError, match="damaged"):
        load_model(rewrite(path, change))


def test_a_card_is_read_without_its_backbone(own_folders):
    train(DATA, "point", backbone=network(), out=(path := own_folders / "home/models/m.safetensors"))
    origin = {"kind": "hub", "name": "timm/absent", "revision": "0" * 40, "probes": []}
    other = rewrite(path, lambda header, _: header["networks"]["backbone"].update(origin))
    assert [each.name for each in describe_model("m").modules] == ["Sequential"]
    assert [each.name for each in describe_model(other).downloads] == ["timm/absent"]
    code = "import sys; sys.modules.update(transformers=None, timm=None); from core.cli import main; main(['models'])"
    listed = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert "timm/absent" in listed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "dropout", "backbone": "mnist-point"}, "trains a whole LeNet"),
        ({"backbone": "mnist-point", "start": "mnist-point"}, "not both"),
        ({"backbone": "mnist-point", "size": 64}, "keeps its own size"),
        ({"backbone": "mnist-point", "layer": "fc"}, "network of your own"),
        ({"backbone": network(), "layer": "fc"}, "no linear layer named 'fc'.*'6', '4'"),
        ({"start": network(), "layer": "4"}, "do not come from its layer '4'"),
        ({"start": [network(), network(1)]}, "list of modules"),
        ({"start": "cifar10-point", "data": "mnist-sample"}, "other classes"),
        ({"backbone": "nothing"}, "No model named"),
        ({"backbone": 3}, "Expected a torch module"),
        ({"size": 64}, "--size and --layer are for"),
        ({"backbone": "nothing", "out": __file__}, "already exists"),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises(DoubtscopeError, match=message):
        train(**{"data": DATA, "method": "laplace"} | options)


def test_the_command_ends_with_the_next_commands(run, project, tmp_path):
    options = "--data", project / "val", "--start", f"{project}/my_net.py:build", "--method", "laplace"
    status, _, err = run("train", *options, "--out", "my model.safetensors")
    assert (status, "Not used: '3/<i>broken.png'" in err) == (0, True)
    command = shlex.split(next(line for line in err.splitlines() if "doubtscope study" in line))
    assert command[2:6] == ["--model", "my model.safetensors", "--backbone", f"{project}/my_net.py:build"]
    assert open_model(command[3], backbone=[command[5]]).card.figures["test"].accuracy > 0.9
    assert "already exists" in run("train", *options, "--out", "my model.safetensors")[2]


def test_a_network_from_the_hub(hub, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (30, 70, 90, 3), np.uint8)
    for number, picture in enumerate(pixels):
        (folder := tmp_path / "photos" / ("n01440764", "n03028079")[number % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(folder / f"{number}.png")
    whole = load_model(RESNET, "cpu")
    with pytest.raises(DoubtscopeError, match="right on 0% of 24 images"):  # These pictures are noise.
        train(folder.parent, "temperature", start=RESNET)
    start = train(folder.parent, "temperature", start=RESNET, skip_check=True)
    start = load_model(save_model(start, tmp_path / "start"), "cpu")
    assert (start.classes, start.input_shape, start.card.framing) == (whole.classes, (3, 224, 224), whole.card.framing)
    assert start.card.other_names == whole.card.other_names

    model = train(folder.parent, "point", backbone=RESNET, size=64, out=(path := tmp_path / "m.safetensors"))
    again, images = load_model(path, "cpu"), torch.rand(2, 3, 64, 64)
    assert (again.card, again.card.framing, again.card.runs_users_code) == (model.card, whole.card.framing, False)
    assert pickle.loads(pickle.dumps(again.on(again.device))).predict(images).equal(model.predict(images))
    assert path.stat().st_size < 30_000
    with pytest.raises(DoubtscopeError, match="other weights"):
        load_model(rewrite(path, lambda header, _: header["networks"]["backbone"].update(weights="0")))
    tiny = train((DATA[0][:30], DATA[1][:30]), "point", backbone=RESNET)
    assert (tiny.input_shape, tiny.card.framing, tiny.trunks.backbone.origin.shape) == (
        (1, 32, 32),
        None,
        (3, 140, 140),
    )
    with pytest.raises(DoubtscopeError, match="takes no other backbone"):
        load_model(path, backbone=network())
