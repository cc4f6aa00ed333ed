import errno
import multiprocessing
import time
from pathlib import Path

import pytest

from core import DoubtscopeError, load_model
from core.methods.method import recipe_for
from core.methods.model_files import own_model_path, save_model
from core.runtime import jobs
from pages.widgets.train import background_training as runs


def start(name, replace=False, **changes):
    return runs.start(name, "mnist-sample", recipe_for("mnist-sample", "point", **changes), replace=replace)


def wait(until):
    deadline = time.monotonic() + 120
    while not until():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(autouse=True)
def no_runs_left(own_folders):
    yield
    for run in list(runs.runs):
        run.job.cancel()
        runs.forget(run)


@pytest.mark.parametrize("name", ["mnist-point", "../up", "", "a b", ".hidden", "x" * 61])
def test_a_name_that_is_shipped_or_no_name_is_refused(name):
    with pytest.raises(DoubtscopeError):
        start(name)


def test_a_cancelled_killed_or_diverged_run_leaves_the_old_model(model):
    old = save_model(model, own_model_path("mine")).read_bytes()
    with pytest.raises(DoubtscopeError, match="already have"):
        start("mine")
    for stop in (jobs.Job.cancel, lambda _: [child.kill() for child in multiprocessing.active_children()]):
        run = start("mine", replace=True, epochs=10_000)
        wait(run.history)
        stop(run.job)
        wait(run.job.future.done)
        assert run.model is None
    assert run.job.error == "Its process was killed."
    run = start("mine", replace=True, learning_rate=1e6)
    wait(run.job.future.done)
    assert "diverged in epoch 1" in run.job.error
    assert [path.read_bytes() for path in own_model_path("mine").parent.iterdir()] == [old]


def test_a_name_taken_meanwhile_is_not_replaced(model):
    run = start("mine", epochs=3)
    save_model(model, own_model_path("mine"))
    wait(run.job.future.done)
    assert (run.model, len(run.history())) == ("mine-2", 3)
    assert (load_model("mine").fingerprint, load_model("mine-2").members) == (model.fingerprint, 1)


def test_a_progress_file_that_is_held_open_does_not_end_the_run(tmp_path, monkeypatch):
    replace, refused = Path.replace, []

    def held(scratch, path):
        if path.name == runs.HISTORY:
            refused.append(path)
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(scratch, path)

    monkeypatch.setattr(Path, "replace", held)
    monkeypatch.setattr("core.runtime.folders._HELD_SECONDS", ())
    recipe = recipe_for("mnist-sample", "point", epochs=2)
    assert runs._train(tuple, "mnist-sample", recipe, own_model_path("mine"), False, tmp_path) == "mine"
    assert (len(refused), len(load_model("mine").card.lineage.history)) == (2, 2)


def test_a_run_trains_on_the_device_that_it_is_given():
    run = runs.start("mine", "mnist-sample", recipe_for("mnist-sample", "point"), device="cuda:63")
    wait(run.job.future.done)
    assert "cuda" in run.job.error.lower()
