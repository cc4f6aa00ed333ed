"""Explore's state: one immutable View, which widgets and the URL both mirror."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any

import streamlit as st

from core.data.catalogue import is_present
from core.errors import check_choice, check_range
from core.examine import Settings
from core.model_files import list_models

from .shared import dataset_named, plain

SLIDERS = ("gaussian", "poisson", "box", "level")


@dataclass(frozen=True)
class View(Settings):
    model: str = "mnist-variational"
    data: str = "mnist-sample"
    image: int = 3


DEFAULTS = asdict(View())


def view() -> View:
    return st.session_state.setdefault("view", View())


def update(**changes: Any) -> None:
    """The slider that moved last is the one whose whole range is plotted."""
    st.session_state.view = replace(view(), **changes)
    for name in SLIDERS:
        if changes.get(name):
            st.session_state.swept = name


def control(widget: Callable[..., Any], label: str, field: str, *args: Any, **options: Any) -> None:
    """Draw a widget that shows and sets one field of the view."""
    value = getattr(view(), field)
    if st.session_state.get(field) != value:
        st.session_state[field] = value
    options.setdefault("on_change", lambda: update(**{field: st.session_state[field]}))
    widget(label, *args, key=field, **options)


def to_query(shown: View) -> dict[str, str]:
    return {name: str(value) for name, value in asdict(shown).items() if value != DEFAULTS[name]}


def read_url() -> None:
    """Follow a URL that this page did not write: a link, or the browser's Back button."""
    query = st.query_params.to_dict()
    previous_page, st.session_state.last_page = st.session_state.get("last_page"), "explore"
    # A change of page empties the URL, which is no wish to start afresh.
    if query == st.session_state.get("query") or (not query and previous_page != "explore"):
        return
    st.session_state.view, st.session_state.query, st.session_state.source = View(), query, "Gallery"
    ignored = []
    for name in DEFAULTS:
        try:
            if name in query:
                update(**{name: _parse(name, query[name])})
        except ValueError:
            ignored.append(name)
            if name == "data":
                query = {key: value for key, value in query.items() if key != "image"}
    if ignored:
        st.toast(
            plain(f"The link's {', '.join(ignored)} cannot be used here, so the default is shown."), duration="long"
        )


def _parse(name: str, text: str) -> Any:
    kind = type(DEFAULTS[name])
    if kind is bool:
        check_choice(name, text, ("True", "False"))
        return text == "True"
    value = kind(text)
    if name == "model":
        check_choice(name, value, list_models())
    elif name == "data" and not is_present(value):
        raise ValueError(value)
    elif name == "image":
        check_range(name, value, 0, len(dataset_named(view().data)) - 1)
    return value


def write_url() -> None:
    query = to_query(view())
    if query != st.query_params.to_dict():
        st.query_params.from_dict(query)
    st.session_state.query = query
