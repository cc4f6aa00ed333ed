"""A trunk is a backbone that stays frozen. It takes images of any size, and says where it came from."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from ..data.pixels import MAX_SIDE, Shape
from ..runtime.devices import in_chunks
from ..runtime.errors import check_choice, check_range
from .backbone import Features
from .fingerprints import DIRECTIONS, digest_of

HUB, LENET, MODULE = KINDS = "hub", "lenet", "module"
PROBES = 3 * DIRECTIONS  # The length of a sketch of three probe images.
BYTES_PER_VALUE = 64  # Working memory for each value of an image: about a ResNet's.


def checked_shape(shape: Sequence[int]) -> Shape:
    channels, height, width = shape
    for side in shape:
        check_range("Each number of a size", side, 1, MAX_SIDE, whole=True)
    return channels, height, width


@dataclass(frozen=True)
class Origin:
    """What a model file says of a network, so that the same one is found again and any other is refused."""

    kind: str  # One of KINDS. A LeNet is small, so the file holds its weights too.
    name: str  # Its name on the hub or as a model, or the name of a user's class.
    weights: str  # A hash of its weights.
    shape: Shape  # The images that the network itself takes.
    revision: str = ""  # The hub's commit.
    layer: str | None = None  # The linear layer that the user named.
    probes: Sequence[float] = ()  # A sketch of a user's module's features, which shows its preprocessing too.

    def __post_init__(self) -> None:
        check_choice("kind of network", self.kind, KINDS)
        if not all(isinstance(each, str) for each in (self.name, self.weights, self.revision, self.layer or "")):
            raise TypeError("a name is not text")
        if len(self.probes) != (PROBES if self.kind == MODULE else 0):
            raise ValueError("the probes are not whole")
        object.__setattr__(self, "shape", checked_shape(self.shape))  # A model file gives lists.
        object.__setattr__(self, "probes", tuple(map(float, self.probes)))

    @property
    def description(self) -> str:
        return f"a network of your own ({self.name})" if self.kind == MODULE else self.name


class Network(Protocol):
    """What a trunk needs of a backbone."""

    @property
    def budget(self) -> int: ...

    @property
    def last_layer(self) -> Tensor: ...

    def features(self, images: Tensor) -> Tensor: ...

    def logits(self, images: Tensor) -> Tensor: ...

    def why_no_gradients(self) -> str | None: ...

    def on(self, device: torch.device) -> "Network": ...


@dataclass(frozen=True, eq=False)
class Trunk:
    origin: Origin
    network: Network
    device: torch.device
    identity: str  # A hash of all that decides its features on this machine, under which they are stored.
    tensors: dict[str, Tensor]  # What a model file must hold of it. "last_layer" takes the place of the network's.

    @property
    def last_layer(self) -> Tensor:
        replaced = self.tensors.get("last_layer")
        return self.network.last_layer if replaced is None else replaced

    def features(self, images: Tensor) -> Tensor:
        """Features [N,D+1] of images in 0..1, with gradients for the images."""
        return self._in_chunks(self.network.features, images)

    def logits(self, images: Tensor) -> Tensor:
        if "last_layer" in self.tensors:
            return self.features(images) @ self.last_layer.T
        return self._in_chunks(self.network.logits, images)

    def _in_chunks(self, run: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
        sizes = len(images), BYTES_PER_VALUE * math.prod(self.origin.shape), self.network.budget
        return torch.cat(in_chunks(lambda part: run(self._resized(images[part])), *sizes))

    def _resized(self, images: Tensor) -> Tensor:
        images, sides = images.to(self.device, torch.float32), self.origin.shape[1:]
        if images.shape[2:] == sides:
            return images
        shrinks = images.shape[2] > sides[0] or images.shape[3] > sides[1]
        return F.interpolate(images, sides, mode="bicubic", antialias=shrinks)

    def with_last_layer(self, layer: Tensor | None) -> "Trunk":
        """The trunk with this layer in place of the network's own, or with the network's own again."""
        others = {name: each for name, each in self.tensors.items() if name != "last_layer"}
        return replace(self, tensors=others if layer is None else others | {"last_layer": layer})

    @cached_property
    def fingerprint(self) -> str:
        """A hash that is the same on every machine, whatever the network is called there."""
        origin, layers = self.origin, [each for name, each in self.tensors.items() if name == "last_layer"]
        return digest_of(layers, f"{origin.weights} {origin.shape} {origin.layer} {origin.probes}")

    def on(self, device: torch.device) -> "Trunk":
        tensors = {name: each.to(device) for name, each in self.tensors.items()}
        return replace(self, network=self.network.on(device), device=device, tensors=tensors)


@dataclass(frozen=True, eq=False)
class Trunks:
    """The frozen part of a model. Its start may be its backbone too, or another network that only gives logits."""

    backbone: Trunk
    start: Trunk | None = None

    def __call__(self, images: Tensor) -> Features:
        values = self.backbone.features(images)
        return Features(values, self.start.logits(images)) if self.start and self.are_two else self.given(values)

    def given(self, values: Tensor) -> Features:
        """All that one network gives, once its features are known."""
        return Features(values, values @ self.start.last_layer.T if self.start else None)

    @property
    def are_two(self) -> bool:
        return self.start is not None and self.start is not self.backbone

    @property
    def by_role(self) -> dict[str, Trunk]:
        """Each network once."""
        return {"backbone": self.backbone} | ({"start": self.start} if self.start and self.are_two else {})

    @property
    def runs_users_code(self) -> bool:
        return any(each.origin.kind == MODULE for each in self.by_role.values())

    def on(self, device: torch.device) -> "Trunks":
        return self.changed(lambda trunk: trunk.on(device))

    def changed(self, change: Callable[[Trunk], Trunk]) -> "Trunks":
        new = {role: change(each) for role, each in self.by_role.items()}
        return Trunks(new["backbone"], new.get("start", new["backbone"]) if self.start else None)
