"""Model files: safetensors, with one JSON string as metadata. Nothing is pickled."""

import re
from dataclasses import replace
from functools import cache
from itertools import chain, count
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import safetensors.torch
import torch

from ..backbones.hub.files import is_hub_name
from ..backbones.hub.pretrained import hub_model
from ..model import Model
from ..runtime.devices import pick_device
from ..runtime.errors import DoubtscopeError, check_range, explained
from ..runtime.folders import SHIPPED_MODELS, home_folder, staged
from . import METHODS
from .building import users_network
from .headers import FORMAT_VERSION as FORMAT_VERSION
from .headers import Header, read_header
from .parts import frozen_model, lenet_model, parts_of, read_tensors

SUFFIX = ".safetensors"
ONLY_FOR_FILES = "{} was not fitted on a network of your own, so it takes no backbone."


def list_models() -> dict[str, Path]:
    """The shipped models and then the user's own, which cannot hide a shipped one."""
    own = sorted((home_folder() / "models").glob(f"*{SUFFIX}"))
    return _shipped() | {path.stem: path for path in own if path.stem not in _shipped()}


@cache
def _shipped() -> dict[str, Path]:
    paths = (SHIPPED_MODELS / f"{data}-{method}{SUFFIX}" for data in ("mnist", "cifar10") for method in METHODS)
    return {path.stem: path for path in paths if path.is_file()}


def own_model_path(name: str) -> Path:
    if not re.fullmatch(r"\w[\w.-]{0,59}", name):
        raise DoubtscopeError("A model's name has 1 to 60 letters, digits, dots, hyphens or underscores.")
    return home_folder() / "models" / f"{name}{SUFFIX}"


def model_path(name: str | Path) -> Path:
    known = list_models()
    path = known.get(str(name), Path(name).expanduser())
    if not path.is_file():
        raise DoubtscopeError(f"No model named {str(name)!r}. Give a model file or one of: {', '.join(known)}.")
    return path


def describe_model(name: str | Path) -> Header:
    """A model file's card and what it needs, without opening or downloading any network."""
    return read_header(model_path(name))


def save_model(model: Model, path: Path, *, replace: bool = False) -> Path:
    """Write a model and give its path, which is a numbered one if `path` is taken and is not to be replaced."""
    header, tensors = parts_of(model)
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    path = next(each for each in chain([path], numbered) if replace or not each.exists())
    with staged(path) as scratch:
        scratch.write_bytes(safetensors.torch.save(tensors, {"doubtscope": header.as_json()}))
    return path


def save_trained(model: Model, path: Path, replace: bool) -> Path:
    """Like `save_model`, but a full or read-only disk does not cost the training."""
    try:
        return save_model(model, path, replace=replace)
    except OSError as error:
        rescued = save_model(model, Path(mkdtemp(prefix="doubtscope-rescued-"), path.name))
        raise DoubtscopeError(f"{explained(error)} The model was saved as {rescued} instead.") from error


def load_model(
    name: str | Path, device: str | torch.device = "auto", *, backbone: Any = None, memory_budget: int | None = None
) -> Any:
    """Open a shipped model or one of your own by its `name`, any model file by its path, or a classifier on the hub.

    The model has `.predict`, the names of its `.classes`, its `.input_shape` (C, H, W) and its `.device`. `device` is
    "auto", "cpu", "cuda", "cuda:N" or "mps", and docs/installing.md says how "auto" chooses. A network from the hub,
    such as "timm/resnet18.a1_in1k" or one that a model file was fitted on, is downloaded the first time.

    A file that was fitted on a network of your own needs that network as its `backbone`: the module, what `wrap` made
    of it, or "file.py:function". Give a list if it was fitted on two.

    `memory_budget` bounds a LeNet's working memory for one chunk of images, in bytes. By default it is 16 MiB on a CPU,
    256 MiB on MPS and 1 GiB on CUDA. A chunk has at least one image, or eight under random sampling. The result and the
    cached fixed draws, of 250 KB each, come on top.
    """
    target = pick_device(device)
    offered = [] if backbone is None else backbone if isinstance(backbone, list | tuple) else [backbone]
    if memory_budget is not None:
        check_range("The memory budget", memory_budget, 1, 2**40, whole=True)
    if is_hub_name(name):
        if offered:
            raise DoubtscopeError(ONLY_FOR_FILES.format(name))
        return hub_model(str(name), target)
    header = read_header(path := model_path(name))
    named = [each.name for each in header.networks.values()]
    offered = [each for each in offered if not (isinstance(each, str) and each in named)]  # It opens those by itself.
    if offered and not header.modules:
        fitted_on = f"{path.name} was fitted on {' and '.join(named)}, and takes no other backbone."
        raise DoubtscopeError(fitted_on if named else ONLY_FOR_FILES.format(path.name))
    tensors = read_tensors(path, header, target)
    if header.networks:
        return frozen_model(path, header, tensors, [users_network(each, target) for each in offered], target)
    return replace(lenet_model(path, header, tensors), memory_budget=memory_budget)
