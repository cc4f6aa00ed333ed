"""How a user's images are divided: copies, rare classes, and images that a network has seen already."""

from dataclasses import replace

import pytest
import torch

from core import DoubtscopeError, load_dataset, load_model
from core.data.containers.entries import TRAINING, VALIDATION
from core.data.containers.listings import list_images
from core.methods import fitting
from core.methods.method import recipe_for
from core.methods.model_files import save_model
from core.methods.training import train as loudly
from core.study.setup import set_up
from core.training.own_split import divide
from core.training.recipe import Recipe
from core.training.splits import divide_after, own_data

DIGITS = load_dataset("mnist-sample")
X, Y = DIGITS.images, DIGITS.labels


def train(*arguments, **options):
    return loudly(*arguments, **{"device": "cpu", "say": str} | options)


def numbers(data, division):
    """Each part as the places of its images in the arrays that were given."""
    return [[int(data.files[place].split()[1]) for place in part] for part in division[:3]]


def test_large_classes_without_copies_give_the_first_two_tenths_of_the_shuffle():
    data = own_data((X[:200], Y[:200] % 2))
    order = data.shuffled_order(0).tolist()
    assert divide(data, Recipe())[:3] == (order[40:], order[20:40], order[:20])
    assert divide(data, Recipe(images=50, validation=5))[:3] == (order[10:60], order[5:10], order[:5])


def test_an_image_counts_once():
    data = own_data((X[:50].repeat(5, 1, 1, 1), Y[:50].repeat(5)))
    parts = numbers(data, division := divide(data, Recipe()))
    assert [*map(len, parts)] == [40, 5, 5]
    assert sorted(each % 50 for part in parts for each in part) == [*range(50)]
    assert "Left out as copies of other images: 200." in division.lines
    with pytest.raises(DoubtscopeError, match="has 20 without copies"):
        divide(own_data((X[:20].repeat(2, 1, 1, 1), Y[:20].repeat(2))), Recipe())


def test_a_validation_split_that_copies_the_training_split_is_not_used():
    listing = list_images((X[:50].repeat(2, 1, 1, 1), Y[:50].repeat(2)))
    data = own_data(replace(listing, splits=[VALIDATION] * 50 + [TRAINING] * 50))
    parts = numbers(data, division := divide(data, Recipe()))
    assert sorted(each for part in parts for each in part) == [*range(50, 100)]
    assert division.lines[0] == "40 images for training, 5 for validation and 5 for the test, chosen at random."


@pytest.mark.parametrize("images", [None, 10])
def test_every_class_keeps_a_training_image_and_small_ones_are_named(images):
    for turn in range(0, 40, 2):
        data = own_data((X[:40], torch.cat([torch.arange(38) % 2, torch.tensor([2, 3])]).roll(turn)))
        division = divide(data, Recipe(images=images))
        assert (len(division.training), data.labels[division.training].unique().tolist()) == (
            images or 32,
            [0, 1, 2, 3],
        )
        assert division.lines[-1].endswith("'2', '3'.")


def test_what_a_start_saw_is_only_for_training():
    first = train((X[:100], Y[:100]), "point", backbone="mnist-point")
    before, same = (own_data((X[:100], Y[:100])) for _ in range(2))
    unseen = numbers(before, divide(before, Recipe()))[2]
    assert divide_after([first.card.lineage], same, Recipe()) == divide(before, Recipe())
    more = own_data((X[:102], Y[:102]))
    _, validation, test = numbers(more, divide_after([first.card.lineage], more, Recipe()))
    assert (len(validation), sorted(validation + test)) == (6, sorted([*unseen, 100, 101]))
    assert train((X[:102], Y[:102]), "temperature", start=first).card.lineage.images == 90
    seen = [each for each in range(100) if each not in unseen]
    with pytest.raises(DoubtscopeError, match="has seen the others"):
        train((X[seen], Y[seen]), "temperature", start=first)


def test_a_stored_lenet_that_kept_its_copies_is_still_a_start():
    data = own_data((X[:40].repeat(2, 1, 1, 1), Y[:40].repeat(2)))
    model = fitting.train(data, recipe_for("own", "point", epochs=1), "cpu")
    order, lineage = data.shuffled_order(0).tolist(), model.card.lineage
    hashes = [data.hashes[place][0] for place in order[16:] + order[8:16]]
    stored = replace(lineage, seen_hashes=hashes, recipe=lineage.recipe | {"images": 64})
    for start, images in ((model, 32), (replace(model, card=replace(model.card, lineage=stored)), 64)):
        assert fitting.train(data, recipe_for("own", "perturbation"), start=start).card.lineage.images == images


def test_a_study_leaves_out_what_any_network_of_the_model_saw(tmp_path):
    first = train("mnist-sample", "point", backbone="cifar10-point", images=300)
    seen = set(first.card.lineage.seen)
    new = [each for each in range(1000) if each not in seen][:50]
    second = load_model(save_model(train((X[new], Y[new]), "temperature", start=first), tmp_path / "second"), "cpu")
    assert second.card.lineage.earlier_sets == [
        {"data": "cifar10", "images": 48_000, "validation": 2000},
        {"data": "mnist-sample", "images": 300, "validation": 2000},
    ]
    assert len(set_up(second, (X, Y)).data) == 1000 - 400 - 45

    own = train((X[:200], Y[:200]), "point", backbone="cifar10-point")
    third = train("mnist-sample", "temperature", start=own, images=300)
    left = {int(name.split()[1]) for name in set_up(own, (X, Y)).data.files} - seen
    assert set(range(1000)) - set(third.card.lineage.seen) == left
