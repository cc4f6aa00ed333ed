"""The pages, for a study with the user's own functions or with no shift, and for a function as the model."""

import pytest

from core import wrap
from core.runtime.folders import home_folder
from core.study.run import run_study
from tests.app.test_given_model import start_with  # noqa: F401
from tests.app.test_pages import checked, opened, shown
from tests.study.test_plugged import fog, ink, planned


@pytest.mark.parametrize("shifts", [{"My fog": fog}, {}])
def test_the_hypotheses_page_shows_a_study_without_its_code(shifts, model, own_folders):
    plan = planned(model, shifts=shifts, scores={"My ink": ink})
    run_study(model, plan, home_folder() / "studies" / plan.id)
    app = opened("pages/hypotheses.py", tab="Beyond the thesis")
    checked(app.multiselect("studies").set_value([plan.id]).run())
    assert any("My ink" in each.proto.body for each in app.get("html"))
    app.session_state.topic = "More shifts"
    charts = checked(app.run()).get("plotly_chart")
    assert ["My fog" in each.proto.spec for each in charts] == [True] * len(shifts)
    for tab in ("Verdicts", "The thesis's figures", "Studies and files"):
        app.session_state.tab = tab
        checked(app.run())


def test_explore_opens_with_a_function(start_with, model):  # noqa: F811
    start_with(wrap(lambda images: model.predict(images, 4), size=(1, 32, 32), name="mine"))
    assert shown(opened(heatmaps="True"), "label") in model.classes
