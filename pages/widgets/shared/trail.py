"""The path that an image takes through the plane of the two uncertainties while it is shifted."""

from collections import deque

import streamlit as st

from core.analysis.results import Point, Result
from core.figures.plane import point_of

from .chosen_image import Chosen

TRAIL = 30  # How many points a trail keeps.


def trail(result: Result, chosen: Chosen) -> list[Point]:
    """Add the result to its model's trail, and return the trail. Another image or measure starts all trails afresh."""
    session, subject = st.session_state, (chosen.image.numpy().tobytes(), result.settings.measure)
    if session.get("trails", (None,))[0] != subject:
        session.trails = subject, {}
    points = session.trails[1].setdefault(result.model.fingerprint, deque(maxlen=TRAIL))
    if (point := point_of(result)) and (not points or points[-1] != point):
        points.append(point)
    return list(points)
