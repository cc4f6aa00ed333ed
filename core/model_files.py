"""Model files: safetensors, with one JSON string as metadata. Nothing is pickled."""

import json
from pathlib import Path

import safetensors
import safetensors.torch
import torch

from .devices import pick_device
from .errors import DoubtscopeError, check_range
from .folders import SHIPPED_MODELS, home_folder, staged
from .lenet import Architecture
from .model import BayesianLeNet
from .posteriors.variational import Gaussian

FORMAT_VERSION = 1
SUFFIX = ".safetensors"


def list_models() -> dict[str, Path]:
    """The shipped models and then the user's own, which cannot hide a shipped one."""
    models: dict[str, Path] = {}
    for folder in (SHIPPED_MODELS, home_folder() / "models"):
        for path in sorted(folder.glob(f"*{SUFFIX}")):
            models.setdefault(path.stem, path)
    return models


def save_model(model: BayesianLeNet, path: Path) -> None:
    tensors = {
        "mean": model.posterior.mean,
        "std": model.posterior.std,
        "pixel_mean": model.pixel_mean,
        "pixel_std": model.pixel_std,
    }
    header = {"format_version": FORMAT_VERSION, "posterior": "gaussian", "classes": model.classes, **model.card}
    with staged(path) as scratch:
        scratch.write_bytes(safetensors.torch.save(tensors, {"doubtscope": json.dumps(header)}))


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
                mean, std, pixel_mean, pixel_std = tensors = [
                    file.get_tensor(key).to(target, torch.float32, copy=True)
                    for key in ("mean", "std", "pixel_mean", "pixel_std")
                ]
                classes = tuple(card.pop("classes"))
                architecture = Architecture(len(pixel_mean), len(classes))
                fits = card.pop("posterior") == "gaussian" and mean.shape == std.shape == (sum(architecture.sizes),)
                if not (fits and all(tensor.isfinite().all() for tensor in tensors)):
                    raise ValueError("the weights do not fit the network")
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise DoubtscopeError(f"{path.name} is damaged, or is not a Doubtscope model file.") from error
    if newer:
        raise DoubtscopeError(f"{path.name} was written by a newer Doubtscope. Upgrade to open it.")
    posterior = Gaussian(architecture, mean, std)
    return BayesianLeNet(path.stem, classes, posterior, pixel_mean, pixel_std, card, memory_budget)
