"""The README's screenshots, with embedded images only: python -m scripts.screenshots"""

import os
from tempfile import TemporaryDirectory

from benchmarks.browser import chromium, streamlit
from core.folders import ASSETS, ROOT

SHOTS = {
    "explore": ("/?gaussian=0.2&box=11&left=15&top=4", ".classes"),
    "hypotheses": ("/hypotheses", ".js-plotly-plot"),
}


def main() -> None:
    with TemporaryDirectory() as empty:
        os.environ.update(DOUBTSCOPE_DATA=empty, DOUBTSCOPE_HOME=empty)
        with streamlit(ROOT / "app.py") as url, chromium() as browser:
            for name, (path, last) in SHOTS.items():
                page = browser.new_page(viewport={"width": 1440, "height": 900})
                page.goto(url + path)
                page.wait_for_selector(last, timeout=60_000)
                page.wait_for_timeout(2000)
                page.screenshot(path=ASSETS / f"{name}.png")


if __name__ == "__main__":
    main()
