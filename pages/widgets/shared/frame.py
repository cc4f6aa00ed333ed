"""The frame that every page is drawn in: its title, logo and styles."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st
from starlette.formparsers import MultiPartParser

from .classroom import is_classroom
from .components import frontend_text
from .errors import errors_shown


@contextmanager
def page(title: str) -> Iterator[None]:
    """Frame a page, and show a user's error as one line."""
    if "routed" not in st.session_state:
        # A deep link to a cold server skips app.py. Any navigation call makes the next run go through it.
        st.session_state.routed = True
        stand_ins = [st.Page(lambda: None, title=name, url_path=name.lower()) for name in ("Start", title)]
        st.navigation(stand_ins, position="hidden")
        st.rerun()
    st.set_page_config(page_title=f"{title} · Doubtscope", page_icon=frontend_text("icon.svg"), layout="wide")
    st.logo(frontend_text("logo.svg"), size="large")
    st.html(f"<style>{frontend_text('page.css')}</style>")
    st.session_state.arrived = st.session_state.get("page") != title
    st.session_state.page = title
    if is_classroom():
        MultiPartParser.spool_max_size = 2**40  # Or an upload over 1 MB would pass through a temporary file.
    with errors_shown():
        yield
