"""The Train page: the form, runs as they go, finished models, and the lessons."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

import streamlit as st

from core.data.catalogue import CATALOGUE, OWN, describe, is_present
from core.figures.panels import CONFIG
from core.figures.training import LESSONS, history_figure, lesson_figure, lesson_sentence
from core.methods import training_jobs as runs
from core.methods.model_files import list_models
from core.runtime.errors import DoubtscopeError
from core.runtime.folders import SHIPPED_MODELS
from core.training.loop import Figures
from core.training.recipe import METHODS, TRAINING_DATA, recipe_for

from ..shared.controls import switch_model
from ..shared.download_offer import offer_download
from ..shared.frame import delete_button, plain, toasting
from ..shared.models import LAUNCH, model_named

REFRESH_SECONDS = 1
SETTINGS = {"images": "Images", "epochs": "Epochs", "beta": "β", "prior_std": "Prior σ", "seed": "Seed"}
KEPT: dict[str, Any] = {"persist_state": "session"}


def form() -> None:
    present = sorted(filter(is_present, TRAINING_DATA), key=lambda name: name != "mnist-sample")
    data = st.selectbox("Data", present, format_func=lambda name: describe(name, "training"), key="train data", **KEPT)
    method = st.selectbox("Method", list(METHODS), key="train method", **KEPT)
    st.caption(plain(METHODS[method].about[0].upper() + METHODS[method].about[1:] + "."))
    recipe, columns = recipe_for(data, method), st.columns(2)
    for place, (field, label) in enumerate(SETTINGS.items()):
        default, usable = getattr(recipe, field), field in _fields(method)
        # No bounds here: a widget would keep its old value in silence, where the recipe says what is wrong.
        columns[place % 2].number_input(
            label,
            value=None,
            step=0.01 if isinstance(default, float) else 1,
            format="%g" if isinstance(default, float) else "%d",
            placeholder="none" if not usable else "all" if default is None else f"{default:g}",
            disabled=not usable,
            help=None if usable else f"{method} has no prior.",
            key=f"train {field}",
            **KEPT,
        )
    name = st.text_input("Name", placeholder=_free_name(data, method), key="train name").strip()
    if name in list_models() and list_models()[name].parent != SHIPPED_MODELS:
        st.checkbox(plain(f"Replace my {name}"), key=f"train replace {name}")
    st.button("Train", type="primary", width="stretch", on_click=_submit, args=[data, method])
    for name in TRAINING_DATA:
        if not is_present(name):
            offer_download(name, "train")


def _fields(method: str) -> list[str]:
    return [field for field in SETTINGS if METHODS[method].has_prior or field not in ("beta", "prior_std")]


def _free_name(data: str, method: str) -> str:
    names = (f"my-{data}-{method}" + f"-{number}" * (number > 1) for number in count(1))
    return next(name for name in names if not runs.is_taken(name))


@toasting
def _submit(data: str, method: str) -> None:
    """Reads the form now, as the click itself may have committed the last thing typed."""
    session = st.session_state
    recipe = recipe_for(data, method, **{field: session[f"train {field}"] for field in _fields(method)})
    name = session["train name"].strip() or _free_name(data, method)
    runs.start(name, data, recipe, replace=session.get(f"train replace {name}", False), device=LAUNCH.device)
    session.update({"train_tab": "Your models", "train name": ""})


def own_models() -> None:
    unfinished = [run for run in runs.runs if not run.model]
    active = [run for run in unfinished if run.job.is_active]
    with st.container():
        if unfinished:
            st.fragment(_runs, run_every=REFRESH_SECONDS if active else None)(unfinished, active)
    own = [path for path in list_models().values() if path.parent != SHIPPED_MODELS]
    for place, path in enumerate(sorted(own, key=lambda path: -path.stat().st_mtime)):
        with st.container(border=True, gap="xsmall"):
            _model(path, newest=not place and not unfinished)
    if not (own or unfinished):
        st.info(
            "Choose a method in the sidebar and press **Train**. The embedded digits need no download and take "
            "seconds. Your model then appears here and on every other page."
        )


def _runs(unfinished: list[runs.Run], active: list[runs.Run]) -> None:
    if not all(run.job.is_active for run in active):
        st.rerun()
    for run in unfinished:
        history, total, key = run.history(), run.recipe.total_epochs, run.scratch.name
        if not run.job.is_active:
            status = "stopped" if run.job.error else "cancelled. Nothing was saved"
        else:
            status = "measuring the model" if len(history) == total else "training" if history else "waiting to start"
        with st.container(border=True, gap="xsmall"):
            with st.container(horizontal=True, vertical_alignment="bottom"):
                st.progress(len(history) / total, plain(f"{run.name}: {len(history)} of {total} epochs, {status}"))
                if run.job.is_active:
                    st.button("Cancel", key=f"cancel {key}", on_click=run.job.cancel)
                elif st.button("Dismiss", key=f"dismiss {key}"):
                    runs.forget(run)
                    st.rerun()
            if run.job.error:
                st.error(plain(run.job.error))
            _curves(history, key)


def _curves(history: Sequence[Figures], key: str) -> None:
    if history:
        st.plotly_chart(history_figure({"": history}), config=CONFIG, key=f"curves {key}", alt="Training curves")


def _model(path: Path, newest: bool) -> None:
    name = path.stem
    try:
        card = model_named(name).card
    except DoubtscopeError as error:
        st.warning(plain(str(error)))
        delete_button(name, name, path.unlink)
        return
    recipe, test = card["recipe"], card["figures"]["test"]
    data = "your images" if card["data"] == OWN else describe(card["data"], "training")
    about = (
        f"{recipe['method']} · {recipe['images']:,} of {data} · "
        f"test accuracy {test['accuracy']:.2%}, NLL {test['nll']:.4f}, ECE {test['ece']:.4f}"
    )
    st.markdown(f"**{plain(name)}** &nbsp; :gray[{plain(about)}]")
    with st.container(horizontal=True, vertical_alignment="center"):
        if st.button("Open on Explore", key=f"explore {name}", type="primary" if newest else "secondary"):
            switch_model(name)
            st.switch_page("pages/explore.py")
        if st.button("Study it", key=f"study {name}"):
            st.session_state.to_study = name
            st.switch_page("pages/hypotheses.py")
        delete_button(name, name, path.unlink)
        shown = st.toggle("Curves", value=newest, key=f"show {name} {newest}")
    if shown:
        _curves(card["history"], name)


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
