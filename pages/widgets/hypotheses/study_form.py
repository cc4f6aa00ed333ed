"""The sidebar's form for a new study."""

from itertools import chain
from typing import Any

import streamlit as st

from core.analysis.settings import is_large
from core.data.catalogue import CATALOGUE, OWN, absent_near, best_present, full_of, is_present, sample_of, usual_foreign
from core.data.shifts import NOISES
from core.model import SAMPLINGS
from core.runtime.errors import DoubtscopeError
from core.study.findings import THESIS_MODELS
from core.study.plan import THESIS_SHIFTS, shift_title, study_shifts
from core.study.planning import QUICK_DRAWS

from ..shared.datasets import dataset_titles, own_data
from ..shared.download_offer import offer_download, offer_networks
from ..shared.given_setup import given_model
from ..shared.models import command_with_data, missing_networks, model_named, model_names
from ..shared.plain_text import plain
from .study_starter import default_images, given_for, start_study


def new_study() -> None:
    if wanted := st.session_state.pop("to_study", None):
        st.session_state.update({"new": True, "new model": wanted})
    panel = st.expander("Run your own study", icon=":material/play_arrow:", key="new", on_change="rerun")
    if not panel.open:
        return
    with panel:
        session, models, first = st.session_state, model_names(), given_model()
        if session.get("new model") not in models:
            session["new model"] = first.name if first else THESIS_MODELS[0]
        name = st.selectbox("Model", models, key="new model", persist_state="session")
        try:
            if missing_networks(name):
                offer_networks(name, "new study")
                return
            model = model_named(name)
        except DoubtscopeError as error:
            st.error(plain(str(error)))
            return
        own = OWN if own_data(model) == OWN else full_of(model.card.lineage.data)
        if own == OWN and not own_data(model):
            st.info(plain(f"To study it, start the app with its images: {command_with_data(model)}"))
            return
        titles = dataset_titles(model)
        sets = [OWN] if own == OWN else list(dict.fromkeys((best_present(own), sample_of(own))))
        data = st.selectbox("Data", sets, format_func=titles.__getitem__)
        foreign = list(named.sets)[1:] if (named := given_for(name, data)) else list(chain(*usual_foreign(data)))
        lacking = absent_near(data)
        said = ["Foreign data: " + (", ".join(titles[each] for each in foreign) or "none") + "."]
        said += [f"The near set {CATALOGUE[each].title} is not on this machine yet." for each in lacking]
        st.caption(plain(" ".join(said)))
        actions, (left, right) = st.container(), st.columns(2)
        # No upper bounds here: a widget would keep its old value in silence, where the plan says what is wrong.
        kept: dict[str, Any] = {"persist_state": "session"}
        quick = st.toggle("Quick", is_large(model), key="new quick", help="Fewer levels, images and draws.", **kept)
        default = str(default_images(name, data, quick))
        left.number_input("Images", value=None, step=100, placeholder=default, key="new images", **kept)
        right.number_input(
            "Draws T", value=None, step=1, placeholder=str(QUICK_DRAWS if quick else 15), key="new draws", **kept
        )
        left.number_input("Seed", value=0, key="new seed", **kept)
        samplings = ["fixed"] if model.card.own_draws_are_costly else SAMPLINGS
        st.pills("Samplings", SAMPLINGS, selection_mode="multi", default=samplings, key="new samplings", **kept)
        shifts = NOISES if quick else THESIS_SHIFTS
        st.multiselect("Shifts", study_shifts(), shifts, format_func=shift_title, key="new shifts", **kept)
        with actions:
            st.button("Run the study", type="primary", width="stretch", on_click=_submit, args=[name, data])
            for each in (full_of(each) for each in (data, *foreign, *lacking) if each in CATALOGUE):
                if not is_present(each):
                    offer_download(each, "new study")


def _submit(model: str, data: str) -> None:
    """Start the study. The form is read only now, because the click may have committed the last thing typed."""
    names = "images", "draws", "seed", "samplings", "shifts", "quick"
    start_study(
        model, data, **{name: value for name in names if (value := st.session_state.get(f"new {name}")) is not None}
    )
