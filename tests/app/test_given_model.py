"""The app when it is started with a model and no data."""

import io
from dataclasses import replace

import pytest
import torch
from torch import nn

from core import wrap
from core.data.framing import Framing
from core.figures.questions import PANELS
from core.runtime.folders import ROOT
from core.runtime.launch import Launch
from pages.widgets.shared import given_setup, models
from pages.widgets.triage.uploader import _limits
from pages.widgets.triage.uploads import list_uploads
from tests.app.test_pages import below, checked, component, opened, shown

PHOTO = ROOT / "tests/uploads/six-photo.jpg"


@pytest.fixture
def start_with(monkeypatch):
    def start_with(model):
        for module in (given_setup, models):
            monkeypatch.setattr(module, "LAUNCH", Launch(model=model.name))
        monkeypatch.setattr(given_setup, "open_model", lambda *arguments: model)

    given_setup._given.cache_clear()
    yield start_with
    given_setup._given.cache_clear()


@pytest.fixture
def network(start_with):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        module = nn.Sequential(nn.Conv2d(3, 4, 8, 8), nn.ReLU(), nn.Flatten(), nn.Linear(400, 1000))
    start_with(model := replace(wrap(module, 80, device="cpu", name="some/net"), framing=Framing(0.9)))
    return model


def test_explore_asks_for_an_upload_and_answers_it(network):
    app = opened()
    assert (app.selectbox("model").value, app.session_state.source) == ("some/net", "Upload")
    assert shown(app, "label") in network.classes
    assert 'data-value="reading"' not in component(app, "panels")
    assert any("--data FOLDER" in each.value.replace("\\", "") for each in app.caption)
    checked(app.file_uploader("file").set_value((PHOTO.name, PHOTO.read_bytes(), "image/jpeg")).run())
    assert app.session_state.prepared[2].how == "framed"


@pytest.mark.parametrize("panel", PANELS)
def test_every_panel_opens_without_clean_images(network, panel):
    assert below(opened(panel=panel, heatmaps="True", draws="2"))


@pytest.mark.parametrize("page", ["guide", "compare", "hypotheses", "train"])
def test_the_other_pages_open(network, page):
    assert opened(f"pages/{page}.py").main.children


def test_triage_classifies_without_readings(network):
    app = opened("pages/triage.py")
    app.session_state.batch = list_uploads([(PHOTO.name, io.BytesIO(PHOTO.read_bytes()))], _limits())
    assert any("1 classified" in each.value for each in checked(app.run()).markdown)


def test_a_link_cannot_name_another_network(network):
    assert opened(model="timm/resnet18.a1_in1k").selectbox("model").value == "some/net"


def test_controls_that_cannot_change_the_draws_are_disabled(start_with, model):
    why = "Its draws are laid out evenly."
    start_with(replace(model, name="even", card=replace(model.card, why_not_random=why)))
    app = opened()
    app.session_state.more = True
    app = checked(app.run())
    again = next(each for each in app.button if each.label == "Predict again")
    for control in (again, app.number_input("seed"), app.segmented_control("sampling")):
        assert (control.disabled, control.help) == (True, why)
