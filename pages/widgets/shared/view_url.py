"""Writing a view into a URL, and reading it back."""

from contextlib import suppress
from dataclasses import asdict
from typing import Any

import streamlit as st

from core.runtime.errors import DoubtscopeError, check_choice, check_range

from .datasets import dataset_named, dataset_titles
from .download_offer import offer_networks
from .model_picker import switch_model
from .models import missing_networks, model_named, model_names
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
    update()
    query = {name: text for name, text in st.query_params.items() if name in DEFAULTS}
    # A change of page empties the URL, which is no wish to start afresh.
    if st.session_state.arrived and query and query != to_query(view()):
        follow(query)
    _await_download()


def _await_download() -> None:
    """Offer the download that a chosen model needs, and go to that model once it has arrived."""
    session = st.session_state
    if not (wanted := session.pop("wanted", None)):
        return
    if wanted["model"] in model_names() and missing_networks(wanted["model"]):
        session.wanted = wanted
        with st.container(border=True):
            offer_networks(wanted["model"], "download wanted")
            st.button("Not now", type="tertiary", on_click=session.pop, args=["wanted", None])
    elif len(wanted) > 1:
        follow(wanted)
    else:
        switch_model(wanted["model"])


def follow(query: dict[str, str]) -> None:
    """Show the view that a link's parameters describe."""
    with suppress(DoubtscopeError):  # A model that is unknown or damaged is reported below.
        if missing_networks(query.get("model", "")):
            st.session_state.wanted = query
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
    value, model = kind(text), model_named(view().model)
    if name == "model":
        check_choice(name, value, model_names())
    elif name == "data":
        check_choice(name, value, dataset_titles(model))
    elif name == "image":
        check_range(name, value, 0, len(dataset_named(view().data, model)) - 1)
    return value
