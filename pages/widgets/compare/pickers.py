"""Choosing a family of models, and the members to compare."""

from collections.abc import Collection

import streamlit as st

from core.data.catalogue import CATALOGUE, OWN
from core.model import Model

from ..shared.download_offer import offer_networks
from ..shared.errors import errors_shown
from ..shared.model_picker import switch_model
from ..shared.models import missing_networks, model_named
from ..shared.plain_text import plain
from ..shared.view import View
from .family import data_of, family_of

FIRST_SHOWN = ("open-set", "thesis", "shift-aware", "ensemble", "laplace")
OPENING = {"mnist": View.model, "cifar10": "cifar10-variational"}  # The model that choosing a family switches to.


def data_picker(model: Model) -> None:
    st.session_state.family = data_of(model)
    st.segmented_control(
        "Models of",
        list(dict.fromkeys([*OPENING, data_of(model)])),
        format_func=lambda name: CATALOGUE[name].title if name in CATALOGUE else "Yours",
        key="family",
        required=True,
        width="stretch",
        on_change=_switch_family,
    )


def _switch_family() -> None:
    switch_model(OPENING[st.session_state.family])
    st.session_state.table = None  # The new family's leaderboard takes the place of any paired comparison.


def opened(names: list[str]) -> list[Model]:
    """Return those of the models that can run, and say of each other one what it needs."""
    models = []
    for name in names:
        with errors_shown():
            if missing_networks(name):
                offer_networks(name, f"compare {name}")
            else:
                models.append(model_named(name))
    return models


def model_picker(model: Model, offered: Collection[str] = ()) -> list[str]:
    """Let the visitor choose among the `offered` models, which by default are the model's family."""
    session, data, family = st.session_state, data_of(model), offered or family_of(model)
    compared, key = session.setdefault("compared", {}), f"compared {data}"
    wanted = compared.setdefault(data, [model.name] if data == OWN else [f"{data}-{each}" for each in FIRST_SHOWN])
    session[key] = [name for name in dict.fromkeys(wanted) if name in family]
    names = st.pills(
        "Models",
        list(family),
        selection_mode="multi",
        format_func=lambda name: plain(name.removeprefix(f"{data}-")),
        key=key,
        on_change=lambda: compared.update({data: session[key]}),
        label_visibility="collapsed",
    )
    if not names:
        st.info("Choose a model above.")
    return names
