"""From a zip of photos to a model on every page."""

import json
import shutil
import threading
from concurrent.futures import wait
from dataclasses import replace

import pytest
import torch
from torch import nn

from core import load_dataset, load_model
from core.analysis.one_image import predict_one
from core.backbones.hub import files
from core.backbones.hub.pretrained import Pretrained
from core.data.containers.entries import TEST, TRAINING, Listing
from core.methods.model_files import own_model_path
from core.runtime.launch import VARIABLE, Launch
from core.study.album import album_path, open_album
from core.study.mending import BACKBONE
from core.study.risks import stops
from core.study.trial import plainly_sure
from pages.widgets.shared import classroom, download_offer, given_setup, models, worker
from pages.widgets.train.fitting_photos import Order, fit, with_test_split
from tests.app.photos import own_hub as own_hub
from tests.app.photos import photos_zip
from tests.app.photos import stand_in as stand_in
from tests.app.photos import tiny as tiny
from tests.app.test_pages import checked, component, opened, shown

MINE = {"model": "mine", "data": "own", "image": "0"}


def fitted(folder, content, start=None):
    (data := folder / "tints.zip").write_bytes(content)
    order = Order(str(data), [], BACKBONE, None, start)
    return load_model(fit(lambda *_: None, order, own_model_path("mine"), False, folder / "history.json", "cpu"), "cpu")


@pytest.fixture
def mine(stand_in, own_folders):
    return fitted(own_folders, photos_zip())


def settled(app):
    """Run until all that follows a step has arrived, as a browser would."""
    while component(app, "looks"):
        wait([future for name, (_, future) in app.session_state.kept.items() if name.startswith("followed")])
        checked(app.run())
    return app


def texts(app):
    return " ".join(each.value for each in (*app.markdown, *app.caption, *app.warning, *app.error)).replace("\\", "")


@pytest.mark.parametrize(("count", "held_out"), [(1000, 300), (10_000, 1000), (40, 10), (32, 0)])
def test_three_in_ten_are_held_out_and_every_class_is_trained(count, held_out):
    labels = ["rare", *"ab" * count][:count]
    splits = with_test_split(Listing("x", labels, labels, str)).splits or []
    assert splits.count(TEST) in (held_out, held_out - 1)
    assert not splits or splits[0] == TRAINING


def test_the_trial_and_the_guard_use_only_distinct_unseen_photos_and_agree_with_the_library(stand_in, own_folders):
    model = fitted(own_folders, photos_zip(each=60, classes=("green", "blue"), copies=2))
    (setup, trial), data = (album := open_album(album_path("mine"), model)), album.setup.data
    twins = {name[: -len("-0.jpg")] for name in data.files}
    assert len(data) == 2 * len(twins) == 2 * len(trial[0].places)  # A photo whose copy trained is gone, too.
    assert data.images.shape[1:] == (3, 112, 112)
    assert [each.data for each in trial[2:]] == ["cifar10-sample", "letters-sample", "fashion-mnist-sample"]
    for tried in trial[:2]:
        image = tried.settings(1).apply(data.images[tried.places[1]])
        torch.testing.assert_close(
            predict_one(model, image, tried.settings(1)).probs, tried.probs[:, 1], atol=1e-4, rtol=0
        )
        torch.testing.assert_close(
            model.backbone().logits(image[None]).softmax(1)[0], tried.plain[1], atol=1e-4, rtol=0
        )
    assert next(plainly_sure(model, trial)).sum() == (trial[0].readings(model) == 0).sum()
    assert open_album(album_path("mine"), replace(setup.model, card=replace(model.card, input_shape=(3, 9, 9)))) is None


def test_stops_accept_more_as_the_risk_rises_and_say_what_a_lower_one_needs(model, digits):
    labels, probs = load_dataset("mnist-sample").labels[:150], model.predict(digits[:150])
    found = stops(model, probs, labels)
    first = next(place for place, each in enumerate(found) if each.guard)
    assert first > 0 and all("labelled images" in each.why_not for each in found[:first])
    accepted = [int(each.guard.rule(probs).accepted.sum()) for each in found[first:]]
    assert accepted == sorted(accepted)


def test_a_step_takes_one_pass_and_the_maps_follow(mine, monkeypatch):
    app = settled(opened(**MINE))
    assert (component(app, "size"), shown(app, "label") in mine.classes) == ([112, 112], True)
    passes, features, submit = [], Pretrained.features, worker._WORKER.submit
    monkeypatch.setattr(
        Pretrained, "features", lambda self, images: passes.append(len(images)) or features(self, images)
    )
    with monkeypatch.context() as patch:
        patch.setattr("pages.widgets.explore.keeping.when_idle", lambda *arguments: submit(_give_way))
        checked(app.slider("gaussian").set_value(0.4).run())
    assert passes == [1]
    assert "The map follows" in component(app, "panels")
    assert 'data-map="epistemic"' in component(settled(checked(app.run())), "panels")
    assert passes == [1, 1, 1, 1]  # The maps share one forward pass, and "What if" takes two.


def _give_way():
    raise worker.GaveWay


@pytest.mark.parametrize("backward", [False, True])
def test_idle_work_gives_way_to_a_step(backward):
    began = threading.Event()

    def endless():
        output = nn.Tanh()(torch.ones(1, requires_grad=True))
        began.set()
        while True:
            output.backward(retain_graph=True) if backward else nn.Tanh()(output.detach())

    idle = worker.when_idle(endless)
    began.wait()
    assert worker.compute(int, "7") == 7
    assert isinstance(idle.exception(), worker.GaveWay)


