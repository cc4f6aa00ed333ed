"""Taking a model apart into a file's header and tensors, and putting it together again."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import safetensors
import torch
from torch import Tensor

from ..backbones.backbone import Head
from ..backbones.frozen import FrozenModel, HasTrunks
from ..backbones.lenet.model import BayesianLeNet, HasPosterior
from ..backbones.lenet.posterior import WithHead
from ..backbones.lenet.stacked import Architecture
from ..backbones.module.network import Network
from ..backbones.origins import lenet_hash, reopened
from ..backbones.trunk import LENET, Trunks
from ..model import Model
from ..runtime.errors import DoubtscopeError
from .headers import Header, reading


def parts_of(model: Model) -> tuple[Header, dict[str, Tensor]]:
    """A float32 tensor is given in half precision where that loses nothing. Any other keeps its type."""
    card = model.card
    if isinstance(model, HasTrunks) and card.yardstick:
        trunks = model.trunks.by_role
        tensors = model.fitted.tensors()
        tensors |= {f"{role}.{name}": each for role in trunks for name, each in trunks[role].tensors.items()}
        as_stored = [name for name, each in tensors.items() if each.dtype != torch.float32]
        origins = {role: trunk.origin for role, trunk in trunks.items()}
        header = Header(card, type(model.fitted), origins, model.trunks.start is not None, as_stored)
    elif isinstance(model, HasPosterior) and card.yardstick:
        tensors = model.posterior.tensors() | {"pixel_mean": model.pixel_mean, "pixel_std": model.pixel_std}
        header = Header(card, type(getattr(model.posterior, "head", model.posterior)), {}, False, [])
    else:
        raise DoubtscopeError(f"{model.name} cannot be saved: a model file holds what Doubtscope has trained.")
    return header, {name: _smallest(each) for name, each in tensors.items()}


def _smallest(tensor: Tensor) -> Tensor:
    halves = tensor.dtype == torch.float32 and tensor.half().float().equal(tensor)
    return tensor.to(torch.half if halves else tensor.dtype, copy=True).contiguous()


def read_tensors(path: Path, header: Header, device: torch.device) -> dict[str, Tensor]:
    """They are copied, so that the model does not change or crash if the file does."""
    with reading(path), safetensors.safe_open(path, "pt") as file:
        types = {name: None if name in header.as_stored else torch.float32 for name in file.keys()}  # noqa: SIM118
        tensors = {name: file.get_tensor(name).to(device, dtype, copy=True) for name, dtype in types.items()}
        _check(all(each.isfinite().all() for each in tensors.values()))
    return tensors


def lenet_model(path: Path, header: Header, tensors: dict[str, Tensor]) -> BayesianLeNet:
    stored: Any = header.stored
    with reading(path):
        pixel_mean, pixel_std = tensors.pop("pixel_mean"), tensors.pop("pixel_std")
        shape = Architecture(len(pixel_mean), len(header.card.classes))
        posterior = WithHead.of(stored, shape, **tensors) if issubclass(stored, Head) else stored(shape, **tensors)
        _check([tensor.shape for tensor in posterior.tensors().values()] == posterior.shapes)
        _check(pixel_mean.shape == pixel_std.shape in ((1, 1, 1), (3, 1, 1)) and pixel_std.min() > 0)
    return BayesianLeNet(path.stem, header.card, posterior, pixel_mean, pixel_std)


@torch.no_grad()
def frozen_model(
    path: Path, header: Header, tensors: dict[str, Tensor], offered: Sequence[Network], device: torch.device
) -> FrozenModel:
    """Open the networks that the file names, and check that what it holds fits them."""
    stored: Any = header.stored
    with reading(path):  # Damage that shows without the networks must not cost a download.
        held = {role: _take(f"{role}.", tensors) for role in header.networks}
        fitted, classes = stored(**tensors), len(header.card.classes)
        for role, origin in header.networks.items():
            _check(origin.kind != LENET or lenet_hash(held[role]) == origin.weights)
    opened = {role: reopened(path.name, each, held[role], offered, device) for role, each in header.networks.items()}
    columns = {role: trunk.features(torch.zeros(1, *trunk.origin.shape)).shape[1] for role, trunk in opened.items()}
    trunks = Trunks(opened["backbone"], opened.get("start", opened["backbone"]) if header.has_start else None)
    with reading(path):
        _check(fitted.fits(classes, columns["backbone"]))
        for role in (each for each in opened if "last_layer" in held[each]):
            _check(held[role]["last_layer"].shape == (classes, columns[role]))
        _check(not trunks.start or trunks.start.logits(torch.zeros(1, *header.card.input_shape)).shape[1] == classes)
    return FrozenModel(path.stem, header.card, trunks, fitted)


def _take(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensors.pop(name) for name in list(tensors) if name.startswith(prefix)}


def _check(fits: object) -> None:
    if not fits:
        raise ValueError("the parts do not fit together")
