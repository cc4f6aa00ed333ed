from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from benchmarks.browser import chromium, doubtscope_app, streamlit
from core.runtime.folders import ROOT

PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="session")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def server():
    with streamlit(ROOT / "app.py") as url:
        yield url


@pytest.fixture
def app(own_folders):
    """Starts `doubtscope app` with these options, and gives its URL."""
    with ExitStack() as stack:
        yield lambda *options: stack.enter_context(doubtscope_app(*options))


@pytest.fixture
def visit(browser):
    """Opens a URL as a new visitor. A script error, or a request that leaves this machine, fails the test."""
    pages, faults = [], []

    def visit(url):
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        pages.append(page)
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(error))
        local = ("http://127.0.0.1:", "file:", "data:", "blob:")
        page.route(
            lambda url: not url.startswith(local), lambda route: (faults.append(route.request.url), route.abort())
        )
        page.goto(url)
        return page

    yield visit
    for page in (each for each in pages if not each.is_closed()):
        faults += page.get_by_test_id("stException").all_inner_texts()
        page.close()
    assert not faults
