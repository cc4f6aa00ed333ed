"""A classroom under load, on loopback: python -m benchmarks.classroom [load] [memory]

The clock runs from a slider's message to the server's last answer, without the browser's share.
"""

import random
import statistics
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import psutil

from core.runtime.folders import ROOT

from .browser import free_port, serving
from .timing import header, ms, row
from .visitors import Visitor

VISITORS, EVERY_SECONDS, STEPS = 30, 5, 10


@contextmanager
def classroom() -> Iterator[str]:
    port = free_port()
    with serving(
        [sys.executable, "-m", "core", "app", "--classroom", "--no-browser", "--port", str(port)], port, ROOT
    ) as url:
        yield url


def lesson(url: str, number: int, steps: int, pause: float) -> list[float]:
    """One visitor's times. Each has an image and a seed of their own, and must never be shown another's."""
    chance = random.Random(number)
    time.sleep(chance.uniform(0, pause))
    own = {"image": str(10 + number), "seed": str(1 + number)}
    visitor, times = Visitor(url, query="&".join(map("=".join, own.items()))), []
    for step in range(steps):
        time.sleep(pause * chance.uniform(0.8, 1.2))
        times.append(visitor.slide(sigma := (step % 20 + 1) / 20))
        assert visitor.shown["query"] == own | {"gaussian": str(sigma)}, visitor.shown["query"]
    visitor.socket.close()
    return times


def keep_studying(url: str, stop: threading.Event) -> int:
    """Run one study after another until `stop` is set, and give the number of those that ended."""
    visitor, ended = Visitor(url, "hypotheses"), 0
    while not stop.is_set():
        visitor.rerun("new", bool_value=True)
        visitor.rerun("Run the study", trigger_value=True)
        assert visitor.alerts, "The study did not start."
        while visitor.alerts and not stop.wait(5):
            visitor.rerun()
        ended += not visitor.alerts
    visitor.socket.close()
    return ended


def load() -> None:
    with classroom() as url, ThreadPoolExecutor(VISITORS + 1) as threads:
        alone = statistics.median(lesson(url, VISITORS, 30, 0.2))
        studies = threads.submit(keep_studying, url, stop := threading.Event())
        try:
            lessons = list(threads.map(partial(lesson, url, steps=STEPS, pause=EVERY_SECONDS), range(VISITORS)))
        finally:
            stop.set()
        times = [each for visitor in lessons for each in visitor]
        tail = statistics.quantiles(times, n=20)[-1]
        header(
            "One visitor",
            f"{VISITORS} visitors, median",
            "95th percentile",
            "Against one (target 5×)",
            "Studies that ended",
        )
        row(ms(alone), ms(statistics.median(times)), ms(tail), f"{tail / alone:.1f}×", studies.result())


def memory() -> None:
    with classroom() as url:
        [server] = psutil.Process().children()
        header("After", "The server's memory")

        def report(after: str) -> None:
            row(after, f"{server.memory_info().rss / 1e6:,.0f} MB")

        visitor = Visitor(url)
        for step in range(1, 2001):
            visitor.slide((step % 20 + 1) / 20)
            if step in (100, 1000, 2000):
                report(f"{step:,} slider steps")
        for number in range(1, 401):
            lesson(url, number, 1, 0)
            if number % 100 == 0:
                report(f"{number} visitors who came and went")


if __name__ == "__main__":
    parts = {"load": load, "memory": memory}
    for part in sys.argv[1:] or parts:
        parts[part]()
