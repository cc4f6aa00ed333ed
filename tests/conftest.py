import pytest
from hypothesis import settings

from core import load_dataset, load_model

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def bare_machine(tmp_path_factory):
    """No test sees the developer's downloads or stored work."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("DOUBTSCOPE_DATA", "DOUBTSCOPE_HOME"):
            patch.setenv(name, str(tmp_path_factory.mktemp(name.lower())))
        yield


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
def colour_model():
    return load_model("cifar10-thesis", "cpu")


@pytest.fixture(scope="session")
def digits():
    return load_dataset("mnist-sample").images


@pytest.fixture(scope="session")
def photos():
    return load_dataset("cifar10-sample").images
