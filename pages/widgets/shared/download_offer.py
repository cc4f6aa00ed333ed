"""Offering a download. Each has a thread of its own, because a rerun kills the page's."""

import threading
from collections.abc import Callable
from functools import partial

import streamlit as st

from core.backbones.hub.files import download_pretrained, is_downloaded, why_no_hub
from core.data.catalogue import TITLES, is_present
from core.data.downloads import SOURCES, download
from core.runtime.errors import explained, is_for_the_user

from .classroom import is_classroom
from .models import missing_networks
from .plain_text import plain

REFRESH_SECONDS = 0.5

Fetch = Callable[..., object]  # It takes `on_progress`, which gets the share that has arrived.


class _Download(threading.Thread):
    def __init__(self, title: str, fetch: Fetch) -> None:
        super().__init__(daemon=True)  # A stopped server does not wait. What has arrived is kept for the next try.
        self.title, self.fetch, self.share, self.error = title, fetch, 0.0, ""

    def run(self) -> None:
        try:
            self.fetch(on_progress=lambda share: setattr(self, "share", share))
        except Exception as error:
            if not is_for_the_user(error):
                raise
            self.error = explained(error)


_downloads: dict[str, _Download] = {}  # The latest of each title, shared by all the owner's tabs.
_starting = threading.Lock()


def offer_download(name: str, key: str) -> None:
    """Show a button that downloads a data set, or the progress of its download. The page reruns when that ends."""
    size = f" (about {SOURCES[name].megabytes} MB)"
    _offer(TITLES[name], size, partial(download, name), partial(is_present, name), f"{key} {name}")


def offer_networks(model: str, key: str) -> None:
    """Say which network from the hub this model lacks, and offer it in the same way."""
    if not (missing := missing_networks(model)):
        st.rerun()
    name, revision = missing[0].name, missing[0].revision
    remedy = "The app's owner can download it." if is_classroom() else why_no_hub() or ""
    st.markdown(plain(f"{model} needs {name}, which is not on this machine. {remedy}"))
    if not remedy:
        _offer(name, "", partial(download_pretrained, name, revision), partial(is_downloaded, name, revision), key)


def _offer(title: str, size: str, fetch: Fetch, has_arrived: Callable[[], bool], key: str) -> None:
    if is_classroom():
        return
    latest = _downloads.get(title)
    if latest and latest.is_alive():
        st.fragment(_progress, run_every=REFRESH_SECONDS)(latest)
        return
    if has_arrived():  # That happened while this page was being drawn.
        st.rerun()
    st.button(
        f"Download {plain(title)}{size}", key=key, on_click=_start, args=[title, fetch], icon=":material/download:"
    )
    if latest and latest.error:
        st.error(plain(latest.error))


def _start(title: str, fetch: Fetch) -> None:
    with _starting:
        if not (title in _downloads and _downloads[title].is_alive()):
            _downloads[title] = _Download(title, fetch)
            _downloads[title].start()


def _progress(running: _Download) -> None:
    if not running.is_alive():
        st.rerun()
    st.progress(running.share, plain(f"Downloading {running.title}"))
