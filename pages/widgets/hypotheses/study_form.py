"""Starting studies, and watching them run."""

import weakref
from itertools import chain
from typing import Any

import streamlit as st

from core.analysis.one_image import is_large
from core.data.catalogue import CATALOGUE, OWN, best_present, full_of, is_present, sample_of
from core.data.shifts import NOISES
from core.figures.panels import Selection
from core.model import SAMPLINGS
from core.runtime.errors import DoubtscopeError
from core.runtime.jobs import waiting_before
from core.study import study_jobs as jobs
from core.study.audit import duration, plan_for
from core.study.findings import THESIS_MODELS
from core.study.plan import (
    DEFAULT_IMAGES,
    QUICK_DRAWS,
    QUICK_IMAGES,
    STUDY_SHIFTS,
    THESIS_SHIFTS,
    make_plan,
    seen_in,
    shift_title,
    usual_foreign,
)
from core.study.run import estimate_seconds
from core.study.setup import Setup
from core.study.storage import Study

from ..shared.download_offer import offer_download
from ..shared.frame import plain, toasting
from ..shared.models import (
    LAUNCH,
    dataset_named,
    dataset_titles,
    given,
    is_classroom,
    model_files,
    model_named,
    model_names,
    own_data,
)
from ..shared.studies import all_studies
from ..shared.view_state import most_draws
from ..shared.worker import compute

REFRESH_SECONDS = 1
REDRAW_EVERY = 12  # Conditions
CLASSROOM_IMAGES = 200


def new_study() -> None:
    if wanted := st.session_state.pop("to_study", None):
        st.session_state.update({"new": True, "new model": wanted})
    panel = st.expander("Run your own study", icon=":material/play_arrow:", key="new", on_change="rerun")
    if not panel.open:
        return
    with panel:
        session, models, setup = st.session_state, model_names(), given()
        if session.get("new model") not in models:
            session["new model"] = setup.model.name if setup else THESIS_MODELS[0]
        name = st.selectbox("Model", models, key="new model", persist_state="session")
        try:
            model = model_named(name)
        except DoubtscopeError as error:
            st.error(plain(str(error)))
            return
        own = OWN if own_data(model) == OWN else full_of(model.card["data"])
        if own == OWN and not own_data(model):
            st.info(plain(f"To study it, start the app with its images: doubtscope app --model {name} --data FOLDER"))
            return
        titles = dataset_titles()
        sets = [OWN] if own == OWN else list(dict.fromkeys((best_present(own), sample_of(own))))
        data = st.selectbox("Data", sets, format_func=titles.__getitem__)
        foreign = list(named.sets)[1:] if (named := _given_for(name, data)) else list(chain(*usual_foreign(data)))
        st.caption(plain("Foreign data: " + (", ".join(titles[each] for each in foreign) or "none") + "."))
        actions, (left, right) = st.container(), st.columns(2)
        # No upper bounds here: a widget would keep its old value in silence, where the plan says what is wrong.
        kept: dict[str, Any] = {"persist_state": "session"}
        quick = st.toggle("Quick", is_large(model), key="new quick", help="Fewer levels, images and draws.", **kept)
        default = str(_default_images(name, data, quick))
        left.number_input("Images", value=None, step=100, placeholder=default, key="new images", **kept)
        right.number_input(
            "Draws T", value=None, step=1, placeholder=str(QUICK_DRAWS if quick else 15), key="new draws", **kept
        )
        left.number_input("Seed", value=0, key="new seed", **kept)
        samplings = ["fixed"] if getattr(model, "own_draws_are_costly", False) else SAMPLINGS
        st.pills("Samplings", SAMPLINGS, selection_mode="multi", default=samplings, key="new samplings", **kept)
        shifts = NOISES if quick else THESIS_SHIFTS
        st.multiselect("Shifts", STUDY_SHIFTS, shifts, format_func=shift_title, key="new shifts", **kept)
        with actions:
            st.button("Run the study", type="primary", width="stretch", on_click=_submit, args=[name, data])
            for each in (full_of(each) for each in (data, *foreign) if each in CATALOGUE):
                if not is_present(each):
                    offer_download(each, "new study")


def _given_for(model: str, data: str) -> Setup | None:
    """The command line's own foreign sets go with its model and its data."""
    setup = given()
    return setup if setup and (model, data) == (setup.model.name, setup.data.name) else None


def _default_images(model: str, data: str, quick: bool = False) -> int:
    most = QUICK_IMAGES if quick or is_classroom() else DEFAULT_IMAGES
    return min(most, len(dataset_named(data)) - len(seen_in(model_named(model), data)))


def _submit(model: str, data: str) -> None:
    """Reads the form now, as the click itself may have committed the last thing typed."""
    names = "images", "draws", "seed", "samplings", "shifts", "quick"
    _start(model, data, **{name: value for name in names if (value := st.session_state.get(f"new {name}")) is not None})


