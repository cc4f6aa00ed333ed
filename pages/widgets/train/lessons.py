"""The tab of lessons, each of which shows what one training setting does."""

import streamlit as st

from core.data.catalogue import CATALOGUE
from core.figures.panels import CONFIG
from core.figures.style import number
from core.figures.training import lesson_figure, lesson_results

from ..shared.plain_text import plain

# For each setting of a recipe: the lesson's question, and the title of its axis.
LESSONS = {
    "images": ("Does more data reduce epistemic uncertainty?", "training images"),
    "beta": ("What does β do?", "β"),
    "prior_std": ("What does the prior's width do?", "prior σ"),
}


def lessons() -> None:
    st.caption(
        f"Each point is a variational LeNet trained on {CATALOGUE['mnist'].title} by the thesis's recipe, with one "
        "setting changed and the same number of steps; the first lesson has β = 0.03. Figures are means over the test "
        "set, under the variance measure."
    )
    for setting, (question, axis) in LESSONS.items():
        st.markdown(f"##### {question}")
        st.markdown(plain(lesson_sentence(setting)))
        st.plotly_chart(lesson_figure(setting, axis), config=CONFIG, key=setting + " lesson", alt=question)


def lesson_sentence(setting: str) -> str:
    runs = lesson_results()[setting]
    first, last, best = runs[0], runs[-1], max(runs, key=lambda run: run["accuracy"])

    def change(key: str) -> str:
        return f"{'rises' if last[key] > first[key] else 'falls'} from {number(first[key])} to {number(last[key])}"

    return (
        f"From {first[setting]:,g} to {last[setting]:,g}, the epistemic part {change('epistemic')}, the aleatoric part "
        f"{change('aleatoric')} and the mean σ {change('sigma')}. "
        f"Accuracy is highest at {best[setting]:,g}: {best['accuracy']:.1%}."
    )
