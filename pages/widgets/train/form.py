"""The sidebar's form, which starts training a LeNet."""

from typing import Any

import streamlit as st

from core.data.catalogue import CATALOGUE, describe, is_present
from core.methods import METHODS
from core.methods.method import recipe_for
from core.training.recipe import TRAINING_DATA

from ..shared.download_offer import offer_download
from ..shared.errors import toasting
from ..shared.launch import LAUNCH
from ..shared.plain_text import plain
from . import background_training as runs
from .hold_out_field import hold_out_field
from .name_field import chosen_name, name_field

SETTINGS = {"images": "Images", "epochs": "Epochs", "beta": "β", "prior_std": "Prior σ", "seed": "Seed"}
KEPT: dict[str, Any] = {"persist_state": "session"}


def form() -> None:
    present = sorted(filter(is_present, TRAINING_DATA), key=lambda name: name != "mnist-sample")
    data = st.selectbox("Data", present, format_func=lambda name: describe(name, "training"), key="train data", **KEPT)
    methods = [name for name, each in METHODS.items() if each.fit or each.builds_on]  # The others need a backbone.
    method = st.selectbox("Method", methods, key="train method", **KEPT)
    st.caption(plain(METHODS[method].about[0].upper() + METHODS[method].about[1:] + "."))
    recipe, columns = recipe_for(data, method), st.columns(2)
    for place, (field, label) in enumerate(SETTINGS.items()):
        default, usable = getattr(recipe, field), field in _fields(method)
        # No bounds here: a widget would keep its old value in silence, where the recipe says what is wrong.
        columns[place % 2].number_input(
            label,
            value=None,
            step=0.01 if isinstance(default, float) else 1,
            format="%g" if isinstance(default, float) else "%d",
            placeholder="none" if not usable else "all" if default is None else f"{default:g}",
            disabled=not usable,
            help=None if usable else f"{method} has no prior.",
            key=f"train {field}",
            **KEPT,
        )
    hold_out_field(f"train hold out {data}", CATALOGUE[data].classes)
    name_field("train", f"my-{data}-{method}")
    st.button("Train", type="primary", width="stretch", on_click=_submit, args=[data, method])
    for name in TRAINING_DATA:
        if not is_present(name):
            offer_download(name, "train")


def _fields(method: str) -> list[str]:
    """Return the settings that apply to this method."""
    return [field for field in SETTINGS if METHODS[method].has_prior or field not in ("beta", "prior_std")]


@toasting
def _submit(data: str, method: str) -> None:
    """Start the run. The form is read only now, because the click may have committed the last thing typed."""
    session = st.session_state
    recipe = recipe_for(data, method, **{field: session[f"train {field}"] for field in _fields(method)})
    name, replace = chosen_name("train", f"my-{data}-{method}")
    runs.start(name, data, recipe, replace=replace, device=LAUNCH.device, hold_out=session[f"train hold out {data}"])
    session["train name"] = ""
