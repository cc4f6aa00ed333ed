"""Explore's main area: the result, and what can be done with it."""

import json
from dataclasses import replace
from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from core.analysis.one_image import Result, Sweep, examine, is_large, sweep
from core.figures.questions import inquiry_html
from core.figures.readout import readout_html
from core.figures.sheet import sheet_png
from core.model import AnyModel
from core.runtime.devices import device_name

from ..shared import stage
from ..shared.frame import download_button, errors_shown, picker, plain
from ..shared.image_picker import Chosen
from ..shared.models import model_named
from ..shared.view_state import EXAMPLES, first_view, open_example, suited, update, view
from ..shared.worker import compute

RECENT = 8


def show(model: AnyModel, chosen: Chosen) -> None:
    if changes := st.session_state.pop("to_pin", None):
        st.session_state.pinned = compute(examine, model, chosen.image, replace(view(), **changes), chosen.partner)
    with st.container(horizontal=True, vertical_alignment="center"):
        _actions()
        downloads = st.container(horizontal=True, width="content")
        st.caption(plain(f"Running on: {device_name(model.device)}"), text_alignment="right")
    _result(model, chosen, downloads)


@st.fragment(key="result")
@errors_shown()
def _result(model: AnyModel, chosen: Chosen, downloads: DeltaGenerator) -> None:
    """All that a slider redraws."""
    now, session = view(), st.session_state
    result = session.shown = compute(examine, model, chosen.image, now, chosen.partner)
    if session.pop("again", False):
        session.recent = [*session.recent, result][-RECENT:]
    shown = result, _sweep(model, chosen), stage.trail(result, chosen), session.get("pinned"), session.get("recent", ())
    stage.show(chosen, compute(readout_html, *shown), {})
    # Sent after the rest, which the browser paints meanwhile.
    picker("inquiry", compute(inquiry_html, result, now.panel, now.regrad), lambda pick: stage.apply(json.loads(pick)))
    # In a container of the fragment's own: written straight into an outer one, the second displaces the first.
    # Both files stay under 1 MiB, below which Streamlit tells downloads apart by all their content.
    with downloads, st.container(horizontal=True, width="content"):
        if result.maps:
            download_button("Sheet (PNG)", partial(compute, sheet_png, result), "doubtscope-sheet.png")
        download_button("Numbers (JSON)", partial(_numbers, result, chosen.caption), "doubtscope-numbers.json")


def _numbers(result: Result, caption: str) -> str:
    return json.dumps({"image": caption, **result.as_dict()}, indent=2)


def _sweep(model: AnyModel, chosen: Chosen) -> Sweep | None:
    """A slider's own steps do not change its curve, so the last one is kept."""
    if is_large(model):
        return None
    field = st.session_state.get("swept", "gaussian")
    key = model, field, replace(view(), **{field: 0}), chosen.image.numpy().tobytes()  # type: ignore[arg-type]
    if st.session_state.get("sweep_key") != key:
        st.session_state.sweep = compute(sweep, model, chosen.image, view(), field, chosen.partner)
        st.session_state.sweep_key = key
    return st.session_state.sweep


def _actions() -> None:
    session = st.session_state
    st.button("Predict again", icon=":material/replay:", on_click=lambda: _again(session.shown))
    if "pinned" in session:
        st.button("Unpin", icon=":material/keep_off:", on_click=session.pop, args=["pinned", None])
    else:
        st.button("Pin to compare", icon=":material/keep:", on_click=lambda: session.update(pinned=session.shown))
    st.button("Reset", icon=":material/restart_alt:", on_click=_reset)
    st.menu_button(
        "Examples",
        list(EXAMPLES),
        format_func=lambda figure: f"Figure {figure}: {EXAMPLES[figure].title}",
        key="example",
        on_click=lambda: open_example(session.example),
    )


def _again(shown: Result) -> None:
    recent = st.session_state.get("recent", [])
    if not (recent and recent[-1].settings == shown.settings and recent[-1].image.equal(shown.image)):
        recent = [*recent, shown]
    st.session_state.update(recent=recent, again=True)
    if view().sampling == "random":
        update(repeat=view().repeat + 1)


def _reset() -> None:
    """Back to the clean image and the default settings. The image and the model stay."""
    now = view()
    st.session_state.view = replace(suited(first_view(), model_named(now.model)), data=now.data, image=now.image)
    update()
    for name in ("recent", "pinned", "swept", "trails"):
        st.session_state.pop(name, None)
