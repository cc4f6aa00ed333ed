"""Running the model on the uploaded pictures, and keeping the results in the visitor's session."""

import streamlit as st

from core.analysis.settings import Settings
from core.analysis.triage import Row, triage
from core.data.containers.entries import Listing
from core.figures.tiles import data_url, to_picture
from core.model import Model

from ..shared.worker import compute

THUMBNAIL = 64  # The longest side, in pixels.


def triaged(model: Model, listing: Listing, settings: Settings) -> list[tuple[Row, str | None]]:
    """Return each file's row and thumbnail. They are computed again only when the upload, model or settings change.

    The worker gets one picture at a time, so that other visitors' sliders get their turn.
    """
    find_ink = st.session_state.get("find_ink", True)
    if st.session_state.get("triaged", (None,))[0] != (model, listing, settings, find_ink):
        done, bar = list[tuple[Row, str | None]](), st.empty()
        for row, image in triage(model, listing, settings, compute, find_ink):
            if picture := image is not None and to_picture(image):
                picture.thumbnail((THUMBNAIL, THUMBNAIL))
            done.append((row, data_url(picture) if picture else None))
            if len(done) % 10 == 1:
                bar.progress(
                    min(len(done) / len(listing.names), 1), f"{len(done):,} of {len(listing.names):,} pictures"
                )
        bar.empty()
        st.session_state.triaged = (model, listing, settings, find_ink), done
    return st.session_state.triaged[1]
