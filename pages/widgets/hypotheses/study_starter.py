"""Starting a study in the background, whether it is new, repeated or resumed."""

from typing import Any

import streamlit as st

from core.analysis.settings import is_large
from core.data.catalogue import CATALOGUE
from core.runtime.errors import DoubtscopeError
from core.study.estimate import duration, estimate_seconds
from core.study.planning import DEFAULT_IMAGES, QUICK_IMAGES, make_plan, seen_in
from core.study.setup import Setup
from core.study.storage import Study

from ..shared.background import keep_for_visitor, whereabouts
from ..shared.classroom import is_classroom
from ..shared.datasets import dataset_named, setup_of
from ..shared.errors import toasting
from ..shared.launch import LAUNCH
from ..shared.models import model_named
from ..shared.view_state import most_draws
from ..shared.worker import compute
from . import background_studies as jobs

CLASSROOM_IMAGES = 200


def given_for(model: str, data: str) -> Setup | None:
    """Return the model's set-up if it has this data, because its foreign sets then apply."""
    setup = setup_of(model_named(model))
    return setup if setup and data == setup.data.name else None


def default_images(model: str, data: str, quick: bool = False) -> int:
    """Return how many images a study uses by default. It never counts those that the model has already seen."""
    most = QUICK_IMAGES if quick or is_classroom() else DEFAULT_IMAGES
    return min(most, len(dataset_named(data, model_named(model))) - len(seen_in(model_named(model), data)))


@toasting
def start_study(name: str, data: str, images: int | None = None, quick: bool = False, **settings: Any) -> None:
    """Plan a study of the model `name` and start it. A classroom's study is limited in size, and is never stored."""
    session, setup, model = st.session_state, given_for(name, data), model_named(name)
    settings |= {"quick": quick, "images": default_images(name, data, quick) if images is None else images}
    if is_classroom() and is_large(model):
        raise DoubtscopeError("A classroom cannot study so large a network. Its owner can, and can --show the result.")
    if is_classroom() and "visitors_job" in session:
        raise DoubtscopeError("Your last study has not finished yet.")
    plan = compute(setup.plan, **settings) if setup else compute(make_plan, model, data, **settings)
    if is_classroom() and (plan.images > CLASSROOM_IMAGES or plan.draws > most_draws(model)):
        raise DoubtscopeError(f"A classroom study has at most {CLASSROOM_IMAGES} images and {most_draws(model)} draws.")
    seconds = compute(estimate_seconds, model, plan, dataset_named(data, model), plan.conditions)
    st.toast(f"{len(plan.conditions)} conditions will take up to about {duration(seconds)}.")
    if not is_classroom():
        jobs.start(plan, _source(name))
        session.next_studies = [plan.id]  # For the next run, as the chooser may be drawn already.
        return
    keep_for_visitor("visitors_job", jobs.start_in_memory(plan, _source(name)))


def _source(name: str) -> jobs.Source:
    """Describe where the background process finds the model, and any data that is not in the catalogue."""
    setup = setup_of(model_named(name))
    sets = {each: data for each, data in setup.sets.items() if each not in CATALOGUE} if setup else None
    found = whereabouts(name)
    return jobs.Source(found.name, found.size, found.method, sets, found.backbone)


@toasting
def repeat(study: Study, data: str) -> None:
    """Run a study's settings again, here."""
    plan = study.plan
    settings = {"draws": plan.draws, "samplings": plan.samplings, "shifts": list(plan.levels), "seed": plan.seed}
    start_study(plan.model, data, min(plan.images, default_images(plan.model, data)), plan.quick, **settings)


@toasting
def resume(study: Study) -> None:
    """Continue a study that stopped before its end."""
    plan = study.plan
    if LAUNCH.device not in ("auto", plan.device):
        raise DoubtscopeError(f"This study began on {plan.device}. To resume it, start the app on that --device.")
    jobs.start(plan, _source(plan.model))
