"""The two uncertainties in five minutes. Every example is computed live, and opens on Explore."""

from dataclasses import replace
from typing import Any

import streamlit as st

from core.analysis.one_image import examine
from core.figures.compare import card_html
from pages.widgets.shared.frame import page, picker
from pages.widgets.shared.models import dataset_named, model_named
from pages.widgets.shared.view_state import View, open_view
from pages.widgets.shared.worker import compute

AWARE, USUAL = View(model="mnist-shift-aware"), View(model="mnist-thesis")
SHIRT: dict[str, Any] = {"data": "fashion-mnist-sample", "image": 0}
DROWNED: dict[str, Any] = {"image": 7, "gaussian": 1.0, "poisson": 1.0}
STEPS: list[tuple[str, str, dict[str, View]]] = [
    (
        "Ask many networks, not one",
        "A Bayesian network is a crowd of plausible networks. Each *draw* from the crowd answers, and the prediction "
        "is their mean. On a clean digit they are all sure, and of the same thing. Open it and add noise: each dot "
        "beside a class is one draw.",
        {"A clean digit": View()},
    ),
    (
        "Aleatoric: the picture does not say",
        "Hide enough of a digit and no amount of training could tell which it was. Every draw hesitates, and they "
        "all hesitate alike. That doubt is **aleatoric**. A better picture would help; more data would not.",
        {"Mostly hidden": replace(AWARE, box=22, left=6, top=8), "Drowned in noise": replace(AWARE, **DROWNED)},
    ),
    (
        "Epistemic: the model does not know",
        "Show a digit model a piece of clothing. The picture is perfectly clear, but training never settled what to "
        "do with it, so the draws disagree. That doubt is **epistemic**. More training data would help.",
        {"Not a digit": replace(AWARE, **SHIRT)},
    ),
    (
        "The catch: most models mix them up",
        "The last two steps used a model that was trained to keep them apart. An ordinary Bayesian network, like the "
        "thesis's here, answers noise and clothing with much the same mixture. Its split cannot tell you what to do.",
        {"Drowned in noise": replace(USUAL, **DROWNED), "Not a digit": replace(USUAL, **SHIRT)},
    ),
    (
        "Where the doubt comes from",
        "A heatmap blames some pixels for the doubt. Do not take its word: **What if** blurs those pixels, and shows "
        "whether the doubt goes.",
        {"Noisy and masked": View(gaussian=0.3, box=11, left=15, top=4, panel="what-if")},
    ),
]

# A spawned worker imports the script that was running when it started.
if __name__ == "__main__":
    with page("Guide"), st.container(horizontal_alignment="center"), st.container(width=1000):
        st.title("Two kinds of doubt, in five minutes", anchor=False)
        for number, (title, text, examples) in enumerate(STEPS, start=1):
            words, cards = st.container(key=f"step-{number}").columns([5, 6], gap="large")
            words.markdown(f"#### {number}. {title}\n\n{text}")
            for caption, shown in examples.items():
                image = dataset_named(shown.data).take([shown.image]).images[0]
                result = compute(examine, model_named(shown.model), image, replace(shown, heatmaps=False))
                with cards:
                    if picker(f"step {number} {caption}", card_html(result, caption)):
                        open_view(shown)
                        st.switch_page("pages/explore.py")
        st.markdown(
            "#### 6. Test it on a thousand images\n\nOne image is an anecdote. Seven hypotheses make it a test."
        )
        if st.button("See which models pass", icon=":material/arrow_forward:", type="primary"):
            st.switch_page("pages/hypotheses.py")
