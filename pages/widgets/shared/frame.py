"""What every page needs: its frame, and a few widgets."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, ParamSpec

import streamlit as st
from starlette.formparsers import MultiPartParser

from core.runtime.errors import explained, is_for_the_user

from .models import is_classroom

P = ParamSpec("P")

FRONTEND = Path(__file__).with_name("frontend")


@contextmanager
def page(title: str) -> Iterator[None]:
    """Frame a page, and show a user's error as one line."""
    if "routed" not in st.session_state:
        # A deep link to a cold server skips app.py. Any navigation call makes the next run go through it.
        st.session_state.routed = True
        stand_ins = [st.Page(lambda: None, title=name, url_path=name.lower()) for name in ("Start", title)]
        st.navigation(stand_ins, position="hidden")
        st.rerun()
    st.set_page_config(page_title=f"{title} · Doubtscope", page_icon=_frontend("icon.svg"), layout="wide")
    st.logo(_frontend("logo.svg"), size="large")
    st.html(f"<style>{_frontend('page.css')}</style>")
    st.session_state.arrived = st.session_state.get("page") != title
    st.session_state.page = title
    if is_classroom():
        MultiPartParser.spool_max_size = 2**40  # Or an upload over 1 MB would pass through a temporary file.
    with errors_shown():
        yield


@contextmanager
def errors_shown(show: Callable[[str], object] = st.error) -> Iterator[None]:
    """A fragment needs its own, as Streamlit catches its exceptions before the page does."""
    try:
        yield
    except Exception as error:
        if not is_for_the_user(error):
            raise
        show(plain(explained(error)))


def toasting(callback: Callable[P, None]) -> Callable[P, None]:
    """Callbacks run before the page, outside its frame, so they show their errors themselves."""
    return errors_shown(lambda text: st.toast(text, icon=":material/error:", duration="long"))(callback)


def delete_button(title: str, key: str, delete: Callable[[], None], why_not: str | None = None) -> None:
    with st.popover("Delete", key=f"delete {key}", disabled=bool(why_not), help=why_not):
        st.button(plain(f"Delete {title} for good"), key=f"really {key}", type="primary", on_click=toasting(delete))


def component(name: str, **arguments: Any) -> Any:
    """Mount frontend/<name>.js."""
    mount = st.components.v2.component(f"doubtscope_{name}", js=_frontend(f"{name}.js"), isolate_styles=False)
    return mount(**arguments)


def picker(key: str, html: str, on_pick: Callable[[str], object] = str) -> str | None:
    """Show HTML. A click on an element with `data-pick` gives that value, to `on_pick` first."""
    state = component(
        "picker", key=key, data={"html": html}, on_picked_change=lambda: on_pick(st.session_state[key].picked["value"])
    )
    return state.picked and state.picked["value"]


@cache
def _frontend(file: str) -> str:
    return (FRONTEND / file).read_text(encoding="utf-8")


def plain(text: str) -> str:
    """Make Markdown show text as it is."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", text)


def download_button(label: str, content: Callable[[], bytes | str], file: str) -> None:
    """The content is made when the button is pressed."""
    st.download_button(label, content, file, key=file, on_click="ignore", icon=":material/download:")
