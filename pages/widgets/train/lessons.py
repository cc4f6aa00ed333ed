"""The tab of lessons, each of which shows what one training setting does."""

import streamlit as st

from core.data.catalogue import CATALOGUE
from core.figures.panels import CONFIG
from core.figures.training import LESSONS, lesson_figure, lesson_sentence

from ..shared.plain_text import plain


def lessons() -> None:
    st.caption(
        f"Each point is a variational LeNet trained on {CATALOGUE['mnist'].title} by the thesis's recipe, with one "
        "setting changed and the same number of steps; the first lesson has β = 0.03. Figures are means over the test "
        "set, under the variance measure."
    )
    for setting, lesson in LESSONS.items():
        st.markdown(f"##### {lesson.question}")
        st.markdown(plain(lesson_sentence(setting)))
        st.plotly_chart(lesson_figure(setting), config=CONFIG, key=setting + " lesson", alt=lesson.question)
