"""A method, a score, a shift, a measure and a heatmap, each added from outside with one line in its registry."""

import json
from dataclasses import dataclass

import pandas as pd
import pytest
import streamlit as st
import torch
from streamlit.testing.v1 import AppTest

from core import DoubtscopeError, audit, load_model
from core.analysis.one_image import predict_one
from core.analysis.settings import Settings
from core.attribution import HEATMAPS
from core.attribution.maps import Heatmap
from core.backbones.backbone import Head
from core.data.shifts import SHIFTS
from core.data.shifts.applying import Shift
from core.measures import MEASURES
from core.measures.uncertainty import Measure
from core.methods import METHODS, point
from core.methods.method import Method
from core.runtime.folders import ROOT
from core.scores import SCORES
from core.scores.score import Score
from core.study.storage import REFERENCES, open_study

UPLOAD = ROOT / "tests/uploads/three-white-on-black.png"
st.get_option("server.address")  # Streamlit reads its settings once, and must do so in the project's folder.


@dataclass(frozen=True, eq=False)
class Tempered(Head):
    """Each draw divides the logits by a random temperature."""

    kind = "tempered"
    width: torch.Tensor
    shapes = property(lambda self: [()])

    def draw(self, count, generator):
        return self.matrix * (self.width * torch.randn(count, 1, 1, generator=generator)).exp()

    def independent_logits(self, features, normals):
        return features @ self.matrix.T * (self.width * normals[..., :1].transpose(0, 1)).exp()


def fit_tempered(task, backbone):
    yield Tempered(backbone.last_layer, torch.tensor(0.5)), {}


def spread_of_the_top_class(probs):
    top = probs.take_along_dim(probs.mean(0).argmax(1)[None, :, None], dim=2)[..., 0]
    return (top * (1 - top)).mean(0), top.var(0, correction=0)


@pytest.fixture(autouse=True)
def extensions(monkeypatch, own_folders):
    method = Method("a random temperature", point.RECIPES, (Tempered,), fit_head=fit_tempered, builds_on="point")
    monkeypatch.setitem(METHODS, "tempered", method)
    monkeypatch.setitem(SCORES, "ink", Score("Amount of ink", lambda model, images, options: images.mean((1, 2, 3))))
    monkeypatch.setitem(
        SHIFTS, "dim", Shift("Dimming", "share lost", (0, 0.5, 1), 1, lambda x, level, _: x * (1 - level))
    )
    monkeypatch.setitem(MEASURES, "top", Measure(spread_of_the_top_class, lambda classes: 0.25))
    monkeypatch.setitem(
        HEATMAPS, "pixels", Heatmap("Plain pixels", lambda _, image, __: image.expand(3, -1, -1).clone())
    )


def train_tempered(run):
    assert run("train", "--data", "mnist-sample", "--method", "tempered", "--epochs", 3)[0] == 0
    return "my-mnist-sample-tempered"


def test_the_commands_and_a_study_have_them(run, tmp_path):
    name = train_tempered(run)
    status, out, _ = run("predict", UPLOAD, "--model", name, "--json", "--scores", "ink", "--measure", "top")
    answer = json.loads(out)
    assert (status, answer["label"]) == (0, "3")
    assert 0.05 < answer["ink"] < 0.25
    assert answer["total"] == pytest.approx(max(answer["probabilities"]) * (1 - max(answer["probabilities"])), abs=1e-6)
    assert run("explain", UPLOAD, "--model", name, "--method", "pixels,gradient", "--out", "maps.png")[0] == 0

    options = "--images 100 --draws 3 --sampling fixed --shifts dim --measure top --scores ink"
    assert run("study", "--model", name, "--out", "study", *options.split())[0] == 0
    accuracy = pd.read_csv("study/curves.csv").query("shift == 'dim' and measure == 'top' and metric == 'accuracy'")
    assert accuracy["mean"].iloc[0] > 0.7 > 0.3 > accuracy["mean"].iloc[-1]
    [decision] = json.loads((tmp_path / "study/verdicts.json").read_text())["decisions"]
    assert decision["catches"]["foreign"]["ink"]["weakest"] == "characters-sample"  # Letters and photos have more ink.
    assert "Dimming" in (tmp_path / "study/report.html").read_text(encoding="utf-8")


def page(name, **query):
    app = AppTest.from_file(ROOT / "app.py", default_timeout=120)
    app.query_params.update(query)
    app = app.run() if name == "explore" else app.switch_page(f"pages/{name}.py").run()
    assert not app.exception
    assert not app.error
    return app


def test_the_pages_have_them(run):
    choices = {"other": "dim", "level": "0.5", "measure": "top", "method": "pixels", "panel": "scores"}
    explore = page("explore", model=train_tempered(run), **choices)
    shown = " ".join(str(each.proto) for each in explore.get("bidi_component"))
    assert "Plain pixels" in shown
    assert "Amount of ink" in shown
    result = explore.session_state.shown
    assert (result.model.card.lineage.method, result.settings.measure) == ("tempered", "top")
    assert float(result.image.max()) == pytest.approx(0.5, abs=0.01)
    assert "tempered" in page("train", train_tab="A LeNet").selectbox(key="train method").options


def test_what_was_stored_before_them_is_still_whole(tmp_path):
    assert predict_one(load_model("mnist-point"), torch.zeros(1, 32, 32), Settings(measure="top")).reading
    reference = open_study(REFERENCES / "mnist-thesis")
    assert "top" not in reference.measures
    assert "dim" not in reference.plan.levels
    page("hypotheses", lab_measure="top")
    page("compare", measure="top", tab="Leaderboard")

    settings = {"quick": True, "images": 10, "say": str}
    top = MEASURES.pop("top")
    audit("mnist-point", "mnist-sample", tmp_path / "old", **settings)
    MEASURES["top"] = top
    with pytest.raises(DoubtscopeError, match="from before the top measure"):
        audit("mnist-point", "mnist-sample", tmp_path / "old", measures="top", **settings)
