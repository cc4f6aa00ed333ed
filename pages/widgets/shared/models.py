"""The models that a visitor may use. A visitor only ever picks a name from this list, never a path."""

import shlex
from contextlib import nullcontext
from functools import lru_cache
from pathlib import Path

import streamlit as st

from core.backbones.trunk import Origin
from core.methods.building import names_code
from core.methods.headers import Header
from core.methods.model_files import describe_model, list_models, load_model
from core.model import Card, Model
from core.runtime.errors import DoubtscopeError, check_choice
from core.runtime.folders import SHIPPED_MODELS

from .classroom import is_classroom
from .given_setup import given_model
from .launch import LAUNCH
from .plain_text import plain
from .worker import compute


def model_files() -> dict[str, Path]:
    """Return the model files by name. A classroom sees the shipped ones, and those that `--show` named."""
    files = list_models()
    if not is_classroom():
        return files
    return {name: path for name, path in files.items() if path.parent == SHIPPED_MODELS or name in LAUNCH.show}


def model_names() -> list[str]:
    return list(dict.fromkeys([*([model.name] if (model := given_model()) else []), *model_files()]))


def model_named(name: str) -> Model:
    if (model := given_model()) and name == model.name:
        return model
    return _model(*_file(name))


def card_named(name: str) -> Card:
    """Return a model's card, without opening any network that its file names."""
    if (model := given_model()) and name == model.name:
        return model.card
    return header_named(name).card


def header_named(name: str) -> Header:
    return _header(*_file(name))


def missing_networks(name: str) -> list[Origin]:
    """Return the networks from the hub that must be downloaded before this model opens."""
    return [] if (model := given_model()) and name == model.name else header_named(name).downloads


def given_networks(header: Header) -> list[str]:
    """Return the user's networks that the command line named, if this model file was fitted on any such network."""
    return [each for each in (LAUNCH.model, *LAUNCH.backbone) if each and header.modules and names_code(each)]


def _file(name: str) -> tuple[Path, int]:
    """Return a model's path and its time of change. The caches' keys hold both, so a changed file is read again."""
    files = model_files()
    check_choice("model", name, files)
    return files[name], files[name].stat().st_mtime_ns


def command_with_data(model: Model) -> str:
    """Return the command that starts the app with this model and its images. A classroom is not shown a path."""
    words = [model.name]
    if LAUNCH.model and model is given_model() and not is_classroom():
        words = [LAUNCH.model, *(word for each in LAUNCH.backbone for word in ("--backbone", each))]
        words += [
            *(["--size", LAUNCH.size] if LAUNCH.size else []),
            *(["--method", LAUNCH.method] if LAUNCH.method else []),
        ]
    return f"doubtscope app --model {shlex.join(words)} --data FOLDER"


@lru_cache(maxsize=64)
def _header(path: Path, modified: int) -> Header:
    return describe_model(path)


@lru_cache(maxsize=64)
def _model(path: Path, modified: int) -> Model:
    """Load a model once for all visitors. Opening a page never starts a download."""
    header = _header(path, modified)
    if missing := header.downloads:
        raise DoubtscopeError(
            f"{path.stem} needs {missing[0].name}, which is not on this machine. Choose it on Explore to download that."
        )
    names = " and ".join(each.description for each in header.networks.values())
    with st.spinner(plain(f"Opening {names}")) if names else nullcontext():
        return compute(load_model, path, LAUNCH.device, backbone=given_networks(header) or None)
