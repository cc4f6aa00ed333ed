"""Keeping the open tab, the compared models and the shown comparison in the URL."""

from collections.abc import Mapping, Sequence

import streamlit as st

from ..shared.models import model_named
from ..shared.view_state import view
from ..shared.view_url import to_query
from .family import data_of


def read_url(tabs: Sequence[str]) -> None:
    """Choose the tab and the models from the URL on arrival, and otherwise from the visitor's last choice.

    Streamlit forgets a widget's state on another page, so the choices are also kept under keys of their own.
    """
    session, query = st.session_state, st.query_params if st.session_state.arrived else {}
    if "models" in query:
        session.setdefault("compared", {})[data_of(model_named(view().model))] = query["models"].split(",")
    if "table" in query:
        session.table = query["table"]
    wanted = query.get("tab") or session.get("compare_tab") or session.get("last_compare_tab")
    session.last_compare_tab = wanted if wanted in tabs else tabs[0]
    if session.get("compare_tab") != session.last_compare_tab:
        session.compare_tab = session.last_compare_tab


def write_url(more: Mapping[str, str] = {}) -> None:
    """For a tab without the image's panels, which otherwise write the URL."""
    st.query_params.from_dict(to_query(view()) | compare_query() | dict(more))


def compare_query() -> dict[str, str]:
    """Return the URL's parameters for the open tab and the compared models."""
    names = st.session_state.get("compared", {}).get(data_of(model_named(view().model)))
    return {"tab": st.session_state.compare_tab} | ({"models": ",".join(names)} if names else {})
