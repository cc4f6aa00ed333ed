"""Explore's main area, which computes the result for the chosen image and shows it."""

import json
from dataclasses import replace
from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from core.analysis.one_image import examine, sweep, with_all_evidence
from core.analysis.results import Result, Sweep
from core.analysis.settings import is_large
from core.analysis.yardstick import clouds
from core.figures.questions import question_html
from core.figures.readout import readout_html
from core.figures.sheet import sheet_png
from core.model import Model
from core.runtime.devices import device_name

from ..shared import stage
from ..shared.buttons import download_button
from ..shared.chosen_image import Chosen
from ..shared.components import picker
from ..shared.errors import errors_shown
from ..shared.plain_text import plain
from ..shared.trail import trail
from ..shared.view_state import view
from ..shared.worker import compute
from .actions import action_buttons
from .questions import answer

RECENT = 8  # How many results of "Predict again" are kept.


def show(model: Model, chosen: Chosen) -> None:
    if changes := st.session_state.pop("to_pin", None):
        st.session_state.pinned = compute(examine, model, chosen.image, replace(view(), **changes), chosen.partner)
    with st.container(horizontal=True, vertical_alignment="center"):
        action_buttons()
        downloads = st.container(horizontal=True, width="content")
        st.caption(plain(f"Running on: {device_name(model.device)}"), text_alignment="right")
    _result(model, chosen, downloads)


@st.fragment(key="result")
@errors_shown()
def _result(model: Model, chosen: Chosen, downloads: DeltaGenerator) -> None:
    """Compute and draw the result. This is a fragment, so that moving a slider redraws nothing else."""
    now, session = view(), st.session_state
    result = session.shown = compute(examine, model, chosen.image, now, chosen.partner)
    if session.pop("again", False):
        session.recent = [*session.recent, result][-RECENT:]
    around = _sweep(model, chosen), compute(clouds, model, now.measure), trail(result, chosen)
    stage.show(chosen, readout_html(result, *around, session.get("pinned"), session.get("recent", ())), {})
    # This panel is computed last, so that the browser can paint the stage meanwhile.
    panel = question_html(result, now.panel, compute(answer, result, now.panel, now.regrad), now.regrad)
    picker("inquiry", panel, lambda pick: stage.apply(json.loads(pick)))
    # The buttons need a container made in this fragment. In an outer one, the second would displace the first.
    # Both files stay under 1 MiB, below which Streamlit tells downloads apart by all their content.
    with downloads, st.container(horizontal=True, width="content"):
        if result.maps:
            download_button(
                "Sheet (PNG)", lambda: sheet_png(compute(with_all_evidence, result)), "doubtscope-sheet.png"
            )
        download_button("Numbers (JSON)", partial(_numbers, result, chosen.caption), "doubtscope-numbers.json")


def _numbers(result: Result, caption: str) -> str:
    return json.dumps({"image": caption, **result.as_dict()}, indent=2)


def _sweep(model: Model, chosen: Chosen) -> Sweep | None:
    """Return the results over the whole range of the slider that moved last, or None for a large model.

    Moving that slider does not change its own curve, so the last curve is kept.
    """
    if is_large(model):
        return None
    field = st.session_state.get("swept", "gaussian")
    key = model, field, replace(view(), **{field: 0}), chosen.image.numpy().tobytes()  # type: ignore[arg-type]
    if st.session_state.get("sweep_key") != key:
        st.session_state.sweep = compute(sweep, model, chosen.image, view(), field, chosen.partner)
        st.session_state.sweep_key = key
    return st.session_state.sweep
