import base64
import io
import re
from html import escape
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

from benchmarks.peers import plain_lenet
from core import (
    audit,
    decompose,
    evaluate,
    explain,
    guard,
    load_dataset,
    load_guard,
    load_model,
    open_study,
    train,
    wrap,
)
from core.figures.style import number
from core.study.plan import Condition

ODD = "<i>$x$ & y"
CLASSES = [*"012", ODD, *"456789"]
PLAIN = {"div", "p", "b", "br", "small", "img", "table", "thead", "tbody", "tr", "th", "td"}
DIGITS = load_dataset("mnist-sample")


def shown(result):
    """Its HTML, once that is known to be plain, offline and of no colour, and its repr to be one short line."""
    html, parser, tags = result._repr_html_(), HTMLParser(), {}
    parser.handle_starttag = lambda tag, attributes: tags.setdefault(tag, []).append(dict(attributes))
    parser.feed(html)
    assert set(tags) <= PLAIN and "color" not in html and "tex2jax_ignore" in tags["div"][0]["class"]
    assert all(each["src"].startswith("data:image/") for each in tags.get("img", []))
    assert len(repr(result)) < 160 and "\n" not in repr(result)
    return html


def pictures(html):
    return [*map(base64.b64decode, re.findall(r'base64,([^"]+)', html))]


@pytest.fixture(scope="module")
def network():
    point = load_model("mnist-point", "cpu")
    return wrap(plain_lenet(point.weights()), (1, 32, 32), point.standardise, CLASSES, device="cpu")


def test_every_kind_of_model_shows_itself(network):
    taught = load_model("mnist-shift-aware", "cpu")
    assert taught.card.lineage.caveat in shown(taught) and f"{taught.card.figures['test'].accuracy:.2%}" in shown(
        taught
    )
    assert escape(ODD) in shown(network) and "Recognised as" in shown(network)
    frozen = train((DIGITS.images[:100], DIGITS.labels[:100]), "point", backbone="mnist-point", device="cpu", say=str)
    assert re.search("Fitted on.*mnist-point", shown(frozen))
    function = wrap(lambda images: images.flatten(1)[:, :10].softmax(1), size=8, classes=CLASSES)
    assert "a function" in shown(function) and "8x8" in repr(function)


def test_a_network_from_the_hub_shows_a_few_of_its_classes(hub):
    assert "and 990 more" in shown(load_model("timm/resnet18.a1_in1k", "cpu"))


def test_a_network_that_cannot_run_yet_says_why():
    module = nn.Sequential(nn.Flatten(), nn.Linear(64, 3))
    assert "takes its size from the images" in shown(wrap(module, device="cpu"))
    assert "failed on images" in shown(wrap(module, device="cpu").told(shape=(1, 5, 5)))


def test_a_study_shows_its_verdicts_their_caveat_and_its_curves():
    study = open_study("mnist-shift-aware")
    html = shown(study)
    assert study.plan.caveat in html and "caveat" in repr(study)
    assert html.count(">holds<") >= 14 and "holds: H1 H2" in repr(study)
    first = ElementTree.fromstring(pictures(html)[0]).find(".//{*}polyline")
    heights = [1 - float(point.split(",")[1]) / 110 for point in first.get("points").split()]
    curve = [Condition("fixed", "gaussian", level) for level in study.plan.levels["gaussian"]]
    assert heights == pytest.approx([study.mean(each, "accuracy", "variance")[0] for each in curve], abs=1e-3)


def test_a_sets_name_stays_text_in_a_studys_picture(model, tmp_path):
    (tmp_path / "a&b $x$").mkdir()
    for index in range(3):
        Image.fromarray(DIGITS.pixels[index].squeeze().T).save(tmp_path / f"a&b $x$/{index}.png")
    options = {"quick": True, "images": 4, "draws": 1, "shifts": "box", "skip_check": True, "say": str}
    html = shown(audit(model, out=tmp_path / "out", foreign=tmp_path / "a&b $x$", **options))
    assert "a&b $x$" in ElementTree.fromstring(pictures(html)[0]).itertext()
    assert "A verdict needs 100 images" in html


def test_a_comparison_shows_its_table_and_the_methods_that_failed(model):
    probs = model.predict(DIGITS.images[:50], 2)
    html = shown(evaluate({ODD: probs, "flat": probs * 0 + 0.1, "logits": probs - 1}, DIGITS.labels[:50], say=str))
    assert f"<th>{escape(ODD)}</th>" in html and "having failed: logits" in html


def test_heatmaps_show_the_image_the_likeliest_evidence_and_every_scale(network):
    image = DIGITS.images[DIGITS.labels == 3][0]
    html = shown(maps := explain(network, image, 3))
    assert re.findall("Evidence for ([^<]+)", html)[0] == escape(ODD)
    first, *others = (Image.open(io.BytesIO(each)) for each in pictures(html))
    assert np.array(first)[::5, ::5, 0] == pytest.approx(255 * image[0].numpy(), abs=0.51)
    assert len(others) == 8
    assert f"0 to s.d. {number(float(maps.epistemic.flatten().sort().values[1018].sqrt()))}" in html
    assert "not estimable" in shown(explain(network, image, 1, method="gradient"))


def test_a_guard_and_its_answers_show_themselves(network, tmp_path):
    check = guard(network, "mnist-sample", 0.1, images=200, draws=2, shifts="box", foreign="letters-sample", say=str)
    assert check.statement in shown(check) and check.statement in repr(check) and ">box<" in shown(check)
    assert check.statement in shown(load_guard(check.save(tmp_path / "guard.json"), network))
    answers = check(DIGITS.images[DIGITS.labels == 3][:12])
    assert escape(ODD) in shown(answers) and "And 2 more" in shown(answers)
    assert f"{int(answers.accepted.sum())} of 12 accepted" in repr(answers)


def test_other_results_have_a_short_repr():
    assert repr(DIGITS) == "<Data set: MNIST (embedded sample); 1,000 images; 10 classes>"
    parts = decompose(torch.tensor([[[1.0, 0]] * 500, [[0, 1.0]] * 500]))
    assert repr(parts) == "<Uncertainty: 500 images; mean aleatoric 0; mean epistemic 0.5; mean total 0.5>"
