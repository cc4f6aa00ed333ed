"""The chart of a training history, for a run or for a finished model."""

from collections.abc import Mapping, Sequence

import streamlit as st

from core.figures.panels import CONFIG
from core.figures.training import history_figure


def training_curves(history: Sequence[Mapping[str, float]], key: str) -> None:
    if history:
        st.plotly_chart(history_figure({"": history}), config=CONFIG, key=f"curves {key}", alt="Training curves")
