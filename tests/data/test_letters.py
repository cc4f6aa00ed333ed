"""The script that measures how digit models read letters, scribbles and digits. No test needs its fonts."""

import numpy as np
import pytest
import torch

from core import DoubtscopeError, load_dataset, load_image, load_model
from core.measures.uncertainty import decompose
from core.runtime.folders import ROOT
from scripts import hands, measure_letters
from scripts.measure_letters import NO_DIGIT, Group, real, shares
from scripts.measure_uploads import pen


def test_the_imitated_pad_has_the_real_ones_size_and_pen():
    assert (
        f"SIDE = {hands.SIDE}\nconst PEN = {hands.PEN}\n" in (ROOT / "pages/widgets/shared/frontend/pad.js").read_text()
    )
    line = np.asarray(hands.from_strokes(hands.straight((50, 10), (50, 90)), np.random.default_rng(0)))
    assert line.shape == (hands.SIDE, hands.SIDE)
    assert (line[hands.SIDE // 2] > 0).sum() == pytest.approx(hands.PEN, abs=1)


def test_the_shares_are_those_of_reading_each_image(model):
    digits = load_dataset("mnist-sample").take(list(range(20)))
    images = torch.cat([digits.images, load_dataset("characters-sample").images[:20]])
    labels, outcomes = torch.cat([digits.labels, torch.full([20], NO_DIGIT)]), []
    for image, label in zip(images, labels, strict=True):
        parts = decompose(probs := model.predict(image))
        sure = model.card.yardstick.read(float(parts.total), float(parts.epistemic)) == "sure"
        right = bool(probs.mean(0).argmax() == label)
        outcomes.append((sure, right, sure and right))
    assert shares(model, Group(images, labels)) == pytest.approx(np.mean(outcomes, axis=0))
    with pytest.raises(DoubtscopeError, match="ten digits"):
        shares(load_model("cifar10-point"), Group(images, labels))


def test_a_folders_held_out_half_is_prepared_once_until_a_picture_changes(model, tmp_path, monkeypatch):
    monkeypatch.setattr(measure_letters, "CACHE", tmp_path / "cache")
    folder, rng = tmp_path / "mine", np.random.default_rng(0)
    for label in "3W":
        (folder / label).mkdir(parents=True)
        for name in "ab":
            pen(3, rng).save(folder / label / f"{name}.png")
    for kept, digit in ((1, None), (1, None), (2, 8)):
        if digit:
            pen(digit, rng).save(folder / "3/b.png")
        groups = real(folder)
        assert [group.labels.tolist() for group in groups.values()] == [[3], [NO_DIGIT]]
        assert groups["Real digits in mine"].images[0].equal(load_image(folder / "3/b.png", model))
        assert len(list((tmp_path / "cache").iterdir())) == kept
