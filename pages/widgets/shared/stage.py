"""The stage: the input image with its mask box, beside panels of HTML. Explore and Compare share it."""

from dataclasses import replace
from typing import Any

import streamlit as st

from core.data.shifts.applying import BOX_COLOURS
from core.figures.tiles import data_url, to_picture
from core.scores.score import REGRAD_PARTS

from .chosen_image import Chosen
from .components import component
from .view_state import shift_changed, view
from .view_url import to_query

# The fields of the view that the browser may set.
SETTABLE = ("box", "left", "top", "panel", "method", "heatmaps", *(f"regrad_{part}" for part in REGRAD_PARTS))


def show(chosen: Chosen, panels: str, query: dict[str, str]) -> None:
    """Draw the stage. The browser writes the view into the URL, together with the page's own parameters in `query`."""
    now, session = view().within(*chosen.image.shape[1:]), st.session_state
    component(
        "readout",
        key="readout",
        data={
            # The browser paints the box itself, so that it can follow the pointer.
            "input": data_url(to_picture(replace(now, box=0).apply(chosen.image, chosen.partner))),
            "caption": chosen.caption,
            "query": to_query(now) | query,
            "size": chosen.image.shape[:0:-1],
            "box": {"box": now.box, "left": now.left, "top": now.top},
            "shade": BOX_COLOURS[now.colour],
            "panels": panels,
        },
        on_set_change=lambda: apply(session.readout.set),
    )


def apply(asked: dict[str, Any]) -> None:
    """Make the changes to the view that the browser asks for, ignoring any field that it may not set."""
    shift_changed(**{name: asked[name] for name in SETTABLE if name in asked})
