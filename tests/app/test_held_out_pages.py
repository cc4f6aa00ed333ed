"""A model that was trained without a class, on the pages."""

import pytest

from core import load_model, train
from core.methods.model_files import own_model_path
from pages.widgets.train.fitting_photos import Order, fit
from tests.app.photos import BACKBONE, photos_zip
from tests.app.photos import own_hub as own_hub
from tests.app.photos import stand_in as stand_in
from tests.app.photos import tiny as tiny
from tests.app.test_pages import component, opened


@pytest.fixture
def no_three(own_folders):
    return train("mnist-sample", "dropout", hold_out=3, epochs=1, out=own_model_path("mine"), device="cpu", say=str)


def test_explore_offers_the_class_as_near_and_states_the_misses(no_three):
    app = opened(model="mine", data="near-1", image="0")
    options = app.selectbox(key="gallery").options
    assert "Near foreign: class 3 (held out)" in options
    assert not any("oreign: MNIST" in each for each in options)
    assert no_three.card.yardstick.statement in component(app, "panels")


def test_a_fit_to_photos_holds_a_class_out_and_measures_other_things(stand_in, own_folders, project):
    (data := own_folders / "tints.zip").write_bytes(photos_zip(24))
    order = Order(str(data), [str(project / "other")], BACKBONE, None, None, ["blue"])
    model = load_model(fit(lambda *_: None, order, own_model_path("mine"), False, own_folders / "log", "cpu"), "cpu")
    assert model.classes == ("<i>red", "green")
    assert [each[:2] for each in model.card.yardstick.missed] == [("blue (held out)", True), ("other", False)]
    assert "Near foreign: blue (held out)" in opened(model="mine", data="own").selectbox(key="gallery").options
