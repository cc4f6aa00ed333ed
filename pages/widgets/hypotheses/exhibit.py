"""Drawing one exhibit, which is a chart or a table of the chosen studies."""

from collections import Counter
from functools import lru_cache

import streamlit as st

from core.figures import contents
from core.figures.panels import CONFIG, Selection

from ..shared.errors import errors_shown
from . import point_images


@st.fragment
@errors_shown()
def show_exhibit(exhibit: contents.Exhibit, shown: Selection, place: int = 0) -> None:
    """Draw an exhibit, and open the images behind a clicked point. `place` tells its copies on one page apart."""
    lasting = all(study.is_finished and study.memory is None for study in shown.studies)
    drawn = _drawn(exhibit, shown) if lasting else exhibit.draw(shown)
    if drawn is None:
        st.caption("The chosen studies have nothing to show here.")
    elif isinstance(drawn, str):
        st.html(drawn)
    else:
        # A new key clears the selection, so that the same point can be clicked again.
        name, clicks = f"{exhibit.title} {place}", st.session_state.setdefault("clicks", Counter())
        event = st.plotly_chart(
            drawn,
            key=f"{name} {clicks[name]}",
            on_select="rerun",
            selection_mode="points",
            config=CONFIG,
            alt=exhibit.title,
        )
        if points := [point["customdata"] for point in event.selection.points if "customdata" in point]:
            clicks[name] += 1
            point_images.show(shown, *points[0])


@lru_cache(maxsize=64)
def _drawn(exhibit: contents.Exhibit, shown: Selection) -> contents.Drawn:
    """Draw an exhibit once for all visitors. This is only for finished studies on disk, which cannot change."""
    return exhibit.draw(shown)
