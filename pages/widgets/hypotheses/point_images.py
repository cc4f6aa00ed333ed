"""The dialog that shows the images behind a clicked point of a chart."""

from dataclasses import asdict, replace

import streamlit as st

from core.analysis.settings import is_slow
from core.data.catalogue import CATALOGUE, sample_of
from core.figures.charts import condition_title
from core.figures.panels import Selection
from core.figures.style import number, percent
from core.figures.tiles import Thumbnail, data_url, thumbnails_html, to_picture
from core.measures.uncertainty import PARTS
from core.model import Model
from core.runtime.errors import DoubtscopeError
from core.study.plan import Condition
from core.study.run import check_data
from core.study.storage import Study

from ..shared.components import picker
from ..shared.datasets import dataset_named, dataset_titles
from ..shared.download_offer import offer_download, offer_networks
from ..shared.models import missing_networks, model_named
from ..shared.plain_text import plain
from ..shared.view import View
from ..shared.view_state import open_view
from ..shared.worker import compute
from .study_examples import Example, example
from .study_starter import repeat


@st.dialog("The images behind this point", width="large", on_dismiss="rerun")
def show(shown: Selection, study_id: str, sampling: str, shift: str, level: float, metric: str) -> None:
    st.session_state.dialog_open = True
    study = next(each for each in shown.studies if each.plan.id == study_id)
    condition = Condition(sampling, shift, level)
    data = study.plan.data_of(condition)
    st.markdown(
        plain(f"{study.title} · {study.plan.describe(data)} · {condition_title(shift, level)} · {sampling} sampling")
    )
    try:
        if missing_networks(study.plan.model):
            offer_networks(study.plan.model, "examples")
            return
        model = model_named(study.plan.model)
        if model.fingerprint != study.plan.weights:
            raise DoubtscopeError(
                f"{model.name} has been retrained since this study, so its results cannot be repeated."
            )
        if data in dataset_titles(model):
            _images(study, model, condition, metric if metric in PARTS else "total", shown.measure)
        else:
            _offers(study, data)
    except DoubtscopeError as error:
        st.error(plain(str(error)))


def _offers(study: Study, data: str) -> None:
    """Say why the study's images cannot be shown, and offer the ways to get them."""
    if data not in CATALOGUE:
        st.info(
            "A study keeps its images' positions but not the images. Start the app with the same --data to see them."
        )
        return
    st.info(
        f"A study keeps its images' positions but not the images, and {CATALOGUE[data].title} is not on this machine."
    )
    with st.container(horizontal=True):
        offer_download(data, "examples")
        if st.button("Run this study on the embedded sample"):
            repeat(study, sample_of(study.plan.data))
            st.rerun()


def _images(study: Study, model: Model, condition: Condition, part: str, measure: str) -> None:
    plan, summary = study.plan, study.summary(condition) or {}
    data = check_data(plan, dataset_named(plan.data_of(condition), model))
    rows = {
        f"The most uncertain ({part})": summary["most"].get(f"{measure}_{part}", []),
        "The least uncertain": summary["least"].get(f"{measure}_{part}", []),
        "Confidently wrong": summary["wrong"],
    }
    if data.name == plan.data and not plan.labelled:
        del rows["Confidently wrong"]
    st.caption(
        f"Under each image: its label → the prediction, and its probability · {part} uncertainty. "
        "Click one to open it on Explore with the very same noise and draws."
    )
    if condition.sampling == "random" and model.device.type != plan.device:
        st.warning(f"The study ran on {plan.device}. Random draws differ on this device, so the numbers will too.")
    for title, positions in rows.items():
        found = [compute(example, model, plan, condition, data, position, measure) for position in positions]
        items = [
            _thumbnail(place, each, data.caption(each.number).removeprefix("label "), part)
            for place, each in enumerate(found)
        ]
        st.markdown(f"**{title}**" + ("" if found else ": none"))
        if (picked := picker(title, thumbnails_html("examples", items))) is not None:
            chosen = found[int(picked)]
            settings = asdict(replace(chosen.settings, heatmaps=not is_slow(model)))
            open_view(View(**settings, model=model.name, data=data.name, image=chosen.number))
            st.switch_page("pages/explore.py")


def _thumbnail(place: int, found: Example, label: str, part: str) -> Thumbnail:
    prediction = found.prediction
    lines = (
        f"{label} → {prediction.label}",
        f"{percent(prediction.confidence)} · {number(prediction.parts[part].value)}",
    )
    title = f"Image {found.number}, {label}, predicted {prediction.label}"
    return Thumbnail(place, data_url(to_picture(found.image)), title, lines)
