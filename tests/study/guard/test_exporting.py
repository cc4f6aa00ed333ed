import json
import random
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from core import DoubtscopeError, export, guard, load_dataset, load_model, train, wrap
from core.measures.calibration import Promise
from core.measures.rule import Rule
from core.measures.thresholds import Reader
from core.runtime.folders import ROOT
from core.study.guard import exporting
from core.study.guard.guarding import Guard

SERVE = """
import sys
sys.modules.update(torch=None, core=None, doubtscope=None, onnx=None)
import numpy as np, onnxruntime
session = onnxruntime.InferenceSession("model.onnx")
outputs = session.run(None, {"pixels": np.load("images.npy")})
np.savez("answers.npz", **{each.name: values for each, values in zip(session.get_outputs(), outputs)})
"""


def any_guard(model, draws=2):
    return Guard(model, Rule("total", 0.7, 0.25, Reader(0.3, 1e-4)), Promise(0.1, 0.9, 50, 40, 40, 0), draws, 7)


def served(path, images):
    session = onnxruntime.InferenceSession(path)
    outputs = session.run(None, {"pixels": images.numpy()})
    return {each.name: values for each, values in zip(session.get_outputs(), outputs, strict=True)}


def assert_agree(outputs, answers):
    assert [["sure", "ambiguous", "unfamiliar"][place] for place in outputs["reading"]] == answers.reading
    for name in ("probabilities", "label", "accepted", "plausible", "aleatoric", "epistemic"):
        np.testing.assert_allclose(outputs[name], getattr(answers, name), atol=1e-4, rtol=0, err_msg=name)


def test_the_file_answers_as_the_guard_does_without_torch(run, model, digits, tmp_path):
    check = guard(model, "mnist-sample", coverage=0.999, shifts=[], out="guard.json", say=str)
    assert run("export", "--model", model.name, "--guard", "guard.json")[0] == 0
    images = torch.cat([digits[:30], load_dataset("letters-sample").images[:71]])
    np.save("images.npy", images.numpy())
    subprocess.run([sys.executable, "-I", "-c", SERVE], check=True)
    assert_agree(np.load("answers.npz"), answers := check(images))
    assert len(set(answers.reading)) == 3 and answers.plausible.sum(1).max() > 1
    assert [served("model.onnx", images[:count])["plausible"].shape for count in (0, 1)] == [(0, 10), (1, 10)]

    stored = onnxruntime.InferenceSession("model.onnx").get_modelmeta().custom_metadata_map
    metadata = {key: json.loads(value) for key, value in stored.items()}
    assert (metadata["classes"], metadata["input_shape"]) == (list("0123456789"), [1, 32, 32])
    assert check.statement in metadata["promise"]["statement"] and metadata["reads_digits"]
    onnx.checker.check_model("model.onnx", full_check=True)
    content = (tmp_path / "model.onnx").read_bytes()
    assert not any(str(each).encode() in content for each in (ROOT, tmp_path, "site-packages", '.py"'))
    assert "already exists" in run("export", "--guard", "guard.json")[2]
    assert "other weights" in run("export", "--guard", "guard.json", "--model", "mnist-point", "--force")[2]


@pytest.mark.parametrize("name", ["cifar10-dropout", "cifar10-point"])
def test_a_model_with_readings_needs_no_guard(name, photos, tmp_path):
    model = load_model(name, "cpu")
    outputs = served(export(model, out=tmp_path / "model.onnx"), photos[10:20])
    assert not {"accepted", "plausible"} & set(outputs)
    np.testing.assert_allclose(outputs["probabilities"], model.predict(photos[10:20]).mean(0), atol=1e-4)
    assert np.isnan(outputs["epistemic"]).all() == (name == "cifar10-point")


class Before(nn.Module):
    def __init__(self, step=torch.clone, *layers):
        super().__init__()
        self.step = step
        self.rest = nn.Sequential(nn.Conv2d(3, 4, 3), *layers, nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(4, 3))

    def forward(self, images):
        return 5 * self.rest(self.step(images))


def written_in_place(images):
    canvas = torch.zeros(len(images), 3, 8, 8)
    canvas[:, 0] = images[:, 1]
    return F.interpolate(canvas.add_(images), (12, 12), mode="bicubic")


MODULES = {
    "plain": lambda: Before(written_in_place),
    "dropout": lambda: Before(torch.clone, nn.Dropout2d(0.3), nn.AlphaDropout(0.1)),
    "ensemble": lambda: [Before(), Before(), Before()],
}


@pytest.mark.parametrize("kind", MODULES)
def test_a_users_module_is_exported_with_its_draws(kind, tmp_path):
    torch.manual_seed(0)
    check, images = any_guard(wrap(MODULES[kind](), 8, lambda images: 2 * images - 1)), torch.rand(9, 3, 8, 8)
    assert check(images).epistemic.max() > 1e-5
    assert_agree(served(export(check.model, check, tmp_path / "model.onnx"), images), check(images))


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (lambda images: images + random.random(), "needs fixed draws"),
        (lambda images: images if images.max() < 5 else 0 * images, "test_exporting.py reads a value of the image"),
        (lambda images: torch.from_numpy(images.numpy(force=True) ** 2), "its output 'probabilities' is off by"),
    ],
)
def test_what_a_file_cannot_follow_is_refused_and_leaves_no_file(step, words, tmp_path):
    torch.manual_seed(0)
    model = wrap(Before(step), 8)
    with pytest.raises(DoubtscopeError, match=words):
        exporting.write_onnx(model, any_guard(model, 1), tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_what_is_missing_is_named(model, monkeypatch, tmp_path):
    with pytest.raises(DoubtscopeError, match="needs a guard"):
        export(wrap(Before(), 8), out=tmp_path / "model.onnx")
    monkeypatch.setattr(exporting, "MAX_BYTES", 1000)
    with pytest.raises(DoubtscopeError, match="fewer --draws"):
        export(model, out=tmp_path / "model.onnx")
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    with pytest.raises(DoubtscopeError, match=r"pip install .*\[export\]"):
        export(model, out=tmp_path / "model.onnx")


def test_a_head_on_a_network_from_the_hub(hub, digits, tmp_path):
    data = load_dataset("mnist-sample").take(list(range(60)))
    model = train(data, "laplace", backbone="timm/resnet18.a1_in1k", size=32, device="cpu", say=str)
    check = any_guard(model, 15)
    assert_agree(served(export(model, check, tmp_path / "model.onnx"), digits[:5]), check(digits[:5]))
