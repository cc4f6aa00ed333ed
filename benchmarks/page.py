"""A slider step in Chromium, against an empty page with our config: python -m benchmarks.page

The clock runs in the browser, from the release of the slider to the first frame that has the new text and whose
heatmaps are decoded. Every step is computed afresh.
"""

import shutil
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Browser, Page

from core.folders import ROOT

from .browser import chromium, streamlit
from .timing import header, ms, row

EMPTY_PAGE = """
import streamlit as st
import torch

st.html(f'<p data-value="total">{st.slider("Gaussian noise", 0.0, 1.0, step=0.05)}</p>')
"""
VALUE = "[data-value=total]"
WATCH = """(value) => {
  const text = () => document.querySelector(value)?.textContent
  const before = text()
  window.step = new Promise((done) => {
    let began
    addEventListener("pointerup", () => (began = performance.now()), { once: true, capture: true })
    const observer = new MutationObserver(async () => {
      if (text() === before) return
      observer.disconnect()
      await Promise.all([...document.querySelectorAll(".map img")].map((image) => image.decode()))
      requestAnimationFrame(() => done(performance.now() - began))
    })
    observer.observe(document.body, { subtree: true, childList: true, characterData: true })
  })
}"""


def step_seconds(page: Page) -> float:
    slider = page.get_by_test_id("stSlider").first
    thumb = slider.get_by_test_id("stSliderThumbValue")
    track, times = slider.bounding_box(), []
    assert track
    for step in [*range(4, 19), *range(17, 2, -1)]:
        label = thumb.bounding_box()
        assert label
        y = label["y"] + label["height"] + 6
        page.evaluate(WATCH, VALUE)
        page.mouse.move(label["x"] + label["width"] / 2, y)
        page.mouse.down()
        page.mouse.move(track["x"] + track["width"] * step / 20, y)
        page.wait_for_timeout(50)
        page.mouse.up()
        times.append(page.evaluate("window.step") / 1000)
        page.wait_for_timeout(200)
    return statistics.median(times)


def measure(browser: Browser, script: Path, *queries: str) -> list[float]:
    """The time from the server's start to the first result, and then a step's under each query."""
    began = time.perf_counter()
    times: list[float] = []
    with streamlit(script) as url:
        for query in queries:
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            page.goto(url + query)
            page.wait_for_selector(VALUE, timeout=60_000)
            times += [] if times else [time.perf_counter() - began]
            page.wait_for_timeout(1000)
            times.append(step_seconds(page))
            page.close()
    return times


def main() -> None:
    cases = {
        "Explore as it opens": "",
        "Random sampling": "?sampling=random",
        "CIFAR-10 model": "?model=cifar10-variational&data=cifar10-sample",
        "100 draws": "?draws=100",
    }
    with chromium() as browser, TemporaryDirectory() as folder:
        shutil.copytree(ROOT / ".streamlit", Path(folder, ".streamlit"))
        (empty := Path(folder, "empty.py")).write_text(EMPTY_PAGE)
        empty_start, baseline = measure(browser, empty, "")
        start, *steps = measure(browser, ROOT / "app.py", *cases.values())
    header("Page", "Slider step", "Against the empty page (target 3× at T = 15)")
    row("Empty", ms(baseline), "")
    for name, duration in zip(cases, steps, strict=True):
        row(name, ms(duration), f"{duration / baseline:.1f}×")
    print(f"\nServer start to first result: {start:.1f} s, against {empty_start:.1f} s for the empty page.")


if __name__ == "__main__":
    main()
