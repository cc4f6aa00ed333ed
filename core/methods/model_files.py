"""Model files: safetensors, with one JSON string as metadata. Nothing is pickled."""

import json
import re
from collections.abc import Callable
from functools import cache
from itertools import chain, count
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import safetensors
import safetensors.torch
import torch

from ..backbones.lenet.members import Members
from ..backbones.lenet.posterior import Posterior, tensors_of
from ..backbones.lenet.stacked import Architecture
from ..data.catalogue import CATALOGUE, OWN
from ..measures.uncertainty import MEASURES, PARTS
from ..model import BayesianLeNet
from ..runtime.devices import pick_device
from ..runtime.errors import DoubtscopeError, check_range, explained
from ..runtime.folders import SHIPPED_MODELS, home_folder, staged
from ..training.recipe import SHIPPED_METHODS, Recipe
from .attention import Attention
from .closed_form import ClosedForm
from .dropout import Dropout
from .last_layer import LastLayer
from .variational import Gaussian

FORMAT_VERSION = 2
SUFFIX = ".safetensors"
KINDS: dict[str, Callable[..., Posterior]] = {
    kind.kind: kind for kind in (Gaussian, Members, Dropout, LastLayer, ClosedForm, Attention)
}


def list_models() -> dict[str, Path]:
    """The shipped models and then the user's own, which cannot hide a shipped one."""
    own = sorted((home_folder() / "models").glob(f"*{SUFFIX}"))
    return _shipped() | {path.stem: path for path in own if path.stem not in _shipped()}


@cache
def _shipped() -> dict[str, Path]:
    names = [f"{data}-{method}" for data in ("mnist", "cifar10") for method in SHIPPED_METHODS]
    return {name: SHIPPED_MODELS / f"{name}{SUFFIX}" for name in names}


def own_model_path(name: str) -> Path:
    if not re.fullmatch(r"\w[\w.-]{0,59}", name):
        raise DoubtscopeError("A model's name has 1 to 60 letters, digits, dots, hyphens or underscores.")
    return home_folder() / "models" / f"{name}{SUFFIX}"


def save_model(model: BayesianLeNet, path: Path, *, replace: bool = False) -> Path:
    """Gives the path written: a numbered one beside `path`, if that is taken and is not to be replaced.

    A tensor is stored in half precision where that loses nothing.
    """
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    path = next(each for each in chain([path], numbered) if replace or not each.exists())
    tensors = tensors_of(model.posterior) | {"pixel_mean": model.pixel_mean, "pixel_std": model.pixel_std}
    tensors = {name: each.half() if each.half().float().equal(each) else each for name, each in tensors.items()}
    header = {"format_version": FORMAT_VERSION, "posterior": model.posterior.kind, "classes": model.classes}
    with staged(path) as scratch:
        scratch.write_bytes(safetensors.torch.save(tensors, {"doubtscope": json.dumps(header | dict(model.card))}))
    return path


def save_trained(model: BayesianLeNet, path: Path, replace: bool) -> Path:
    """Like `save_model`, but a full or read-only disk does not cost the training."""
    try:
        return save_model(model, path, replace=replace)
    except OSError as error:
        rescued = save_model(model, Path(mkdtemp(prefix="doubtscope-rescued-"), path.name))
        raise DoubtscopeError(f"{explained(error)} The model was saved as {rescued} instead.") from error


def load_model(
    name: str | Path, device: str | torch.device = "auto", *, memory_budget: int | None = None
) -> BayesianLeNet:
    """Open a model by name or path. `memory_budget` bounds one chunk's working memory, in bytes."""
    target = pick_device(device)
    if memory_budget is not None:
        check_range("The memory budget", memory_budget, 1, 2**40, whole=True)
    known = list_models()
    path = known.get(str(name), Path(name).expanduser())
    if not path.is_file():
        raise DoubtscopeError(f"No model named {str(name)!r}. Give a model file or one of: {', '.join(known)}.")
    try:
        with safetensors.safe_open(path, "pt") as file:
            card = json.loads(file.metadata()["doubtscope"])
            newer = card.pop("format_version") > FORMAT_VERSION
            if not newer:
                # Copied, so that the model does not change or crash if the file does.
                tensors = {key: file.get_tensor(key).to(target, torch.float32, copy=True) for key in file.keys()}  # noqa: SIM118
                return _assemble(path.stem, card, tensors, memory_budget)
    except (safetensors.SafetensorError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise DoubtscopeError(f"{path.name} is damaged, or is not a Doubtscope model file.") from error
    raise DoubtscopeError(f"{path.name} was written by a newer Doubtscope. Upgrade to open it.")


def _assemble(name: str, card: dict[str, Any], tensors: dict[str, torch.Tensor], budget: int | None) -> BayesianLeNet:
    """Checks all that pages and commands rely on, so that damage shows here and not later."""
    finite = all(tensor.isfinite().all() for tensor in tensors.values())
    pixel_mean, pixel_std = tensors.pop("pixel_mean"), tensors.pop("pixel_std")
    classes = tuple(card.pop("classes"))
    posterior = KINDS[card.pop("posterior")](Architecture(len(pixel_mean), len(classes)), **tensors)
    if not (
        finite
        and [tensor.shape for tensor in tensors_of(posterior).values()] == posterior.shapes
        and pixel_mean.shape == pixel_std.shape in ((1, 1, 1), (3, 1, 1))
        and pixel_std.min() > 0
        and card["data"] in (*CATALOGUE, OWN)
        and Recipe(**card["recipe"]).images
        and {"accuracy", "nll", "ece"} <= card["figures"]["test"].keys()
        and all(isinstance(card["percentiles"][measure][part], list) for measure in MEASURES for part in PARTS)
    ):
        raise ValueError("the parts do not fit together")
    return BayesianLeNet(name, classes, posterior, pixel_mean, pixel_std, card, budget)
