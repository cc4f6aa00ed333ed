"""The tab that lists the user's own models, below any runs that have not produced theirs."""

from pathlib import Path

import streamlit as st

from core.data.catalogue import OWN, describe
from core.methods.model_files import list_models
from core.runtime.errors import DoubtscopeError
from core.runtime.folders import SHIPPED_MODELS

from ..shared.buttons import delete_button
from ..shared.model_picker import switch_model
from ..shared.models import card_named
from ..shared.plain_text import plain
from . import background_training as runs
from .curves import training_curves
from .run_progress import run_progress


def own_models() -> None:
    unfinished = [run for run in runs.runs if not run.model]
    run_progress(unfinished)
    own = [path for path in list_models().values() if path.parent != SHIPPED_MODELS]
    for place, path in enumerate(sorted(own, key=lambda path: -path.stat().st_mtime)):
        with st.container(border=True, gap="xsmall"):
            _model(path, newest=not place and not unfinished)
    if not (own or unfinished):
        st.info(
            "Choose a method in the sidebar and press **Train**. The embedded digits need no download and take "
            "seconds. Your model then appears here and on every other page."
        )


def _model(path: Path, newest: bool) -> None:
    name = path.stem
    try:
        card = card_named(name)
    except DoubtscopeError as error:
        st.warning(plain(str(error)))
        delete_button(name, name, path.unlink)
        return
    recipe, test = card.lineage.recipe, card.figures["test"]._asdict()
    data = "your images" if card.lineage.data == OWN else describe(card.lineage.data, "training")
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
        training_curves(card.lineage.history, name)
