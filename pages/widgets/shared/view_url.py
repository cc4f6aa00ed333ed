"""Writing a view into a URL, and reading it back."""

from dataclasses import asdict
from typing import Any

import streamlit as st

from core.runtime.errors import DoubtscopeError, check_choice, check_range

from .datasets import dataset_named, dataset_titles
from .models import model_named, model_names
from .plain_text import plain
from .view import DEFAULTS, View
from .view_state import first_view, open_view, update, view


def to_query(shown: View) -> dict[str, str]:
    """Return the URL's parameters for a view, which are the fields that differ from the first view."""
    first = first_view()
    return {name: str(value) for name, value in asdict(shown).items() if value != getattr(first, name)}


def read_url() -> None:
    """Follow a link on arrival. After that the browser mirrors the view into the URL, always a little behind."""
    try:
        model_named(view().model)
    except DoubtscopeError as error:  # It was deleted or damaged.
        st.toast(plain(str(error)), duration="long")
        update(model=first_view().model)
    if st.session_state.arrived:
        update()
    query = {name: text for name, text in st.query_params.items() if name in DEFAULTS}
    # A change of page empties the URL, which is no wish to start afresh.
    if not (st.session_state.arrived and query) or query == to_query(view()):
        return
    open_view(first_view())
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
    """Convert a URL's text to the value of the view's field `name`. Raise a ValueError if it cannot be used."""
    kind = type(DEFAULTS[name])
    if kind is bool:
        check_choice(name, text, ("True", "False"))
        return text == "True"
    value = kind(text)
    if name == "model":
        check_choice(name, value, model_names())
    elif name == "data":
        check_choice(name, value, dataset_titles())
        update(image=min(view().image, len(dataset_named(value)) - 1))
    elif name == "image":
        check_range(name, value, 0, len(dataset_named(view().data)) - 1)
    return value
