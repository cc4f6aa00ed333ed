"""Shifts and measures that a program adds must reach its workers, and must not spoil its studies for others."""

import torch
from torch import nn

from core import audit, wrap
from core.data.shifts import SHIFTS
from core.data.shifts.applying import Shift, levels_for
from core.figures.report import report_html
from core.measures import MEASURES
from core.measures.uncertainty import Measure
from core.methods.fitting import train
from core.methods.method import recipe_for
from core.study.storage import open_study


def dimming():
    return Shift("Dimming", "share lost", (0, 0.5, 0.9), 1, lambda images, level, options: images * (1 - level))


def test_levels_in_pixels_keep_their_fractions_unless_they_must_be_whole(monkeypatch):
    monkeypatch.setitem(SHIFTS, "wobble", Shift("Wobble", "pixels", (0, 0.25, 0.5, 1.5), None, dimming().apply))
    assert levels_for("wobble", 32) == (0, 0.25, 0.5, 1.5)
    assert levels_for("wobble", 64) == (0, 0.5, 1, 3)
    assert repr(levels_for("translation", 28)) == "(0.0, 2.0, 4.0, 5.0, 7.0, 9.0, 10.0)"
    assert repr(levels_for("box", 28)) == "(0, 9, 11, 14, 17, 19, 22, 24, 27)"


def test_a_study_opens_without_the_shift_that_it_ran(monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setitem(SHIFTS, "dimming", dimming())
        audit("mnist-point", "mnist-sample", tmp_path, quick=True, images=20, shifts=["dimming"], say=str)
    assert "dimming 0.5" in report_html(open_study(tmp_path), ["variance"])


def test_a_worker_gets_added_entries_and_a_head_on_a_module(monkeypatch, tmp_path):
    spread = Measure(lambda probs: (1 - probs.amax(2).mean(0), probs.std(0).sum(1)), lambda classes: 1)
    monkeypatch.setitem(SHIFTS, "dimming", dimming())
    monkeypatch.setitem(MEASURES, "spread", spread)
    torch.manual_seed(0)
    start = wrap(nn.Sequential(nn.Flatten(), nn.Linear(64, 2)), (1, 8, 8), device="cpu")
    seen, unseen = ((torch.rand(40, 1, 8, 8), torch.arange(40) % 2) for _ in range(2))
    model = train(seen, recipe_for("own", "laplace"), start=start)
    settings = {"quick": True, "shifts": ["dimming"], "measures": ["spread"], "skip_check": True, "say": str}
    here = audit(model, unseen, tmp_path / "here", **settings)
    there = audit(model, unseen, tmp_path / "there", workers=1, worker_device="cpu", **settings)
    for condition in here.plan.conditions:
        torch.testing.assert_close(there.record(condition), here.record(condition), atol=1e-6, rtol=1e-4)
