"""Computing each piece of a result only when it has changed, and either at once or while the worker is idle."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

import streamlit as st

from ..shared.components import component
from ..shared.worker import GaveWay, compute, when_idle

R = TypeVar("R")


def kept(name: str, key: object, function: Callable[..., R], *args: Any) -> R:
    """Return `function(*args)`. The session keeps the last result under this name until the `key` changes."""
    pieces = st.session_state.setdefault("kept", {})
    if name not in pieces or pieces[name][0] != key:
        pieces[name] = key, compute(function, *args)
    return pieces[name][1]


def followed(name: str, key: object, function: Callable[..., R], *args: Any) -> R | None:
    """Like `kept`, but return None until the result is there. The next step of a slider breaks the work off.

    One piece is computed at a time, in the order in which a run asks for them.
    """
    pieces, slot = st.session_state.setdefault("kept", {}), f"followed {name}"
    if slot not in pieces or pieces[slot][0] != key or _gave_way(pieces[slot][1]):
        if st.session_state.is_awaited:
            return None
        pieces[slot] = key, when_idle(function, *args)
    if (future := pieces[slot][1]).done() and not _gave_way(future):
        return future.result()
    st.session_state.is_awaited = True
    return None


def _gave_way(future: Future[Any]) -> bool:
    return future.done() and isinstance(future.exception(), GaveWay)


def look_again_if_awaited() -> None:
    """Have the browser rerun the present fragment shortly, if something that was `followed` has not arrived."""
    session = st.session_state
    session.looks = session.get("looks", 0) + 1  # The browser hears only of data that has changed.
    data = {"looks": session.looks if session.is_awaited else 0}
    component("again", key="again_soon", data=data, on_due_change=lambda: None)
