"""A slider step in Chromium, against an empty page with our config: python -m benchmarks.page

The clock runs in the browser, from the release of the slider to the first frame that has the new text and whose
heatmaps are decoded. Every step is computed afresh.

With `--model FILE --data FOLDER` it measures only that model of photos. Its step ends with the new numbers, as its maps
follow. Each step comes 200 ms after the last, while the maps of that one are still being computed.
"""

import argparse
import math
import shutil
import statistics
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Browser, Page

from core.runtime.folders import ROOT

from .browser import chromium, doubtscope_app, streamlit
from .timing import header, ms, row
from .wide import large_photo

EMPTY_PAGE = """
import streamlit as st
import torch

st.html(f'<p data-value="aleatoric">{st.slider("Gaussian noise", 0.0, 1.0, step=0.05)}</p>')
"""
VALUE = "[data-value=aleatoric], [data-value=epistemic]"
COUNT = """(value) => {
  let last
  window.changes = -1
  new MutationObserver(() => {
    const text = document.querySelector(value).textContent
    window.changes += text !== last
    last = text
  }).observe(document.body, { subtree: true, childList: true })
}"""
WATCH = """([value, untilMaps]) => {
  const text = () => [...document.querySelectorAll(value)].map((each) => each.textContent).join()
  const before = text()
  window.step = new Promise((done, fail) => {
    setTimeout(() => fail(new Error("the page did not change")), 10000)
    let began
    addEventListener("pointerup", () => (began = performance.now()), { once: true, capture: true })
    const observer = new MutationObserver(async () => {
      if (text() === before || (untilMaps && document.querySelector(".awaited"))) return
      observer.disconnect()
      await Promise.all([...document.querySelectorAll("[data-map] img")].map((image) => image.decode()))
      requestAnimationFrame(() => done(performance.now() - began))
    })
    observer.observe(document.body, { subtree: true, childList: true, characterData: true })
  })
}"""


def step_seconds(page: Page, until_maps: bool = False) -> float:
    slider = page.get_by_test_id("stSlider").first
    thumb = slider.get_by_test_id("stSliderThumbValue")
    track, times = slider.bounding_box(), []
    assert track
    for step in [*range(4, 19), *range(17, 2, -1)]:
        label = thumb.bounding_box()
        assert label
        y = label["y"] + label["height"] + 6
        page.evaluate(WATCH, [VALUE, until_maps])
        page.mouse.move(label["x"] + label["width"] / 2, y)
        page.mouse.down()
        page.mouse.move(track["x"] + track["width"] * step / 20, y)
        page.wait_for_timeout(50)
        page.mouse.up()
        times.append(page.evaluate("window.step") / 1000)
        page.wait_for_timeout(200)
    return statistics.median(times)


def drag_rate(page: Page) -> float:
    """New numbers a second, while the box is dragged to and fro."""
    stage = page.locator(".stage").bounding_box()
    assert stage
    page.evaluate(COUNT, VALUE)
    x, y, began = stage["x"] + stage["width"] / 2, stage["y"] + stage["height"] / 2, time.perf_counter()
    page.mouse.move(x, y)
    page.mouse.down()
    while (spent := time.perf_counter() - began) < 4:
        page.mouse.move(x + 60 * math.sin(3 * spent), y + 60 * math.cos(4 * spent))
        page.wait_for_timeout(10)
    page.mouse.up()
    return page.evaluate("window.changes") / spent


def upload_seconds(page: Page) -> float:
    page.get_by_role("radio", name="Upload").click()
    chooser, file = page.locator("input[type=file]"), large_photo()
    chooser.wait_for(state="attached")
    began = time.perf_counter()
    chooser.set_input_files({"name": "large.jpg", "mimeType": "image/jpeg", "buffer": file})
    page.get_by_text("Your upload").wait_for()
    return time.perf_counter() - began


def visit(browser: Browser, url: str) -> Page:
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.goto(url)
    page.wait_for_selector(VALUE, timeout=60_000)
    return page


def start_seconds(browser: Browser, script: Path) -> float:
    """From the server's start to the first result: the median of three."""
    times = []
    for _ in range(3):
        began = time.perf_counter()
        with streamlit(script) as url:
            page = visit(browser, url)
            times.append(time.perf_counter() - began)
            page.close()
    return statistics.median(times)


def on_page(browser: Browser, url: str, measure: Callable[[Page], float]) -> float:
    with closing(visit(browser, url)) as page:
        page.wait_for_timeout(1000)
        return measure(page)


def photos(model: str, data: str) -> None:
    with chromium() as browser, doubtscope_app("--model", model, "--data", data) as url:
        header("A model of photos", "Measured")
        row("Slider step (target 300 ms)", ms(on_page(browser, url, step_seconds)))
        row("From the step to its maps", ms(on_page(browser, url, lambda page: step_seconds(page, until_maps=True))))
        rate = on_page(browser, f"{url}?box=44&left=34&top=34&gaussian=0.3", drag_rate)
        row("Dragging the box", f"{rate:.1f} updates a second")


def shipped() -> None:
    cases = {
        "Explore as it opens": "",
        "Random sampling": "?sampling=random",
        "CIFAR-10 model": "?model=cifar10-variational&data=cifar10-sample",
        "Shift-aware model": "?model=mnist-shift-aware",
        "100 draws": "?draws=100",
        "All maps open": "?panel=maps",
        "Compare, five models": "/compare",
    }
    with chromium() as browser, TemporaryDirectory() as folder:
        shutil.copytree(ROOT / ".streamlit", Path(folder, ".streamlit"))
        (empty := Path(folder, "empty.py")).write_text(EMPTY_PAGE)
        with streamlit(empty) as url:
            baseline = on_page(browser, url, step_seconds)
        header("Page", "Slider step", "Against the empty page (target 2× as it opens)")
        row("Empty", ms(baseline), "")
        with streamlit(ROOT / "app.py") as url:
            for name, query in cases.items():
                row(name, ms(step := on_page(browser, url + query, step_seconds)), f"{step / baseline:.1f}×")
            rate = on_page(browser, f"{url}?box=12&left=10&top=10&gaussian=0.3", drag_rate)
            print(f"\nDragging the box: {rate:.1f} updates a second (target 8).")
            print(f"A 48-megapixel upload to its result: {ms(on_page(browser, url, upload_seconds))}.")
        bare, ours = (start_seconds(browser, script) for script in (empty, ROOT / "app.py"))
    print(f"Server start to first result: {ours:.1f} s against {bare:.1f} s, {ours / bare:.2f}× (target 1.5×).")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("--data")
    asked = parser.parse_args()
    if bool(asked.model) != bool(asked.data):
        parser.error("--model and --data go together.")
    photos(asked.model, asked.data) if asked.model else shipped()
