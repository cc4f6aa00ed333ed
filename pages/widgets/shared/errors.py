"""Showing a user's error as one line in place of a traceback."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import ParamSpec

import streamlit as st

from core.runtime.errors import explained, is_for_the_user

from .plain_text import plain

P = ParamSpec("P")


@contextmanager
def errors_shown(show: Callable[[str], object] = st.error) -> Iterator[None]:
    """Catch an error that is meant for the user, and pass its message to `show`.

    A fragment needs its own, as Streamlit catches its exceptions before the page does.
    """
    try:
        yield
    except Exception as error:
        if not is_for_the_user(error):
            raise
        show(plain(explained(error)))


def toasting(callback: Callable[P, None]) -> Callable[P, None]:
    """Make a callback show a user's error as a toast. Callbacks run before the page, so its frame cannot catch them."""
    return errors_shown(lambda text: st.toast(text, icon=":material/error:", duration="long"))(callback)
