"""Paired comparisons on the Compare page. Jobs run at once here, and the browser test has the real process."""

import pickle
import re
import shutil
import time
from concurrent.futures import Future

import pytest

from core import open_comparison
from core.runtime import jobs
from core.runtime.launch import Launch
from core.study.comparison.comparing import Comparing
from pages.widgets.compare import background_comparison, comparisons
from pages.widgets.shared import background, classroom, given_setup, models
from tests.app.test_pages import checked, click, opened
from tests.app.test_photos import mine as mine
from tests.app.test_photos import own_hub as own_hub
from tests.app.test_photos import stand_in as stand_in
from tests.app.test_photos import tiny as tiny

START = "Compare on the same images"


@pytest.fixture(autouse=True)
def at_once(monkeypatch, own_folders):
    def submit(folder, work, *arguments):
        (future := Future()).set_result(pickle.loads(pickle.dumps(work(int, *pickle.loads(pickle.dumps(arguments))))))
        return jobs.Job(future, time.time(), None)

    monkeypatch.setattr(jobs, "submit", submit)
    yield
    given_setup._given.cache_clear()


@pytest.fixture
def launch(monkeypatch):
    def launch(**options):
        given_setup._given.cache_clear()
        for module in (background, background_comparison, classroom, comparisons, given_setup, models):
            monkeypatch.setattr(module, "LAUNCH", Launch(**options))

    return launch


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("elsewhere") / "for-the-paper"
    Comparing("mnist-sample", folder, quick=True, images=30, shifts=[]).run({"<i>one": "mnist-point"})
    return folder


def leaderboard(**query):
    return opened("pages/compare.py", tab="Leaderboard", **query)


def tables(app, kind):
    return [each.proto.body for each in app.get("html") if re.search(f'class="[a-z]+ {kind}"', each.proto.body)]


def rows(app):
    [table] = tables(app, "paired")
    return re.findall(r"<tr>\s*<th>(.*?)</th>", table)


def test_the_button_replaces_the_leaderboard_with_the_table_that_the_call_gives(own_folders):
    app = leaderboard(models="mnist-laplace,mnist-point")
    assert tables(app, "leaderboard") and not tables(app, "paired")
    click(app, START)
    assert (rows(app), tables(app, "leaderboard")) == (["mnist-laplace", "mnist-point"], [])
    assert rows(leaderboard(table=app.query_params["table"])) == rows(app)
    shown = open_comparison(own_folders / "home/comparisons/mnist-quick").table.drop(columns="milliseconds")
    called = Comparing("mnist-sample", quick=True, in_memory=True).run(rows(app))
    assert shown.equals(called.table.drop(columns="milliseconds"))
    assert f"{shown.loc['mnist-point', 'auroc_far_noisy']:.3f}" in tables(app, "paired")[0]

    assert tables(click(app, r"Delete mnist\-quick for good"), "leaderboard")
    assert not list(own_folders.glob("home/comparisons/*/*"))


def test_the_command_lines_network_meets_a_shipped_model_on_the_users_images(launch, project):
    launch(model=f"{project}/my_net.py:build", data=str(project / "val"), foreign=[str(project / "other")])
    app = leaderboard()
    [picker] = (each for each in app.pills if each.label == "Models")
    click(checked(picker.select("mnist-point").run()), START)
    assert len(rows(app)) == 2 and rows(app)[1] == "mnist-point"
    assert "120 images (val)" in tables(app, "paired")[0]


def test_a_model_from_the_train_page_is_compared_on_its_kept_photos(mine):
    assert rows(click(leaderboard(model="mine"), START)) == ["mine"]


def test_a_classroom_sees_only_what_was_named_and_writes_nothing(launch, stored, own_folders):
    shutil.copytree(stored, own_folders / "home/comparisons/secret")
    before = sorted(own_folders.rglob("*"))
    launch(classroom=True, show=[str(stored)])
    app = leaderboard(models="mnist-point", table="secret")
    [chooser] = (each for each in app.pills if each.label == "Table")
    assert chooser.options[1:] == [r"for\-the\-paper"]
    assert rows(leaderboard()) == ["&lt;i&gt;one"]
    assert rows(click(app, START)) == ["mnist-point"]
    assert not any("Delete" in each.label for each in app.button)
    assert not tables(leaderboard(table=app.query_params["table"]), "paired")  # Another visitor cannot see it.
    assert sorted(own_folders.rglob("*")) == before


def test_a_damaged_comparison_is_one_line_without_a_path_and_can_be_deleted(own_folders):
    (folder := own_folders / "home/comparisons/broken").mkdir(parents=True)
    (folder / "comparison.json").write_text("{")
    app = leaderboard()
    next(each for each in app.pills if each.label == "Table").set_value("broken").run()
    assert [each.value for each in app.error] == [r"broken holds no comparison that can be read\."]
    click(app, "Delete broken for good")
    assert not folder.exists()


def test_the_app_command_takes_a_comparisons_folder_and_refuses_another(run, stored, monkeypatch):
    monkeypatch.setattr("os.execve", lambda *arguments: None)
    assert not run("app", "--show", stored)[0]
    status, _, err = run("app", "--show", stored.parent)
    assert (status, "no comparison there" in " ".join(err.split())) == (2, True)
