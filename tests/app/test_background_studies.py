import time

import pytest

from core import DoubtscopeError
from core.study.planning import make_plan
from core.study.storage import open_study
from pages.widgets.hypotheses import background_studies as jobs
from pages.widgets.shared.study_folders import delete_study, own_folder


def started(model, **settings):
    plan = make_plan(model, "mnist-sample", shifts=["box"], **settings)
    jobs.start(plan, jobs.Source(model.name))
    return open_study(own_folder(plan))


def test_a_waiting_study_is_cancelled_at_once_and_another_still_ends(model, own_folders):
    long, waiting = started(model, draws=500), started(model, images=10)
    jobs.cancel(waiting)
    assert (jobs.progress(long).running, jobs.progress(waiting).running) == (True, False)
    delete_study(waiting.folder)
    jobs.cancel(long)
    short, deadline = started(model, images=20), time.monotonic() + 120
    while jobs.progress(short).running and time.monotonic() < deadline:
        time.sleep(0.05)
    assert (short.is_finished, long.is_finished, waiting.folder.exists()) == (True, False, False)


def test_a_study_deleted_while_it_waited_can_be_started_again(model, own_folders):
    long, waiting = started(model, draws=500), started(model, images=10)
    jobs.cancel(waiting)
    delete_study(waiting.folder)
    try:
        assert jobs.progress(started(model, images=10)).running
    finally:
        jobs.cancel(waiting)
        jobs.cancel(long)


def test_only_ones_own_studies_can_be_deleted(own_folders):
    (own_folders / "elsewhere").mkdir()
    with pytest.raises(DoubtscopeError):
        delete_study(own_folders / "elsewhere")
    assert (own_folders / "elsewhere").exists()
