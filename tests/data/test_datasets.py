import numpy as np
import pytest
import torch

from core import DoubtscopeError, load_dataset, train
from core.data.catalogue import absent_near, is_near, location, usual_foreign
from core.data.datasets import load_human_counts


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("mnist", (1000, 1)),
        ("cifar10", (20, 3)),
        ("letters", (1000, 1)),
        ("fashion-mnist", (1000, 1)),
        ("characters", (1000, 1)),
    ],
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


def test_a_missing_set_without_a_stand_in_names_none():
    with pytest.raises(DoubtscopeError, match=r"Run `doubtscope download cifar100`\.$"):
        load_dataset("cifar100")
    with pytest.raises(DoubtscopeError, match=r"CIFAR-10H .* Run `doubtscope download cifar10h`\.$"):
        load_human_counts()
    with pytest.raises(DoubtscopeError, match="Unknown data set"):
        load_dataset("cifar10h")


def test_a_set_is_near_only_for_the_data_whose_look_it_has():
    assert is_near("omniglot", "mnist-sample") and is_near("characters-sample", "mnist")
    assert is_near("cifar100", "cifar10")
    assert not any(is_near(*pair) for pair in [("omniglot", "cifar10"), ("notmnist", "mnist"), ("foreign-1", "own")])


def test_near_sets_are_judged_as_far_as_they_are_on_the_machine(own_folders):
    assert usual_foreign("mnist")[0] == ["letters-sample", "cifar10-sample", "characters-sample"]
    assert usual_foreign("cifar10")[0] == ["letters-sample", "mnist-sample"]
    assert (absent_near("mnist"), absent_near("cifar10-sample"), absent_near("own")) == ([], ["cifar100"], [])
    (own_folders / "data").mkdir()
    for name in ("omniglot", "cifar100"):
        location(name).touch()
    assert [usual_foreign(data)[0][2:] for data in ("mnist", "cifar10")] == [["omniglot"], ["cifar100"]]
    assert usual_foreign("mnist", near=False) == (["letters-sample", "cifar10-sample"], ["fashion-mnist-sample"])
    assert absent_near("cifar10") == []


@pytest.mark.parametrize("options", [{}, {"backbone": "mnist-point"}])
@pytest.mark.parametrize("data", ["omniglot", "cifar100", "characters-sample", load_dataset("characters-sample")])
def test_no_model_is_trained_on_a_near_set(data, options):
    with pytest.raises(DoubtscopeError, match=r"kept for testing|Unknown training data"):
        train(data, **options)


def test_the_characters_are_laid_out_as_mnist_is():
    data = load_dataset("characters-sample")
    assert data.labels.bincount().tolist() == [40] * 15 + [100] * 4
    extents = np.maximum(data.pixels.any(1).sum(1), data.pixels.any(2).sum(1))
    assert np.median(extents) == extents.max() == 20
    assert len({image.tobytes() for image in data.pixels}) == 1000
