"""The input image with its mask box, beside panels of HTML. Explore and Compare share it."""

from collections import deque
from dataclasses import replace
from typing import Any

import streamlit as st

from core.analysis.one_image import Result
from core.data.shifts import BOX_COLOURS
from core.figures.plane import Point, point_of
from core.figures.tiles import data_url, to_picture
from core.scores.epistemic import REGRAD_PARTS

from .frame import component
from .image_picker import Chosen
from .view_state import shift_changed, to_query, view

TRAIL = 30
SETTABLE = (
    "box",
    "left",
    "top",
    "panel",
    "method",
    "heatmaps",
    *(f"regrad_{part}" for part in REGRAD_PARTS),
)  # By the browser.


def show(chosen: Chosen, panels: str, query: dict[str, str]) -> None:
    """`query` is what the URL holds beside the view."""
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
    """What the browser asks to change."""
    shift_changed(**{name: asked[name] for name in SETTABLE if name in asked})


def trail(result: Result, chosen: Chosen) -> list[Point]:
    """Where this image has been in this model's plane. Another image or measure starts afresh."""
    session, subject = st.session_state, (chosen.image.numpy().tobytes(), result.settings.measure)
    if session.get("trails", (None,))[0] != subject:
        session.trails = subject, {}
    points = session.trails[1].setdefault(result.model.fingerprint, deque(maxlen=TRAIL))
    if (point := point_of(result)) and (not points or points[-1] != point):
        points.append(point)
    return list(points)
