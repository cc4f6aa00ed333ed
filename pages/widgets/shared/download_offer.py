"""Offering to download a data set. Each download has a thread of its own, because a rerun kills the page's."""

import threading

import streamlit as st

from core.data.catalogue import CATALOGUE, is_present
from core.data.downloads import SOURCES, download
from core.runtime.errors import explained, is_for_the_user

from .classroom import is_classroom
from .plain_text import plain

REFRESH_SECONDS = 0.5


class _Download(threading.Thread):
    def __init__(self, data: str) -> None:
        super().__init__(daemon=True)  # A stopped server does not wait. What has arrived is kept for the next try.
        self.data, self.share, self.error = data, 0.0, ""

    def run(self) -> None:
        try:
            download(self.data, on_progress=lambda share: setattr(self, "share", share))
        except Exception as error:
            if not is_for_the_user(error):
                raise
            self.error = explained(error)


_downloads: dict[str, _Download] = {}  # The latest of each data set, shared by all the owner's tabs.
_starting = threading.Lock()


def offer_download(name: str, key: str) -> None:
    """Show a button that downloads a data set, or the progress of its download. The page reruns when that ends."""
    if is_classroom():
        return
    latest = _downloads.get(name)
    if latest and latest.is_alive():
        st.fragment(_progress, run_every=REFRESH_SECONDS)(latest)
        return
    if is_present(name):  # It arrived while this page was being drawn.
        st.rerun()
    label = f"Download {CATALOGUE[name].title} (about {SOURCES[name].megabytes} MB)"
    st.button(label, key=f"{key} {name}", on_click=_start, args=[name])
    if latest and latest.error:
        st.error(plain(latest.error))


def _start(name: str) -> None:
    with _starting:
        if not (name in _downloads and _downloads[name].is_alive()):
            _downloads[name] = _Download(name)
            _downloads[name].start()


def _progress(running: _Download) -> None:
    if not running.is_alive():
        st.rerun()
    st.progress(running.share, f"Downloading {CATALOGUE[running.data].title}")
