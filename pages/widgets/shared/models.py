"""The models and data sets that a visitor may use. A visitor only ever picks a name from these lists."""

from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

import streamlit as st
from streamlit import config

from core.analysis.one_image import default_draws, is_large
from core.analysis.yardstick import POINTS, calibrate
from core.backbones.module.network import Network
from core.data.catalogue import CATALOGUE, OWN, describe, is_present, sample_of
from core.data.datasets import Dataset, load_dataset
from core.methods.model_files import list_models, load_model
from core.methods.opening import open_model
from core.model import AnyModel
from core.runtime.errors import check_choice
from core.runtime.folders import SHIPPED_MODELS
from core.runtime.launch import Launch, is_from_this_machine, is_loopback
from core.study.setup import Setup, set_up

from .worker import compute

LAUNCH = Launch.read()


def is_shared() -> bool:
    """Whether the server was started for others, so that every visitor is in a classroom."""
    return LAUNCH.classroom or not is_loopback(st.get_option("server.address"))


def is_classroom() -> bool:
    """Whether the present visitor is anybody but the owner. No cache that visitors share may depend on it.

    A run that has lost its connection has no headers, and keeps its session's answer. A thread without a session is
    never the owner's. Streamlit's test harness, which has no connections, always is.
    """
    if is_shared():
        return True
    if headers := st.context.headers:
        st.session_state.is_owner = is_from_this_machine(headers)
    return not st.session_state.get("is_owner", config.get_option("global.appTest"))


def given() -> Setup | None:
    """The model and the data that the command line named. Others see them only on a server that was started shared."""
    if not LAUNCH.model or (is_classroom() and not is_shared()):
        return None
    if not _given.cache_info().currsize:
        with st.spinner("Reading your images and measuring your model on them"):
            compute(_given)
    return _given()


@cache
def _given() -> Setup:
    assert LAUNCH.model
    model = open_model(LAUNCH.model, LAUNCH.device, LAUNCH.size, LAUNCH.method)
    setup = set_up(model, LAUNCH.data, LAUNCH.foreign, in_memory=is_shared())
    if not isinstance(setup.model, Network):
        return setup
    draws, count = default_draws(setup.model), POINTS // 3 if is_large(setup.model) else POINTS
    return replace(setup, model=calibrate(setup.model, setup.data, setup.foreign, draws, count))


def model_files() -> dict[str, Path]:
    files = list_models()
    if not is_classroom():
        return files
    return {name: path for name, path in files.items() if path.parent == SHIPPED_MODELS or name in LAUNCH.show}


def model_names() -> list[str]:
    return list(dict.fromkeys([*([setup.model.name] if (setup := given()) else []), *model_files()]))


def model_named(name: str) -> AnyModel:
    if (setup := given()) and name == setup.model.name:
        return setup.model
    files = model_files()
    check_choice("model", name, files)
    return _model(files[name], files[name].stat().st_mtime_ns)


@lru_cache(maxsize=64)
def _model(path: Path, modified: int) -> AnyModel:
    return compute(load_model, path, LAUNCH.device)


def dataset_titles() -> dict[str, str]:
    named = {name: each.title for name, each in setup.sets.items()} if (setup := given()) else {}
    return named | {name: describe(name) for name in CATALOGUE if is_present(name)}


def dataset_named(name: str) -> Dataset:
    return setup.sets[name] if (setup := given()) and name in setup.sets else _dataset(name)


_dataset = cache(load_dataset)


def own_data(model: AnyModel) -> str | None:
    """The set that is not foreign to this model, where there is one."""
    if (setup := given()) and model is setup.model and setup.data.name == OWN:
        return OWN
    return None if model.card["data"] == OWN else sample_of(model.card["data"])
