"""Explore's main area, which computes the result for the chosen image and shows it."""

import json
from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from core.analysis.one_image import before_maps, examine, predict_one, sweep, with_all_evidence, with_maps
from core.analysis.results import Result, Sweep
from core.analysis.settings import Settings, is_large, is_slow
from core.analysis.yardstick import clouds
from core.figures.questions import FOLLOWS, panels_for, question_html
from core.figures.readout import readout_html
from core.figures.sheet import sheet_png
from core.model import Model
from core.runtime.devices import device_name

from ..shared import stage
from ..shared.buttons import download_button
from ..shared.chosen_image import Chosen
from ..shared.components import picker
from ..shared.datasets import cloud_sets
from ..shared.errors import errors_shown
from ..shared.plain_text import plain
from ..shared.trail import trail
from ..shared.view_state import view
from ..shared.worker import compute
from .actions import action_buttons
from .keeping import followed, kept, look_again_if_awaited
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
    """Compute and draw the result. This is a fragment, so that moving a slider redraws nothing else.

    For a large model a step is one prediction, and all else follows.
    """
    now, session, later = view(), st.session_state, followed if is_large(model) else kept
    session.is_awaited = False
    subject = model, *(each.numpy().tobytes() for each in (chosen.image, chosen.partner) if each is not None)
    drawing = now.draws, now.sampling, now.seed, now.repeat, now.measure
    unshifted = kept("unshifted", (subject, drawing), predict_one, model, chosen.image, now)
    result = kept("result", (subject, now), before_maps, model, chosen.image, now, chosen.partner, unshifted)
    about = subject, [getattr(now, each.name) for each in fields(Settings)]
    result = session.shown = (result.awaits_maps and later("maps", about, with_maps, result)) or result
    if session.pop("again", False):
        session.recent = [*session.recent, result][-RECENT:]
    sweep_of = None if is_slow(model) else _sweep(model, chosen, subject, later)
    panel = now.panel if now.panel in panels_for(model) else next(iter(panels_for(model)))
    find_answer = partial(later, "panel", (subject, now), answer, result, panel, now.regrad)
    if is_large(model):
        find_answer()  # It comes before the clouds, which take longest.
    sets = model, now.measure, *cloud_sets(model)
    around = sweep_of, later("clouds", sets, clouds, *sets) or {}, trail(result, chosen)
    stage.show(chosen, readout_html(result, *around, session.get("pinned"), session.get("recent", ())), {})
    # This panel is computed last, so that the browser can paint the stage meanwhile.
    html = question_html(result, panel, FOLLOWS if (found := find_answer()) is None else found, now.regrad)
    picker("inquiry", html, lambda pick: stage.apply(json.loads(pick)))
    if is_large(model):
        look_again_if_awaited()
    # The buttons need a container made in this fragment. In an outer one, the second would displace the first.
    # Both files stay under 1 MiB, below which Streamlit tells downloads apart by all their content.
    with downloads, st.container(horizontal=True, width="content"):
        if not result.why_no_maps:
            download_button("Sheet (PNG)", partial(_sheet, result), "doubtscope-sheet.png")
        download_button("Numbers (JSON)", partial(_numbers, result, chosen.caption), "doubtscope-numbers.json")


def _sheet(result: Result) -> bytes:
    return sheet_png(compute(lambda: with_all_evidence(with_maps(result))))


def _numbers(result: Result, caption: str) -> str:
    return json.dumps({"image": caption, **result.as_dict()}, indent=2)


def _sweep(model: Model, chosen: Chosen, subject: object, later: Callable[..., Sweep | None]) -> Sweep | None:
    """Return the results over the whole range of the slider that moved last, which that slider does not change."""
    field = st.session_state.get("swept", "gaussian")
    key = subject, field, replace(view(), **{field: 0})  # type: ignore[arg-type]
    return later("sweep", key, sweep, model, chosen.image, view(), field, chosen.partner)
