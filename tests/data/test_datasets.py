import pytest
import torch

from core import DoubtscopeError, load_dataset


@pytest.mark.parametrize(
    ("name", "shape"),
    [("mnist", (1000, 1)), ("cifar10", (20, 3)), ("letters", (1000, 1)), ("fashion-mnist", (1000, 1))],
)
def test_embedded_samples(name, shape):
    data = load_dataset(f"{name}-sample")
    assert data.images.shape == (*shape, 32, 32)
    assert (data.images.dtype, float(data.images.min()), float(data.images.max())) == (torch.float32, 0, 1)
    assert len(data.labels) == shape[0]
    assert "embedded sample" in data.title


def test_a_blend_partner_has_another_class():
    data = load_dataset("cifar10-sample")
    assert (data.partners(torch.arange(20)).labels != data.labels).all()
    assert data.partners([1, 19]).images.equal(data.images[[3, 0]])  # Images 1 and 2 are both ships.


def test_a_missing_set_says_how_to_get_it():
    with pytest.raises(DoubtscopeError, match="doubtscope download mnist"):
        load_dataset("mnist")


@pytest.mark.parametrize("keep", [0, 10, 5000])
def test_a_damaged_set_says_how_to_mend_it(small_mnist, own_folders, keep):
    path = own_folders / "data/mnist.npz"
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(DoubtscopeError, match="doubtscope download mnist"):
        load_dataset("mnist")
