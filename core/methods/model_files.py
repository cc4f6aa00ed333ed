"""Model files: safetensors, with one JSON string as metadata. Nothing is pickled."""

import json
import re
from collections.abc import Callable
from dataclasses import asdict, fields, replace
from functools import cache, partial
from itertools import chain, count
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from ..backbones.backbone import Head
from ..backbones.lenet.model import BayesianLeNet, HasPosterior
from ..backbones.lenet.posterior import Posterior, WithHead
from ..backbones.lenet.stacked import Architecture
from ..data.catalogue import CATALOGUE, OWN
from ..data.pixels import SIDE
from ..measures.thresholds import Yardstick
from ..measures.uncertainty import PARTS
from ..model import Card, Lineage, Model, Quality
from ..runtime.devices import pick_device
from ..runtime.errors import DoubtscopeError, check_range, explained
from ..runtime.folders import SHIPPED_MODELS, home_folder, staged
from ..training.recipe import Recipe
from . import METHODS

FORMAT_VERSION = 3
SUFFIX = ".safetensors"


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


def save_model(model: Model, path: Path, *, replace: bool = False) -> Path:
    """Write a model and give its path, which is a numbered one if `path` is taken and is not to be replaced.

    A tensor is stored in half precision where that loses nothing.
    """
    card = model.card
    if not (isinstance(model, HasPosterior) and card.yardstick):
        raise DoubtscopeError(f"{model.name} cannot be saved: a model file holds a trained LeNet.")
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    path = next(each for each in chain([path], numbered) if replace or not each.exists())
    tensors = model.posterior.tensors() | {"pixel_mean": model.pixel_mean, "pixel_std": model.pixel_std}
    tensors = {name: each.half() if each.half().float().equal(each) else each for name, each in tensors.items()}
    header = {
        "format_version": FORMAT_VERSION,
        "posterior": model.posterior.kind,
        "classes": card.classes,
        **asdict(card.lineage),
        "figures": {images: quality._asdict() for images, quality in card.figures.items()},
        "percentiles": card.yardstick.percentiles,
    }
    with staged(path) as scratch:
        scratch.write_bytes(safetensors.torch.save(tensors, {"doubtscope": json.dumps(header)}))
    return path


def save_trained(model: Model, path: Path, replace: bool) -> Path:
    """Like `save_model`, but a full or read-only disk does not cost the training."""
    try:
        return save_model(model, path, replace=replace)
    except OSError as error:
        rescued = save_model(model, Path(mkdtemp(prefix="doubtscope-rescued-"), path.name))
        raise DoubtscopeError(f"{explained(error)} The model was saved as {rescued} instead.") from error


def load_model(
    name: str | Path, device: str | torch.device = "auto", *, memory_budget: int | None = None
) -> BayesianLeNet:
    """Open a shipped model or one of your own by its `name`, or any model file by its path.

    The model has `.predict`, the names of its `.classes`, its `.input_shape` (C, H, W) and its `.device`. `device` is
    "auto", "cpu", "cuda", "cuda:N" or "mps", and docs/installing.md says how "auto" chooses.

    `memory_budget` bounds the working memory for one chunk of images, in bytes. By default it is 16 MiB on a CPU, 256
    MiB on MPS and 1 GiB on CUDA. A chunk has at least one image, or eight under random sampling. The result and the
    cached fixed draws, of 250 KB each, come on top.
    """
    target = pick_device(device)
    if memory_budget is not None:
        check_range("The memory budget", memory_budget, 1, 2**40, whole=True)
    known = list_models()
    path = known.get(str(name), Path(name).expanduser())
    if not path.is_file():
        raise DoubtscopeError(f"No model named {str(name)!r}. Give a model file or one of: {', '.join(known)}.")
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads(file.metadata()["doubtscope"])
            is_newer = header["format_version"] > FORMAT_VERSION
            if not is_newer and (stored := _stored_as(header["posterior"])):
                # Copied, so that the model does not change or crash if the file does.
                tensors = {key: file.get_tensor(key).to(target, torch.float32, copy=True) for key in file.keys()}  # noqa: SIM118
                return replace(_assemble(stored, header, tensors), name=path.stem, memory_budget=memory_budget)
    except (safetensors.SafetensorError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise DoubtscopeError(f"{path.name} is damaged, or is not a Doubtscope model file.") from error
    if is_newer:
        raise DoubtscopeError(f"{path.name} was written by a newer Doubtscope. Upgrade to open it.")
    raise DoubtscopeError(f"{path.name} is damaged, or was made by a method that this Doubtscope lacks.")


def _stored_as(kind: str) -> Callable[..., Posterior] | None:
    """What makes that kind of posterior from an architecture and its tensors."""
    for stored in (each for method in METHODS.values() for each in method.stores if each.kind == kind):
        return partial(WithHead.of, stored) if issubclass(stored, Head) else stored
    return None


def _assemble(stored: Callable[..., Posterior], header: dict[str, Any], tensors: dict[str, Tensor]) -> BayesianLeNet:
    """Build the model, and check all that pages and commands rely on, so that damage shows here and not later."""
    finite = all(tensor.isfinite().all() for tensor in tensors.values())
    pixel_mean, pixel_std = tensors.pop("pixel_mean"), tensors.pop("pixel_std")
    lineage = Lineage(**{each.name: header[each.name] for each in fields(Lineage) if each.name in header})
    figures = {images: Quality(**quality) for images, quality in header["figures"].items()}
    yardstick, shape = Yardstick(header["percentiles"]), (len(pixel_mean), SIDE, SIDE)
    card = Card(tuple(header["classes"]), shape, lineage, yardstick, figures, runs_users_code=False)
    posterior = stored(Architecture(len(pixel_mean), len(card.classes)), **tensors)
    if not (
        finite
        and [tensor.shape for tensor in posterior.tensors().values()] == posterior.shapes
        and pixel_mean.shape == pixel_std.shape in ((1, 1, 1), (3, 1, 1))
        and pixel_std.min() > 0
        and header["data"] in (*CATALOGUE, OWN)
        and Recipe(**lineage.recipe).images
        and "test" in figures
        and all(isinstance(parts[part], list) for parts in yardstick.percentiles.values() for part in PARTS)
        and "total" in yardstick.thresholds
    ):
        raise ValueError("the parts do not fit together")
    return BayesianLeNet("", card, posterior, pixel_mean, pixel_std)
