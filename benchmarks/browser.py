"""A real server and a real browser, on loopback. The browser tests use these too."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from core.runtime.folders import ROOT

START_SECONDS = 60


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def serving(command: Sequence[str | Path], port: int, folder: Path | None = None) -> Iterator[str]:
    """Run a command that listens on `port`, and give its URL."""
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as server:
        try:
            deadline = time.monotonic() + START_SECONDS
            while not _listens(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError("the server did not start")
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def _listens(port: int) -> bool:
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
        return True
    return False


@contextmanager
def streamlit(script: Path) -> Iterator[str]:
    port = free_port()
    options = ["--server.port", str(port), "--server.headless", "true"]
    with serving([sys.executable, "-m", "streamlit", "run", script, *options], port, script.parent) as url:
        yield url


@contextmanager
def doubtscope_app(*options: object) -> Iterator[str]:
    """Run `doubtscope app` with these options."""
    port = free_port()
    command = [sys.executable, "-m", "core", "app", "--no-browser", "--port", str(port), *map(str, options)]
    with serving(command, port, ROOT) as url:
        yield url


@contextmanager
def chromium() -> Iterator[Browser]:
    """Start the Chromium that CHROMIUM names, or the one on the PATH, or else Playwright's own."""
    path = os.environ.get("CHROMIUM") or shutil.which("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)
