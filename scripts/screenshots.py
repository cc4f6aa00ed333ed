"""The README's pictures, with embedded images only: python -m scripts.screenshots"""

import io
import os
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import Page

from benchmarks.browser import chromium, streamlit
from core.runtime.folders import ASSETS, ROOT

FRAME_SIZE = 1080, 675


def animation(page: Page, url: str) -> None:
    """The thesis's model beside the open-set one: a growing box, and then a piece of clothing."""
    frames, milliseconds = [], []

    def frame(duration: int) -> None:
        page.wait_for_timeout(800)
        frames.append(Image.open(io.BytesIO(page.screenshot())).resize(FRAME_SIZE, Image.Resampling.LANCZOS))
        milliseconds.append(duration)

    page.goto(f"{url}/compare?tab=Two+uncertainties&models=mnist-thesis,mnist-open-set")
    page.wait_for_selector(".planes")
    frame(1500)
    stage = page.locator(".stage").bounding_box()
    assert stage
    x, y, pixel = stage["x"], stage["y"], stage["width"] / 32
    page.mouse.move(x + 29 * pixel, y + 30 * pixel)
    page.mouse.down()
    for side in range(10, 25, 2):
        page.mouse.move(x + (29 - side) * pixel, y + (30 - side) * pixel)
        frame(400 if side < 24 else 2000)
    page.mouse.up()
    page.get_by_role("button", name="Remove the box").click()
    page.get_by_role("combobox", name="Data set").click()
    page.get_by_role("option", name="Fashion-MNIST").click()
    frame(2000)
    for index in (4, 6):
        page.locator(".gallery button").nth(index).click()
        frame(1200)
    frames[0].save(
        ASSETS / "animation.webp", save_all=True, append_images=frames[1:], duration=milliseconds, quality=80
    )


def main() -> None:
    with TemporaryDirectory() as empty:
        os.environ.update(DOUBTSCOPE_DATA=empty, DOUBTSCOPE_HOME=empty)
        with streamlit(ROOT / "app.py") as url, chromium() as browser:
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            page.goto(f"{url}/?gaussian=0.3&box=11&left=15&top=4")
            page.wait_for_selector(".classes", timeout=60_000)
            page.wait_for_timeout(2000)
            page.screenshot(path=ASSETS / "explore.png")
            animation(browser.new_page(viewport={"width": 1200, "height": 750}), url)


if __name__ == "__main__":
    main()