@toasting
def _start(name: str, data: str, images: int | None = None, quick: bool = False, **settings: Any) -> None:
    session, setup, model = st.session_state, _given_for(name, data), model_named(name)
    settings |= {"quick": quick, "images": _default_images(name, data, quick) if images is None else images}
    if is_classroom() and is_large(model):
        raise DoubtscopeError("A classroom cannot study so large a network. Its owner can, and can --show the result.")
    if is_classroom() and "visitors_job" in session:
        raise DoubtscopeError("Your last study has not finished yet.")
    plan = compute(plan_for, setup, **settings) if setup else compute(make_plan, model, data, **settings)
    if is_classroom() and (plan.images > CLASSROOM_IMAGES or plan.draws > most_draws(model)):
        raise DoubtscopeError(f"A classroom study has at most {CLASSROOM_IMAGES} images and {most_draws(model)} draws.")
    seconds = compute(estimate_seconds, model, plan, dataset_named(data), plan.conditions)
    st.toast(f"{len(plan.conditions)} conditions will take up to about {duration(seconds)}.")
    if not is_classroom():
        jobs.start(plan, _source(name))
        session.next_studies = [plan.id]  # For the next run, as the chooser may be drawn already.
        return
    session.visitors_job, session.token = jobs.start_in_memory(plan, _source(name)), _Token()
    weakref.finalize(session.token, session.visitors_job.cancel)


class _Token:
    """It goes when its visitor's session does, and takes their waiting study out of the queue."""


def _source(name: str) -> jobs.Source:
    model, setup = model_named(name), given()
    if not (setup and model is setup.model and LAUNCH.model):
        return jobs.Source(str(model_files()[name]))
    sets = {each: data for each, data in setup.sets.items() if each not in CATALOGUE}
    return jobs.Source(LAUNCH.model, getattr(model, "size", None), LAUNCH.method, sets)


@toasting
def repeat(study: Study, data: str) -> None:
    """Run a study's settings again, here."""
    plan = study.plan
    settings = {"draws": plan.draws, "samplings": plan.samplings, "shifts": list(plan.levels), "seed": plan.seed}
    _start(plan.model, data, min(plan.images, _default_images(plan.model, data)), plan.quick, **settings)


@toasting
def _resume(study: Study) -> None:
    plan = study.plan
    if LAUNCH.device not in ("auto", plan.device):
        raise DoubtscopeError(f"This study began on {plan.device}. To resume it, start the app on that --device.")
    jobs.start(plan, _source(plan.model))


def progress(shown: Selection) -> None:
    """A bar for every study that runs, and for every chosen one that has stopped short."""
    st.session_state.dialog_open = False
    unfinished = [] if is_classroom() else [study for study in all_studies().values() if not study.is_finished]
    states, chosen = {study: jobs.progress(study) for study in unfinished}, {study.folder for study in shown.studies}
    states = {study: state for study, state in states.items() if state.running or study.folder in chosen}
    with st.container():  # Always there, so that the tabs keep their place and their state.
        if states:
            running = any(state.running for state in states.values())
            st.fragment(_bars, run_every=REFRESH_SECONDS if running else None)(states)
        if "visitors_job" in st.session_state:
            st.fragment(_visitors_job, run_every=REFRESH_SECONDS)()


def _visitors_job() -> None:
    session = st.session_state
    if (job := session.get("visitors_job")) and job.is_active:
        ahead = waiting_before(job)
        st.info(
            (f"Your study waits behind {ahead}." if ahead else "Your study is running.") + " It lives in this tab only."
        )
        return
    if job and (study := session.pop("visitors_job").result):
        session.update(visitors_study=study, next_studies=[study.plan.id])
    elif job:
        st.toast(plain(job.error or "The study was stopped."), icon=":material/error:", duration="long")
    st.rerun()


def _bars(drawn_at: dict[Study, jobs.Progress]) -> None:
    for study, before in drawn_at.items():
        now = jobs.progress(study)
        # A full run redraws the curves, but would also close an open dialog of images.
        behind = now.running != before.running or now.done >= before.done + REDRAW_EVERY
        if behind and not st.session_state.get("dialog_open"):
            st.rerun()
        if not now.running:
            status = "finished" if study.is_finished else f"stopped. {now.error or ''}"
        else:
            status = "waiting to start" if now.seconds_left is None else f"about {now.seconds_left + 1:.0f} s left"
        with st.container(horizontal=True, vertical_alignment="bottom"):
            st.progress(now.done / now.total, plain(f"{study.title}: {now.done} of {now.total} conditions, {status}"))
            if now.running:
                st.button("Cancel", key=f"cancel {study.plan.id}", on_click=jobs.cancel, args=[study])
            else:
                st.button("Resume", key=f"resume {study.plan.id}", on_click=_resume, args=[study])
