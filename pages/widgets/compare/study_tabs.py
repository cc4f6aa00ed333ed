"""The Compare page's tabs. The image and its shifts are Explore's."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import streamlit as st

from core.analysis.one_image import Result, examine
from core.data.catalogue import CATALOGUE, OWN, full_of
from core.data.shifts import NOISES
from core.figures import charts, tables
from core.figures.compare import planes_html, rows_html
from core.figures.panels import CONFIG, Selection
from core.model import AnyModel
from core.runtime.errors import DoubtscopeError
from core.study.leaderboard import advice, standing
from core.study.plan import STUDY_SHIFTS, shift_title
from core.study.storage import Study
from core.training.recipe import METHODS

from ..shared import stage
from ..shared.controls import switch_model
from ..shared.frame import errors_shown, plain
from ..shared.image_picker import Chosen
from ..shared.models import model_named, model_names
from ..shared.studies import all_studies
from ..shared.view_state import to_query, view
from ..shared.worker import compute

FIRST_SHOWN = ("thesis", "shift-aware", "ensemble", "dropout", "laplace")
METRICS = ("accuracy", "aleatoric", "epistemic", "total", "nll", "ece")

Draw = Callable[[list[Result], Chosen], str]


def read_url(tabs: Sequence[str]) -> None:
    """Widgets lose their state on another page, so the choices are kept beside them."""
    session, query = st.session_state, st.query_params if st.session_state.arrived else {}
    if "models" in query:
        session.setdefault("compared", {})[_data(model_named(view().model))] = query["models"].split(",")
    wanted = query.get("tab") or session.get("compare_tab") or session.get("last_compare_tab")
    session.last_compare_tab = wanted if wanted in tabs else tabs[0]
    if session.get("compare_tab") != session.last_compare_tab:
        session.compare_tab = session.last_compare_tab


def _data(model: AnyModel) -> str:
    return full_of(model.card["data"])


def _family(model: AnyModel) -> dict[str, AnyModel]:
    """The models of the same data: shipped ones by method, and then the user's own."""
    models = {}
    for name in dict.fromkeys([*(f"{_data(model)}-{method}" for method in METHODS), *model_names()]):
        with suppress(DoubtscopeError):  # A damaged file is named on the Train page.
            models[name] = model_named(name)
    return {
        name: each
        for name, each in models.items()
        if (_data(each), each.input_shape) == (_data(model), model.input_shape)
    }


def data_picker(model: AnyModel) -> None:
    st.session_state.family = _data(model)
    st.segmented_control(
        "Models of",
        list(dict.fromkeys(["mnist", "cifar10", _data(model)])),
        format_func=lambda name: CATALOGUE[name].title if name in CATALOGUE else "Yours",
        key="family",
        required=True,
        width="stretch",
        on_change=lambda: switch_model(f"{st.session_state.family}-variational"),
    )


def model_picker(model: AnyModel) -> list[AnyModel]:
    session, data, family = st.session_state, _data(model), _family(model)
    compared, key = session.setdefault("compared", {}), f"compared {data}"
    wanted = compared.setdefault(data, [model.name] if data == OWN else [f"{data}-{each}" for each in FIRST_SHOWN])
    session[key] = [name for name in dict.fromkeys(wanted) if name in family]
    names = st.pills(
        "Models",
        list(family),
        selection_mode="multi",
        format_func=lambda name: plain(name.removeprefix(f"{data}-")),
        key=key,
        on_change=lambda: compared.update({data: session[key]}),
        label_visibility="collapsed",
    )
    if not names:
        st.info("Choose a model above.")
    return [family[name] for name in names]


def _query() -> dict[str, str]:
    names = st.session_state.get("compared", {}).get(_data(model_named(view().model)))
    return {"tab": st.session_state.compare_tab} | ({"models": ",".join(names)} if names else {})


def live(draw: Draw, models: list[AnyModel], chosen: Chosen) -> None:
    if models:
        _result(draw, models, chosen)


@st.fragment(key="result")
@errors_shown()
def _result(draw: Draw, models: list[AnyModel], chosen: Chosen) -> None:
    now = replace(view(), heatmaps=view().heatmaps and draw is rows)
    results = [compute(examine, model, chosen.image, now, chosen.partner) for model in models]
    stage.show(chosen, draw(results, chosen), _query())


def rows(results: list[Result], chosen: Chosen) -> str:
    return rows_html(results)


def planes(results: list[Result], chosen: Chosen) -> str:
    return compute(planes_html, results, [stage.trail(result, chosen) for result in results])


def _studies(model: AnyModel) -> dict[AnyModel, Study]:
    """For each model its reference study, or else the user's newest finished one of these very weights."""
    st.query_params.from_dict(to_query(view()) | _query())
    family, found = _family(model), dict[AnyModel, Study]()
    for study in all_studies().values():
        studied = family.get(study.plan.model)
        if studied and study.is_finished and studied.fingerprint == study.plan.weights:
            found.setdefault(studied, study)
    return found


def leaderboard(model: AnyModel) -> None:
    if _data(model) == OWN:
        st.info("The leaderboard ranks the models of MNIST and of CIFAR-10. Study your own on the Hypotheses page.")
        return
    studies, now = _studies(model), view()
    standings = [standing(study, each, now.sampling, now.measure) for each, study in studies.items()]
    standings.sort(key=lambda each: (-each.holding, each.test["nll"]))
    st.markdown(f"**{plain(advice(standings))}**")
    st.html(f"<style>{tables.study_css()}</style>{tables.leaderboard_html(standings)}")
    _name_unstudied([each for each in _family(model).values() if each not in studies])
    st.markdown("##### Epistemic scores for one network that is already trained")
    st.html(tables.scores_html(_data(model)))


def curves(model: AnyModel) -> None:
    models, studies, now = model_picker(model), _studies(model), view()
    left, right = st.columns(2)
    metrics = left.multiselect("Show", METRICS, METRICS[:3], key="compared metrics", persist_state="session")
    shifts = right.multiselect(
        "Under", STUDY_SHIFTS, NOISES, format_func=shift_title, key="compared shifts", persist_state="session"
    )
    shown = Selection(tuple(studies[each] for each in models if each in studies), now.measure, True, now.sampling)
    for metric in metrics:
        if figure := charts.curves(shown, [metric], shifts):
            st.plotly_chart(figure, config=CONFIG, key=f"compared {metric}", alt=f"{metric} against each shift's level")
    _name_unstudied([each for each in models if each not in studies])


def _name_unstudied(models: list[AnyModel]) -> None:
    if models:
        st.caption(plain(f"Run a study on the Hypotheses page to add {', '.join(each.name for each in models)}."))
