"""The three tabs that show the chosen studies' results."""

from dataclasses import replace

import streamlit as st

from core.figures import contents, tables
from core.figures.panels import Selection
from core.study.findings import THESIS_MODELS, Reproduction
from core.study.mending import NOTHING_GIVEN, Given, mending
from core.study.storage import Study
from core.study.verdicts import HYPOTHESES

from ..shared.classroom import is_classroom
from ..shared.components import picker
from ..shared.given_setup import given
from ..shared.launch import LAUNCH
from ..shared.thesis_examples import EXAMPLES, open_example
from .exhibit import show_exhibit

HINT = "Click a point or a bar to see its images. Bands and whiskers are one standard error."
# These figures are followed by a button that opens the next figure, of a single image, on Explore.
EXAMPLE_AFTER = {"5.4": "5.5", "5.6": "5.7"}


def verdicts(shown: Selection) -> None:
    name = st.session_state.setdefault("hypothesis", "H3")
    if len(shown.studies) == 1 and shown.studies[0].plan.titles:  # An audit of the user's own opens with its answer.
        for html in filter(None, [tables.decision_html(shown), tables.setup_html(shown.studies[0])]):
            st.html(html)
    picker("scoreboard", tables.scoreboard_html(shown, name), lambda picked: st.session_state.update(hypothesis=picked))
    st.markdown(f"##### {name}. {HYPOTHESES[name].claim}")
    st.caption(f"Choose another hypothesis in the table. {HINT}")
    for place, group in enumerate(shown.groups):
        part = replace(shown, studies=tuple(group))
        st.html(tables.cases_html(part, name))
        show_exhibit(contents.FOR_HYPOTHESIS[name], part, place)
    study, *others = shown.studies
    if not others and (remedy := tables.mending_html(mending(study, shown.measure, _given(study)))):
        st.html(remedy)


def _given(study: Study) -> Given:
    """Return how the command line named this study's model and data, if it did. A classroom is not shown a path."""
    setup = None if is_classroom() else given()
    if not (setup and setup.model.fingerprint == study.plan.weights):
        return NOTHING_GIVEN
    return Given(LAUNCH.model, LAUNCH.data, LAUNCH.size, needs_backbone=bool(LAUNCH.backbone), hold_out=LAUNCH.hold_out)


def thesis_figures(shown: Selection) -> None:
    references = {study.plan.model: study for study in shown.studies if study.is_reference}
    pair = [references[name] for name in THESIS_MODELS if name in references]
    ours = Reproduction(pair[0], pair[1], shown.measure) if len(pair) == 2 else None
    st.caption(f"The figures of Elshamouty's thesis, under its numbers, from our results. {HINT}")
    for number, exhibit in contents.THESIS.items():
        st.markdown(f"##### {exhibit.heading}")
        show_exhibit(exhibit, shown)
        if ours:
            st.html(tables.findings_html(ours, number))
        if (example := EXAMPLE_AFTER.get(number)) and st.button(
            f"Open Figure {example} on Explore: {EXAMPLES[example].title}"
        ):
            open_example(example)
            st.switch_page("pages/explore.py")


def beyond(shown: Selection) -> None:
    topics = list(contents.BEYOND)
    topic = st.pills("Topic", topics, default=topics[0], required=True, key="topic", label_visibility="collapsed")
    for exhibit in contents.BEYOND[topic]:
        st.markdown(f"##### {exhibit.heading}")
        show_exhibit(exhibit, shown)