def test_the_photos_are_the_owners_alone_and_the_model_outlives_them(mine, monkeypatch):
    assert "&lt;i&gt;red" in component(opened(**MINE, tab="Before and after"), "html")
    with monkeypatch.context() as patch:
        for module in (classroom, models):
            patch.setattr(module, "LAUNCH", Launch(classroom=True, show=["mine"]))
        guest = opened(**MINE, tab="Guard")
        assert (guest.selectbox("model").value, guest.selectbox("gallery").value) == ("mine", "mnist-sample")
        assert not guest.tabs and not any("tints" in each for each in guest.selectbox("gallery").options)
    app = opened(**MINE)
    album_path("mine").write_bytes(b"damaged")
    assert "are damaged" in texts(checked(app.run()))
    train = opened("pages/train.py")
    assert str(album_path("mine")) in texts(train)
    checked(train.button("really photos of mine").click().run())
    assert "not kept here" in texts(checked(app.run()))
    assert (app.selectbox("gallery").value, shown(app, "label") in mine.classes) == ("cifar10-sample", True)
    album_path("mine").touch()
    checked(train.run().button("really mine").click().run())
    assert not (album_path("mine").exists() or own_model_path("mine").exists())


def test_a_model_file_with_data_gets_the_same_tabs_and_no_photo_that_it_saw(mine, own_folders, monkeypatch):
    album_path("mine").unlink()
    for module in (given_setup, models):
        monkeypatch.setattr(module, "LAUNCH", Launch(model="mine", data=str(own_folders / "tints.zip")))
    given_setup._given.cache_clear()
    try:
        app = opened(tab="Guard")
    finally:
        given_setup._given.cache_clear()
    assert "all 18 held-out pictures" in component(app, "html")


def test_a_users_network_keeps_its_predictions(stand_in, own_folders, project, monkeypatch):
    launch = Launch(model=f"{project}/my_net.py:build")
    order = Order(str(project / "val"), [str(project / "other")], BACKBONE, None, launch)
    fit(lambda *_: None, order, own_model_path("mine"), False, own_folders / "history.json", "cpu")
    monkeypatch.setattr(models, "LAUNCH", launch)
    html = component(opened(**MINE, tab="Before and after"), "html")
    assert "the network that you started from" in html
    setup, (clean, _, foreign) = open_album(album_path("mine"), load_model("mine", "cpu", backbone=launch.model))
    assert clean.plain.argmax(1).equal(clean.probs.mean(0).argmax(1))
    assert setup.sets[foreign.data].title == "other"


def test_a_missing_backbone_is_one_click_away_and_no_page_asks_the_hub(mine, stand_in, own_folders):
    shutil.rmtree(own_folders / "hub")
    stand_in.asked.clear()
    for page in ("compare", "triage", "explore"):
        app = opened(f"pages/{page}.py", **MINE, gaussian="0.3")
        assert f"mine needs {BACKBONE}" in texts(app)
    assert not stand_in.asked
    checked(app.button("download wanted").click().run())
    download_offer._downloads[BACKBONE].join()
    checked(app.run())
    assert (app.selectbox("model").value, app.slider("gaussian").value) == ("mine", 0.3)


@pytest.mark.parametrize(
    ("page", "query"),
    [
        ("explore", {"model": "cifar10-familiarity"}),
        ("compare", {"model": "cifar10-point", "models": "cifar10-point,cifar10-familiarity"}),
        ("train", {}),
    ],
)
def test_without_the_hub_extra_a_page_says_what_to_install(monkeypatch, page, query):
    monkeypatch.setattr(files, "LIBRARIES", ("no_such_library",))
    models._model.cache_clear()
    assert 'pip install ".[hub]"' in texts(opened(f"pages/{page}.py", **query))


def test_a_model_that_is_only_listed_is_not_opened(monkeypatch):
    names, load = [], models.load_model
    monkeypatch.setattr(
        models, "load_model", lambda path, *more, **options: names.append(path.stem) or load(path, *more)
    )
    models._model.cache_clear()
    for tab in ("One image", "Leaderboard", "Curves"):
        opened("pages/compare.py", model="cifar10-point", tab=tab)
    assert "cifar10-point" in names and "cifar10-familiarity" not in names


@pytest.mark.parametrize(
    ("content", "line"),
    [(b"text", "not a zip"), (photos_zip(40, ["green"]), "two classes or more"), (photos_zip(3), "has 9 to train on")],
    ids=["no zip", "one class", "too few"],
)
def test_a_bad_zip_gets_one_line(content, line):
    app = opened("pages/train.py").file_uploader("photos zip").set_value(("bad.zip", content, "application/zip")).run()
    assert [line in each.value for each in app.error] == [True]
    assert next(each for each in app.sidebar.button if "fit" in each.label.lower()).disabled


def test_data_without_a_model_is_for_training_unless_the_default_model_reads_it(run, project, monkeypatch, tmp_path):
    launches = []
    monkeypatch.setattr("os.execve", lambda program, command, given: launches.append(json.loads(given[VARIABLE])))
    (tmp_path / "tints.zip").write_bytes(photos_zip())
    assert "opens on Train" in run("app", "--data", "tints.zip")[2]
    assert run("app", "--data", project / "val")[0] == 0
    assert [each["model"] for each in launches] == [None, "mnist-open-set"]
    assert run("app", "--data", "tints.zip", "--classroom")[0] == run("app", "--data", "missing")[0] != 0
