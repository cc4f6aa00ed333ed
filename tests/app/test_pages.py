import html
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as values
from streamlit.testing.v1 import AppTest

from core import decompose, shift
from core.figures.style import number
from core.runtime.folders import ROOT
from pages.widgets.shared.thesis_examples import EXAMPLES
from pages.widgets.shared.view import DEFAULTS
from pages.widgets.shared.view_url import to_query
from tests.conftest import SHIPPED_METHODS


def opened(script="app.py", **query):
    app = AppTest.from_file(ROOT / script, default_timeout=60)
    app.query_params.update(query)
    return checked(app.run())


def checked(app):
    assert not app.exception
    assert not app.error
    return app


def component(app, field):
    return next(data[field] for each in app.get("bidi_component") if field in (data := json.loads(each.proto.json)))


def below(app):
    return "".join(
        html for each in app.get("bidi_component") if "inquiry" in (html := json.loads(each.proto.json).get("html", ""))
    )


def shown(app, name):
    return html.unescape(re.search(f'data-value="{name}">(.*?)<', component(app, "panels") + below(app))[1])


def click(app, label):
    return checked(next(button for button in app.button if button.label == label).click().run())


@pytest.mark.parametrize("script", ["app.py", "pages/explore.py"])
def test_explore_opens_with_a_result(script):
    app = opened(script)
    assert (app.selectbox("model").value, shown(app, "label")) == ("mnist-open-set", "3")
    assert any("Running on" in caption.value for caption in app.caption)


def test_a_slider_gives_the_librarys_numbers_and_enters_the_url(default_model, digits):
    app = checked(opened().slider("gaussian").set_value(0.6).run())
    assert shown(app, "aleatoric") == number(
        float(decompose(default_model.predict(shift(digits[3], "gaussian", 0.6))).aleatoric)
    )
    assert component(app, "query") == {"gaussian": "0.6"}
    assert shown(opened(gaussian="0.6"), "total") == shown(app, "total")


@pytest.mark.parametrize(("sampling", "distinct"), [("fixed", 1), ("random", 4)])
def test_predict_again(sampling, distinct):
    app = opened(sampling=sampling, gaussian="0.7")
    for _ in range(3):
        click(app, "Predict again")
    strip = re.findall(r'title="epistemic">.*?</i>(.*?)<', component(app, "panels"))
    assert (len(strip), len(set(strip))) == (4, distinct)
    assert ("Heatmaps use fixed draws" in component(app, "panels")) == (sampling == "random")


def test_pin_and_reset():
    app = opened(poisson="0.5", image="7")
    before = shown(app, "total")
    click(app, "Pin to compare").slider("poisson").set_value(0.9).run()
    assert f"<td>{before}</td><td>{shown(app, 'total')}</td>" in component(app, "panels")
    click(app.run(), "Reset")  # After a slider, AppTest holds only the fragment that was redrawn.
    assert (app.slider("poisson").value, shown(app, "label")) == (0, "7")
    assert "Pinned" not in component(app, "panels")


def test_the_gallery_follows_the_model():
    app = checked(opened().selectbox("model").select("cifar10-variational").run())
    assert component(app, "caption") == "CIFAR-10 (embedded sample), label ship"


def test_one_draw_is_not_estimable():
    assert shown(opened(draws="1"), "epistemic") == "not estimable"


def test_figure_5_5_has_two_predictions():
    example = EXAMPLES["5.5"]
    query = to_query(example.view)
    moved = query | {name: str(value) for name, value in example.pinned.items()}
    assert shown(opened(**query), "label") != shown(opened(**moved), "label")


def test_a_link_cannot_name_a_path():
    app = opened(model=str(ROOT / "models/mnist-thesis.safetensors"))
    assert app.selectbox("model").value == "mnist-open-set"
    assert "model" in app.toast[0].value


WORDS = [
    "0",
    "1",
    "-1",
    "0.5",
    "32",
    "33",
    "999",
    "1e99",
    "nan",
    "",
    "<b>",
    "thesis",
    "random",
    "blend",
    "jpeg",
    "False",
]
WORDS += ["cifar10", "cifar10-sample", "cifar10-thesis", "epsilon", "white", "mnist-point", "mnist-closed-form"]
WORDS += ["ua-backprop", "occlusion", "what-if", "maps", "scores", "entropy", "blur", "own"]


@settings(max_examples=25)
@given(values.dictionaries(values.sampled_from(list(DEFAULTS)), values.sampled_from(WORDS), min_size=3))
def test_any_link_gives_a_result(query):
    assert not re.search(r"\bnan\b", re.sub(r'src="[^"]*"', "", component(opened(**query), "panels")))


