"""The tabs beside the live result of a model on frozen features: before and after, and its guard."""

from dataclasses import asdict, replace

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from core.backbones.frozen import HasTrunks
from core.data.catalogue import best_present
from core.data.datasets import Dataset
from core.figures.trial import before_after_html, guard_stage
from core.model import Model
from core.study.risks import Stop, stops
from core.study.trial import Trial
from core.study.trying import try_out

from ..shared.albums import album_of
from ..shared.classroom import is_classroom
from ..shared.components import component, picker
from ..shared.datasets import dataset_named, own_data, setup_of
from ..shared.errors import errors_shown
from ..shared.plain_text import plain
from ..shared.view_state import open_view, view
from ..shared.view_url import to_query
from ..shared.worker import compute
from .guard_files import guard_files

LIVE = "One picture"
ABOUT = {
    "Before and after": "**Sure:** take the answer.\n\n**Ambiguous:** a better picture would help.\n\n"
    "**Unfamiliar:** more training data would help.\n\nClick a picture to open it with the sliders.",
    "Guard": "A **guard** refuses the doubtful answers, so that few of the rest are wrong. It is set on pictures that "
    "neither trained nor validated the model.\n\nThe **ONNX file** holds the model and its guard, and runs without "
    "Doubtscope. The guard's file and the model file go with `doubtscope predict --guard`. None holds a picture.",
}
FIRST_RISK = 0.05  # The slider opens here, or at the lowest risk that can be proven.

_trials: dict[Model, Trial] = {}  # Of the models whose images come from the command line or are embedded.


def has_trial(model: Model) -> bool:
    """Whether the model has a plain classifier and labelled images of its own. A classroom cannot wait for a trial."""
    if is_classroom() or not (isinstance(model, HasTrunks) and (name := own_data(model))):
        return False
    return bool(dataset_named(name, model).labels.min() >= 0)


def tabs_of_trial(model: Model) -> tuple[str, DeltaGenerator]:
    """Draw the tabs, and return the open one with its name. The live one leaves the URL to the browser."""
    session, names = st.session_state, [LIVE, *TABS]
    if session.arrived and st.query_params.get("tab") in TABS:
        session.explore_tab = st.query_params["tab"]
    tabs = st.tabs(names, key="explore_tab", on_change="rerun")
    if (name := session.explore_tab) in TABS:
        st.query_params.from_dict(to_query(view()) | {"tab": name})
        st.sidebar.markdown(ABOUT[name])
    return name, tabs[names.index(name)]


def _trial(model: Model) -> tuple[Trial, dict[str, Dataset]]:
    """Return the model's trial, and the sets that it names."""
    setup, album = setup_of(model), album_of(model)
    if album and album.setup is setup:
        trial = album.trial
    elif not (trial := _trials.get(model, ())):
        bar = st.empty()
        trial = _trials[model] = try_out(
            model,
            setup.data if setup else dataset_named(best_present(str(own_data(model))), model),
            setup.foreign if setup else [],
            lambda stage, done, total: bar.progress(done / total, plain(f"{stage}: {done:,} of {total:,}")),
            compute,
        )
        bar.empty()
    return trial, {each.data: dataset_named(each.data, model) for each in trial}


def _open(trial: Trial, pick: str) -> None:
    """Show a clicked picture with the sliders, under the very noise and draws that it had."""
    kind, row = map(int, pick.split())
    tried, now = trial[kind], view()
    settings = replace(tried.settings(row), heatmaps=now.heatmaps, method=now.method)
    open_view(replace(now, **asdict(settings), data=tried.data, image=int(tried.places[row])))
    st.session_state.explore_tab = LIVE
    st.rerun("app")


def before_and_after(model: Model) -> None:
    trial, sets = _trial(model)
    has_start = isinstance(model, HasTrunks) and model.trunks.start is not None
    picker("before_after", before_after_html(model, trial, sets, has_start), lambda pick: _open(trial, pick))


def guard(model: Model) -> None:
    (trial, sets), session = _trial(model), st.session_state
    clean, labels = trial[0], sets[trial[0].data].labels
    if session.get("guards", (None,))[0] is not trial:
        found = stops(model, clean.probs, labels[clean.places])
        session.guards = trial, found, guard_stage(model, trial, sets, found)
        session.stop = next((at for at, each in enumerate(found) if each.guard and each.risk >= FIRST_RISK), 0)
    _dial(model, *session.guards)


@st.fragment
@errors_shown()
def _dial(model: Model, trial: Trial, found: list[Stop], stage: dict[str, object]) -> None:
    """The browser moves the slider by itself. It reports where that was let go, which decides the files."""
    session = st.session_state
    guard_files(model, found[session.stop].guard)
    component(
        "dial",
        key="dial",
        data=stage | {"stop": session.stop},
        on_moved_change=lambda: session.update(stop=int(session.dial.moved["stop"]) % len(found)),
        on_picked_change=lambda: _open(trial, session.dial.picked["value"]),
    )


TABS = {"Before and after": before_and_after, "Guard": guard}
