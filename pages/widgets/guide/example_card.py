"""The card that illustrates a step of the Guide."""

from dataclasses import replace

import streamlit as st

from core.analysis.one_image import examine
from core.figures.compare import card_html

from ..shared.components import picker
from ..shared.datasets import dataset_named
from ..shared.models import model_named
from ..shared.view import View
from ..shared.view_state import open_view
from ..shared.worker import compute


def example_card(step: int, caption: str, shown: View) -> None:
    """Compute a view's result and draw it as a card. A click on the card opens the view on Explore."""
    model = model_named(shown.model)
    image = dataset_named(shown.data, model).take([shown.image]).images[0]
    result = compute(examine, model, image, replace(shown, heatmaps=False))
    if picker(f"step {step} {caption}", card_html(result, caption)):
        open_view(shown)
        st.switch_page("pages/explore.py")
