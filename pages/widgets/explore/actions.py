"""The buttons above the result: predict again, pin, reset and the examples."""

from dataclasses import replace

import streamlit as st

from core.analysis.one_image import with_maps
from core.analysis.results import Result

from ..shared.models import model_named
from ..shared.thesis_examples import EXAMPLES, open_example
from ..shared.view_state import first_view, suited, update, view
from ..shared.worker import compute


def action_buttons() -> None:
    session, why = st.session_state, model_named(view().model).card.why_not_random
    st.button(
        "Predict again", icon=":material/replay:", disabled=bool(why), help=why, on_click=lambda: _again(session.shown)
    )
    if "pinned" in session:
        st.button("Unpin", icon=":material/keep_off:", on_click=session.pop, args=["pinned", None])
    else:
        st.button("Pin to compare", icon=":material/keep:", on_click=_pin)
    st.button("Reset", icon=":material/restart_alt:", on_click=_reset)
    st.menu_button(
        "Examples",
        list(EXAMPLES),
        format_func=lambda figure: f"Figure {figure}: {EXAMPLES[figure].title}",
        key="example",
        on_click=lambda: open_example(session.example),
    )


def _pin() -> None:
    st.session_state.pinned = compute(with_maps, st.session_state.shown)


def _again(shown: Result) -> None:
    """Keep the shown result among the recent ones, and ask for another. Random sampling then uses new draws."""
    recent = st.session_state.get("recent", [])
    if not (recent and recent[-1].settings == shown.settings and recent[-1].image.equal(shown.image)):
        recent = [*recent, shown]
    st.session_state.update(recent=recent, again=True)
    if view().sampling == "random":
        update(repeat=view().repeat + 1)


def _reset() -> None:
    """Remove the shifts and restore the default settings. The image and the model stay."""
    now = view()
    st.session_state.view = replace(suited(first_view(), model_named(now.model)), data=now.data, image=now.image)
    update()
    for name in ("recent", "pinned", "swept", "trails"):
        st.session_state.pop(name, None)
