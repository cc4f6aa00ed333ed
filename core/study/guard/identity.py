"""Recognising the model that a guard was set for, on any machine and under any version of its libraries."""

from typing import Any, Protocol, runtime_checkable

import torch
from torch import Tensor, nn

from ...backbones.fingerprints import digest_of, stored_part
from ...backbones.module.probing import probe_images
from ...backbones.origins import weights_hash
from ...data.pixels import Shape, resize
from ...model import Adaptable, Model
from ...runtime.errors import DoubtscopeError
from ..sameness import agree, as_answers, sketches_of

SET_AGAIN = "Set a new one with `doubtscope guard`."


@runtime_checkable
class HasModules(Protocol):
    @property
    def modules(self) -> tuple[nn.Module, ...]: ...


def probes(shape: Shape) -> Tensor:
    """Four images: one of noise, and three of smooth patches, which are plain, dark and bright."""
    noise = probe_images(shape)
    smooth = resize(noise[..., :4, :4], *shape[1:])
    return torch.stack([noise[0], smooth[0], smooth[1] ** 3, 1 - smooth[2] ** 3])


def identity_of(model: Model, seed: int) -> dict[str, Any]:
    """What a guard's file says of its model. A user's code is known by its answers, which show its preprocessing."""
    sketches = [sketches_of(model, probes(model.input_shape), seed)] if model.card.runs_users_code else []
    return {
        "name": model.name,
        "weights": _weights_of(model),
        "input_shape": list(model.input_shape),
        "classes": list(model.classes),
        "answers": as_answers(sketches) if sketches else {},
    }


def _weights_of(model: Model) -> str:
    """The fingerprint of a user's modules holds their printed form and rounded logits, which an upgrade may change."""
    if isinstance(model, HasModules) and stored_part(model.fingerprint) != model.fingerprint:
        return digest_of((), " ".join(map(weights_hash, model.modules)))
    return model.fingerprint


def recognised(model: Model, stored: dict[str, Any], seed: int, file: str) -> Model:
    """The model, with the size and the classes' names that it may have left to its data. Any other is refused."""
    shape, classes = tuple(stored["input_shape"]), tuple(stored["classes"])
    model = model.told(shape=shape) if isinstance(model, Adaptable) and not model.stated_size() else model
    if model.input_shape != shape:
        sizes = ["x".join(map(str, each)) for each in (shape, model.input_shape)]
        raise DoubtscopeError(f"{file} is for {stored['name']} at {sizes[0]}, but {model.name} takes {sizes[1]}.")
    now = identity_of(model, seed)
    if now["weights"] != stored["weights"]:
        raise DoubtscopeError(f"{file} was set for other weights, those that {stored['name']} had then. {SET_AGAIN}")
    if not agree(stored["answers"], now["answers"]):
        raise DoubtscopeError(
            f"{model.name} has the weights that {file} was set for, but answers otherwise: its preprocessing, its code "
            f"or its way of drawing has changed. {SET_AGAIN}"
        )
    if classes in (model.classes, tuple(map(str, range(len(classes))))):
        return model
    if isinstance(model, Adaptable) and not model.card.has_names:
        return model.told(classes=classes)
    raise DoubtscopeError(f"{model.name} has other names for its classes than when {file} was set. {SET_AGAIN}")
