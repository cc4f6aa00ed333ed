import pytest
from hypothesis import settings

from core import load_dataset, load_model
from core.methods import METHODS
from core.runtime.folders import SHIPPED_MODELS

SHIPPED_METHODS = [method for method in METHODS if (SHIPPED_MODELS / f"mnist-{method}.safetensors").exists()]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def bare_machine(tmp_path_factory):
    """No test sees the developer's downloads or stored work."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("DOUBTSCOPE_DATA", "DOUBTSCOPE_HOME"):
            patch.setenv(name, str(tmp_path_factory.mktemp(name.lower())))
        yield


@pytest.fixture(scope="session")
def hub():
    """For a test of a real pretrained network. It is skipped without the extra, or where the hub does not answer."""
    from core.backbones.hub.files import TIMEOUT_SECONDS, why_no_hub

    if reason := why_no_hub():
        pytest.skip(reason)
    from huggingface_hub import HfApi

    try:
        HfApi().model_info("timm/resnet18.a1_in1k", timeout=TIMEOUT_SECONDS)
    except Exception as error:
        pytest.skip(f"The hub does not answer ({type(error).__name__}).")


@pytest.fixture
def own_folders(tmp_path, monkeypatch):
    """For a test that downloads or stores something."""
    monkeypatch.setenv("DOUBTSCOPE_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("DOUBTSCOPE_HOME", str(tmp_path / "home"))
    return tmp_path


@pytest.fixture
def small_mnist(own_folders):
    """A downloaded "mnist": the embedded digits, and copies of them moved by a pixel."""
    import numpy as np

    sample = load_dataset("mnist-sample")
    pixels = np.concatenate([sample.pixels, *(np.roll(sample.pixels, step, 2) for step in (1, -1))])
    labels = np.tile(sample.labels.numpy(), 3)
    (own_folders / "data").mkdir()
    np.savez(own_folders / "data/mnist.npz", x_train=pixels, y_train=labels, x_test=pixels[:300], y_test=labels[:300])


@pytest.fixture(scope="session")
def model():
    return load_model("mnist-variational", "cpu")


@pytest.fixture(scope="session")
def default_model():
    return load_model("mnist-open-set", "cpu")


@pytest.fixture(scope="session")
def colour_model():
    return load_model("cifar10-thesis", "cpu")


@pytest.fixture(scope="session")
def digits():
    return load_dataset("mnist-sample").images


@pytest.fixture(scope="session")
def photos():
    return load_dataset("cifar10-sample").images


NETWORK = """
import torch
from torch import nn

from benchmarks.peers import plain_lenet
from core import load_model, wrap

MODEL = load_model("mnist-point", "cpu")


class Scaled(nn.Module):
    def forward(self, images):
        return (images - MODEL.pixel_mean) / MODEL.pixel_std


def build():
    layers = list(plain_lenet(MODEL.weights()))
    return nn.Sequential(Scaled(), *layers[:-1], nn.Dropout(0.3), layers[-1])


def named():
    return wrap(build(), size=32, classes=["<b>zero</b>", "=1+1", *"23456789"])


def backwards():
    return wrap(build(), classes=list("9876543210"))
"""


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """A user's folder: my_net.py, 150 digits in class folders with one unreadable file, and 110 foreign images."""
    from core.figures.tiles import to_picture

    folder, sample = tmp_path_factory.mktemp("project"), load_dataset("mnist-sample")
    (folder / "my_net.py").write_text(NETWORK)
    images = {f"val/{sample.labels[index]}/{index}.png": sample.images[index] for index in range(150)}
    images |= {f"other/={index}.png": image for index, image in enumerate(load_dataset("letters-sample").images[:110])}
    for name, image in images.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        to_picture(image).convert("L").save(folder / name)
    (folder / "val/3/<i>broken.png").write_text("no picture")
    return folder


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder, and gives its exit status, stdout and stderr."""
    from core.cli import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return run
