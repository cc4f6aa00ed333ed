import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.classroom import classroom, keep_studying, lesson


def test_thirty_visitors_and_a_study_get_no_error_and_only_their_own_settings():
    with classroom() as url, ThreadPoolExecutor(31) as threads:
        study = threads.submit(keep_studying, url, stop := threading.Event())
        try:
            lessons = list(threads.map(partial(lesson, url, steps=2, pause=0), range(30)))
        finally:
            stop.set()
        study.result()
    assert [len(steps) for steps in lessons] == [2] * 30
