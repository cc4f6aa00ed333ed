"""The tabs that compare models by their finished studies."""

from contextlib import suppress

import streamlit as st

from core.data.shifts import NOISES
from core.figures import charts
from core.figures.leaderboard import leaderboard_css, leaderboard_html, scores_html
from core.figures.panels import CONFIG, Selection
from core.model import Model
from core.runtime.errors import DoubtscopeError
from core.study.leaderboard import leaderboard_csv, standing
from core.study.plan import shift_title, study_shifts
from core.study.storage import Study

from ..shared.buttons import download_button
from ..shared.controls import study_controls
from ..shared.models import model_named
from ..shared.plain_text import plain
from ..shared.studies import all_studies
from ..shared.view_state import view
from .advice import advice
from .family import data_of, family_of
from .pickers import model_picker
from .url import write_url

METRICS = ("accuracy", "aleatoric", "epistemic", "total", "nll", "ece")


def _studies(model: Model) -> dict[str, Study]:
    """Return a study for each model of the family that has one.

    A model's reference study comes first. Otherwise it gets the user's newest finished study of the same weights.
    """
    family, found = family_of(model), dict[str, Study]()
    for study in all_studies().values():
        name = study.plan.model
        if name in family and name not in found and study.is_finished and view().measure in study.measures:
            with suppress(DoubtscopeError):  # A reference goes with its shipped model, which need not be opened.
                if study.is_reference or model_named(name).fingerprint == study.plan.weights:
                    found[name] = study
    return found


def leaderboard(model: Model) -> None:
    studies, family, now = _studies(model), family_of(model), view()
    ranked = [name for name, card in family.items() if not card.lineage.held_out]
    standings = [standing(studies[name], family[name], now.sampling, now.measure) for name in ranked if name in studies]
    standings.sort(key=lambda each: each.rank)
    st.html(f"<style>{leaderboard_css()}</style>")
    if standings:
        st.markdown(f"**{plain(advice(standings))}**")
        st.html(leaderboard_html(standings))
        download_button("Export CSV", lambda: leaderboard_csv(standings), f"leaderboard-{data_of(model)}.csv")
    _name_unstudied([each for each in ranked if each not in studies])
    if others := [each for each in family if each not in ranked]:
        st.caption(plain(f"A model with a held-out class has an easier test, and is not ranked: {', '.join(others)}."))
    st.markdown("##### Epistemic scores for one network that is already trained")
    st.html(scores_html(data_of(model)))


def curves(model: Model) -> None:
    models, studies, now = model_picker(model), _studies(model), view()
    write_url()
    with st.sidebar:
        study_controls()
    left, right = st.columns(2)
    metrics = left.multiselect("Show", METRICS, METRICS[:3], key="compared metrics", persist_state="session")
    shifts = right.multiselect(
        "Under", study_shifts(), NOISES, format_func=shift_title, key="compared shifts", persist_state="session"
    )
    shown = Selection(tuple(studies[each] for each in models if each in studies), now.measure, True, now.sampling)
    for metric in metrics:
        if figure := charts.curves(shown, [metric], shifts):
            st.plotly_chart(figure, config=CONFIG, key=f"compared {metric}", alt=f"{metric} against each shift's level")
    _name_unstudied([each for each in models if each not in studies])


def _name_unstudied(models: list[str]) -> None:
    if models:
        st.caption(plain(f"Run a study on the Hypotheses page to add {', '.join(models)}."))