def test_the_lab_opens_on_the_references_and_switches_measure():
    app = opened("pages/hypotheses.py")
    assert len(app.multiselect("studies").value) == 4
    board = component(app, "html")
    assert board.count('class="badge') == 7 * (1 + 4 * 2) + 3 * 2 * (4 * 2)  # H5 to H7 also for far and near sets.
    assert component(checked(app.selectbox("lab_measure").select("thesis").run()), "html") != board


def test_as_in_the_thesis():
    app = click(opened("pages/hypotheses.py"), "As in the thesis")
    assert (app.multiselect("studies").value, app.selectbox("lab_measure").value) == (
        ["mnist-thesis", "cifar10-thesis"],
        "thesis",
    )
    figures = [found[1] for each in app.markdown if (found := re.match(r"#+ Figure (\S+)\. ", each.value))]
    assert figures == ["4.2", "4.4", "5.1", "5.2", "5.3", "5.4", "5.6", "5.8", "5.9", "A.1", "A.2", "A.3"]
    assert sum("The thesis:" in each.proto.body for each in app.get("html")) == 11


@pytest.mark.parametrize("method", SHIPPED_METHODS)
def test_every_posterior_opens_on_explore(method):
    app = opened(model=f"mnist-{method}", panel="what-if", gaussian="0.1")
    assert shown(app, "label") == "3"
    assert (shown(app, "epistemic") == "not estimable") == (method == "point")
    assert ("draws no weights" in component(app, "panels")) == (method == "closed-form")
    assert app.segmented_control("sampling").disabled == (method in ("point", "ensemble", "sgmcmc", "shift-aware"))


def test_one_click_leads_to_the_thesiss_model_and_back_and_a_slider_leaves_a_trail():
    app = click(opened(data="characters-sample", image="1"), "Try the thesis's model")
    assert (app.selectbox("model").value, shown(app, "reading")) == ("mnist-thesis", "sure")
    app = click(app, "Try the open-set model")
    assert (app.selectbox("model").value, shown(app, "reading")) == ("mnist-open-set", "unfamiliar")
    for sigma in (0.5, 1.0):
        checked(app.run().slider("gaussian").set_value(sigma).run())
    assert len(set(re.search(r'class="trail" d="M(.*?)"', component(app, "panels"))[1].split("L"))) == 3


def test_all_maps_stand_beside_the_baselines_and_a_refusal_names_its_reason():
    panels = below(opened(panel="maps", gaussian="0.6"))
    assert re.findall(r'data-method="(.*?)"', panels)[5:8] == ["gradient", "random", "brightness"]
    assert "sum over classes" in component(opened(method="ua-backprop", measure="thesis"), "panels")


def test_regrads_parts_switch_on_explore(default_model, digits):
    from core import epistemic_score

    app = opened(panel="scores", regrad_copies="False")
    assert shown(app, "regrad") == number(float(epistemic_score(default_model, digits[3], parts=["classes", "layers"])))


def test_compare_gives_each_models_own_numbers(digits):
    from core import load_model

    app = opened("pages/compare.py", models="mnist-laplace,mnist-point,cifar10-point", poisson="0.3")
    assert re.findall(r'data-model="(.*?)"', component(app, "panels")) == ["mnist-laplace", "mnist-point"]
    expected = decompose(load_model("mnist-laplace").predict(shift(digits[3], "poisson", 0.3))).aleatoric
    assert shown(app, "aleatoric") == number(float(expected))


def test_the_leaderboard_ranks_every_method_and_carries_the_caveat():
    app = opened("pages/compare.py", tab="Leaderboard")
    board = next(each.proto.body for each in app.get("html") if 'class="numbers leaderboard"' in each.proto.body)
    names = re.findall(r"<th>mnist-([a-z-]+)", board)
    assert (names[0], sorted(names)) == ("open-set", sorted(SHIPPED_METHODS))
    assert "trained in, not inferred" in board
    assert "Pick" in app.markdown[0].value


def test_the_guides_examples_show_what_its_words_say():
    cards = [json.loads(each.proto.json)["html"] for each in opened("pages/guide.py").get("bidi_component")]
    readings = [re.search(r'data-value="reading">(.*?)<', card)[1] for card in cards]
    assert readings[:5] == ["sure", "ambiguous", "ambiguous", "unfamiliar", "unfamiliar"]
    assert readings[5] == readings[6] != readings[7] == "sure"


def test_the_lessons_show_epistemic_falling_with_data():
    from core.figures.training import lesson_results

    app = opened("pages/train.py", train_tab="Three lessons")
    assert len(app.get("plotly_chart")) == 3
    values = [run["epistemic"] for run in lesson_results()["images"]]
    assert values == sorted(values, reverse=True)


def test_a_bad_training_setting_is_named_and_nothing_starts():
    from pages.widgets.train import background_training as runs

    app = opened("pages/train.py", train_tab="A LeNet")
    app.number_input("train epochs").set_value(0)
    assert "epochs" in click(app, "Train").toast[0].value
    assert not runs.runs
