import math
from collections import Counter

import pytest
import torch

from core import load_dataset, load_model, shift
from core.analysis.one_image import predict_one
from core.analysis.settings import Settings
from core.measures.thresholds import Threshold, Yardstick


@pytest.mark.parametrize(
    ("total", "epistemic", "reading"),
    [
        (0.2, 0.12, "sure"),
        (0.2, 0.15, "unfamiliar"),
        (0.09, 0.09, "sure"),
        (0.8, 0.6, "unfamiliar"),
        (0.8, 0.05, "ambiguous"),
        (0.25, 0.03, "ambiguous"),
        (0.8, math.nan, "ambiguous"),
    ],
)
def test_the_rule(total, epistemic, reading):
    clean = {"total": [0] * 98 + [0.2, 1, 1], "epistemic": [0] * 98 + [0.04, 1, 1]}
    assert Yardstick({"variance": clean}, 10).read(total, epistemic) == reading


def two_classes(*draws):
    """A yardstick of images whose two draws give the first class these probabilities."""
    first = torch.tensor(draws).T
    return Yardstick.of(torch.stack([first, 1 - first], dim=2))


def test_between_two_classes_a_near_toss_is_never_sure():
    yardstick = two_classes(*[(0.5, 0.5)] * 60)
    assert [yardstick.read(2 * p * (1 - p), 0) for p in (0.69, 0.71)] == ["ambiguous", "sure"]
    assert yardstick.false_alarms == 1


def test_draws_that_contradict_each_other_are_unfamiliar_even_if_some_clean_images_had_them():
    yardstick = two_classes(*[(1.0, 1.0)] * 90, *[(1.0, 0.0)] * 11)
    assert yardstick.read(0.5, 0.26) == "unfamiliar"
    assert "11% of the 101 clean held-out images" in yardstick.statement
    assert "and 11% read as unfamiliar. How often foreign images are missed has not" in yardstick.statement


def test_a_few_easy_images_do_not_make_every_other_one_unusual():
    assert two_classes(*[(0.999, 0.998)] * 5).read(0.1, 0.05) == "sure"
    assert two_classes(*[(0.999, 0.998)] * 50).read(0.1, 0.05) == "unfamiliar"


def test_a_threshold_by_hand():
    scores = torch.arange(11.0).flip(0)
    assert (Threshold.fit(scores, 0.85), Threshold.fit(scores, 0.85, at_most=4)) == ((9,), (4,))
    assert Threshold(9).flags(torch.tensor([9, 9.1, math.nan])).tolist() == [False, True, False]


def readings(model, images, **settings):
    return Counter(predict_one(model, image, Settings(**settings)).reading for image in images)


@pytest.mark.parametrize("name", ["mnist-variational", "mnist-shift-aware", "mnist-point"])
def test_the_stated_false_alarm_rate_holds_on_other_digits(name, digits):
    model = load_model(name, "cpu")
    assert 1 - readings(model, digits)["sure"] / 1000 == pytest.approx(model.card.yardstick.false_alarms, abs=0.015)


def test_the_shift_aware_model_tells_noise_from_foreign_images_under_any_measure(digits):
    model = load_model("mnist-shift-aware", "cpu")
    assert readings(model, shift(digits[:40], "box", 30), measure="entropy")["ambiguous"] >= 36
    assert readings(model, load_dataset("fashion-mnist-sample").images[:40], measure="thesis")["unfamiliar"] >= 36


def test_less_than_an_even_chance_is_never_sure(colour_model, photos):
    predictions = [predict_one(colour_model, image, Settings()) for image in photos]
    assert min(each.confidence for each in predictions if each.reading == "sure") >= 0.5
    assert colour_model.card.yardstick.false_alarms > 0.3
