"""The chart of a training history, for a run or for a finished model."""

from collections.abc import Sequence

import streamlit as st

from core.figures.panels import CONFIG
from core.figures.training import history_figure
from core.training.loop import Figures


def training_curves(history: Sequence[Figures], key: str) -> None:
    if history:
        st.plotly_chart(history_figure({"": history}), config=CONFIG, key=f"curves {key}", alt="Training curves")
