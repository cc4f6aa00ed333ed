"""Telling the app's owner from other visitors, who get the restricted app that is called a classroom."""

import streamlit as st
from streamlit import config

from core.runtime.headers import is_from_this_machine
from core.runtime.launch import is_loopback

from .launch import LAUNCH


def is_shared() -> bool:
    """Whether the server was started for others, so that every visitor is in a classroom."""
    return LAUNCH.classroom or not is_loopback(st.get_option("server.address"))


def is_classroom() -> bool:
    """Whether the present visitor is anybody but the owner. No cache that visitors share may depend on it.

    A run that has lost its connection has no headers, and keeps its session's answer. A thread without a session is
    never the owner's. Streamlit's test harness, which has no connections, always is.
    """
    if is_shared():
        return True
    if headers := st.context.headers:
        st.session_state.is_owner = is_from_this_machine(headers)
    return not st.session_state.get("is_owner", config.get_option("global.appTest"))
