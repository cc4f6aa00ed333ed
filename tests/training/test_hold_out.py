import shutil

import numpy as np
import pytest

from core import DoubtscopeError, load_dataset, load_model, train
from core.data.containers.listings import list_images
from core.training.hold_out import parted, without_classes
from core.training.recipe import Recipe
from core.training.splits import places_among, seen_hashes, split
from tests.test_stored import users_network

QUICK = {"epochs": 1, "device": "cpu", "say": str}


@pytest.fixture(scope="module")
def no_three():
    return train("mnist-sample", "point", hold_out=3, images=300, **QUICK)


def test_later_classes_move_up_and_every_image_keeps_its_name():
    sample = load_dataset("mnist-sample")
    kept = without_classes(sample, ["0", "7"])
    assert kept.classes == tuple("12345689")
    assert [kept.classes[each] for each in kept.labels] == [str(int(at)) for at in sample.labels if at not in (0, 7)]


@pytest.mark.parametrize("name", ["mnist-sample", "mnist"])
def test_no_other_image_changes_its_part(name, small_mnist):
    recipe = Recipe(validation=200)
    for whole, fewer in zip(split(name, recipe)[:3], split(name, recipe, ["7"])[:3], strict=True):
        assert np.array_equal(whole.pixels[whole.labels.numpy() != 7], fewer.pixels)


def test_numbered_labels_leave_no_gap_and_the_class_comes_from_every_split(tmp_path):
    images, labels = np.zeros((8, 4, 4), "uint8"), np.array([0, 1, 2, 3] * 2)
    np.savez(tmp_path / "set.npz", x_train=images, y_train=labels, x_test=images[:4], y_test=labels[:4])
    kept, others, held = parted(list_images(tmp_path / "set.npz"), ["1"])
    assert (kept.labels, kept.stated, others) == (["0", "2", "3"], {"0": 0, "2": 1, "3": 2}, ["0", "2", "3"])
    assert (len(held["1"].names), held["1"].labels) == (3, None)


def test_the_card_records_the_class_and_what_was_seen(no_three):
    lineage, sample = no_three.card.lineage, load_dataset("mnist-sample")
    assert (no_three.classes, lineage.held_out, lineage.images) == (tuple("012456789"), ["3"], 300)
    assert 3 not in sample.labels[lineage.seen]
    assert places_among(sample, seen_hashes(lineage)) == lineage.seen


def test_own_data_trains_as_if_the_folder_were_not_there(project, tmp_path):
    shutil.copytree(project / "val", tmp_path / "val", ignore=shutil.ignore_patterns("9"))
    train(project / "val", "point", hold_out="9", out=tmp_path / "held.safetensors", **QUICK)
    held, plain = load_model(tmp_path / "held.safetensors", "cpu"), train(tmp_path / "val", "point", **QUICK)
    assert (held.fingerprint, held.card.lineage.held_out) == (plain.fingerprint, ["9"])
    (missed,) = held.card.yardstick.missed
    assert missed[:2] == ("class 9 (held out)", True)
    assert missed.images == len(list((project / "val/9").iterdir()))
    assert "has not been measured" in plain.card.yardstick.statement


@pytest.mark.parametrize("method", ["laplace", "temperature"])
def test_what_builds_on_it_holds_the_class_out_too(no_three, method):
    built = train("mnist-sample", method, start=no_three, device="cpu", say=str)
    assert (built.classes, built.card.lineage.held_out) == (no_three.classes, ["3"])
    assert built.card.figures["test"].accuracy == pytest.approx(no_three.card.figures["test"].accuracy, abs=0.1)


def test_frozen_features_take_several_classes():
    backbone, data = users_network(), load_dataset("mnist-sample").take(list(range(200)))
    model = train((data.images, data.labels), "point", backbone=backbone, hold_out=[0, "5"], device="cpu", say=str)
    assert model.classes == tuple("12346789")
    assert model.card.figures["test"].accuracy > 0.7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hold_out": "seven"}, "no class 'seven' to hold out. Its classes are '0', '1'"),
        ({"hold_out": list("012345678")}, "leaves one class"),
        ({"hold_out": 7, "start": "mnist-point"}, "has an output for '7'"),
        ({"hold_out": 7, "backbone": "mnist-point"}, "card shows that it was trained on '7'"),
    ],
)
def test_what_cannot_be_held_out_is_refused(options, message):
    with pytest.raises(DoubtscopeError, match=message):
        train("mnist-sample", "laplace", device="cpu", say=str, **options)


def test_a_lenet_that_knows_the_class_is_not_trained_further_without_it(no_three):
    with pytest.raises(DoubtscopeError, match="has an output for '4'"):
        train("mnist-sample", "laplace", start=no_three, hold_out=4, device="cpu", say=str)
