"""An album: the held-out photos of a model that was fitted on the Train page, with the model's answers to them.

A model file holds no picture, so the album is a file of its own, which stays on this machine.
"""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.torch
from torch import Tensor

from ..data.own import OwnSet, PixelFile, narrowed, widened
from ..model import Model
from ..runtime.errors import DoubtscopeError
from ..runtime.folders import home_folder, staged
from .setup import Setup
from .trial import Trial, Tried

FORMAT_VERSION = 1
ANSWERS = Tried._fields[2:]


class Album(NamedTuple):
    setup: Setup
    trial: Trial


def album_path(name: str) -> Path:
    return home_folder() / "photos" / f"{name}.safetensors"


def save_album(album: Album, path: Path) -> None:
    (setup, trial), tensors = album, dict[str, Tensor]()
    sets = [each for each in setup.sets.values() if isinstance(each, OwnSet)]
    for each in sets:
        tensors |= {f"{each.name}/{place}": narrowed(each.file.read(at)) for place, at in enumerate(each.pixels)}
        tensors[f"{each.name}/labels"] = each.labels
    for number, tried in enumerate(trial):
        tensors |= {f"{number}/{name}": getattr(tried, name).clone().contiguous() for name in ANSWERS}
    about = {
        "format_version": FORMAT_VERSION,
        "weights": setup.model.fingerprint,
        "sets": [{"name": each.name, "title": each.title, "files": each.files} for each in sets],
        "near": setup.near,
        "trial": [[each.data, each.gaussian] for each in trial],
    }
    with staged(path) as scratch:
        scratch.write_bytes(safetensors.torch.save(tensors, {"doubtscope": json.dumps(about)}))


def open_album(path: Path, model: Model) -> Album | None:
    """The album, or None if it is another model's. That model may have had the same name."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            about = json.loads(file.metadata()["doubtscope"])
            if (about["format_version"], about["weights"]) != (FORMAT_VERSION, model.fingerprint):
                return None
            data, *foreign = (_read_set(file, model, **each) for each in about["sets"])
            trial = [
                Tried(name, gaussian, *(file.get_tensor(f"{number}/{each}") for each in ANSWERS))
                for number, (name, gaussian) in enumerate(about["trial"])
            ]
    except (safetensors.SafetensorError, LookupError, TypeError, ValueError) as error:
        raise DoubtscopeError(f"The photos of {model.name} are damaged. Delete them on the Train page.") from error
    return Album(Setup(model, data, [*foreign], near=about.get("near", [])), trial)


def _read_set(file: Any, model: Model, name: str, title: str, files: list[str]) -> OwnSet:
    pixels, labels = PixelFile(model.input_shape, in_memory=True), file.get_tensor(f"{name}/labels")
    for place in range(len(files)):
        pixels.append(widened(file.get_tensor(f"{name}/{place}")))
    classes = model.classes if labels.min() >= 0 else ()
    return OwnSet(name, title, classes, np.arange(len(files)), labels, pixels, tuple(files), (), len(files))
