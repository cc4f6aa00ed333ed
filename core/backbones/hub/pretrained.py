"""A network from the hub, as frozen features and as a model."""

import hashlib
import threading
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

import torch
from torch import Tensor, nn

from ...data.framing import Framing
from ...data.pixels import Shape, match_channels
from ...runtime.devices import full_precision, pick_device
from ...runtime.errors import DoubtscopeError, check_choice, running_users_code
from ...runtime.seeds import seeded
from ..module.draws import WAYS_OF_DRAWING
from ..module.dropout import alike
from ..module.modules import copy_of
from ..module.network import Network
from ..module.probing import probe_images
from ..module.wrapping import Size, parse_size
from .files import CONFIG, WEIGHTS, download_pretrained, is_timm, read_settings
from .libraries import with_timm, with_transformers

_OPENING = threading.Lock()


class Normalise(nn.Module):
    def __init__(self, mean: Tensor, std: Tensor) -> None:
        super().__init__()
        self.mean, self.std = nn.Buffer(mean.view(-1, 1, 1)), nn.Buffer(std.view(-1, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.std


@dataclass(frozen=True, eq=False)
class Pretrained:
    """A network as the hub has it. It is shared within a process, so nothing may change its modules."""

    name: str
    revision: str  # The commit that its files are from.
    weights: str  # The SHA-256 of its safetensors file.
    device: torch.device
    input_shape: Shape
    framing: Framing
    normalise: Normalise = field(repr=False)
    module: nn.Module = field(repr=False)  # From normalised images to logits, or to features if it has no classes.
    classes: tuple[str, ...] = field(repr=False)
    other_names: tuple[tuple[str, ...], ...] = field(repr=False)
    synsets: tuple[str, ...] = field(repr=False)
    has_names: bool = field(repr=False)

    @cached_property
    def trunk(self) -> nn.Module:
        """The module without its last linear layer, which shares its weights."""
        return self._parts[0]

    @property
    def last_layer(self) -> Tensor | None:
        """A classifier's last linear layer [K,D+1], with the bias as its last column."""
        return self._parts[1]

    def features(self, images: Tensor) -> Tensor:
        """Pooled features [N,D] of images [N,C,H,W] in 0..1, of any size that the network can take."""
        trunk, images = self.trunk, match_channels(images.to(self.device, torch.float32), self.input_shape[0])
        advice = "Its own size is {1}x{2}.".format(*self.input_shape)
        with running_users_code(f"{self.name} cannot take images of {images.shape[-2]}x{images.shape[-1]}.", advice):
            return trunk(self.normalise(images))

    @cached_property
    @torch.inference_mode(False)
    @torch.no_grad()
    def _parts(self) -> tuple[nn.Module, Tensor | None]:
        """Take the last linear layer off a copy, and check that the two together give the module's own logits."""
        if not self.classes:
            return self.module, None
        trunk = copy_of(self.module, share_weights=True)
        layers = [(name, each) for name, each in trunk.named_modules() if isinstance(each, nn.Linear)]
        if layers and layers[-1][1].out_features == len(self.classes):
            name, layer = layers[-1]
            trunk.set_submodule(name, nn.Identity())
            probe = self.normalise(probe_images(self.input_shape)[:1].to(self.device))
            refusal = f"{self.name}'s last linear layer cannot be taken off."
            with running_users_code(refusal), full_precision(self.device):
                if alike(self.module(probe), layer(trunk(probe))):
                    bias = layer.weight.new_zeros(len(self.classes)) if layer.bias is None else layer.bias
                    return trunk, torch.cat([layer.weight, bias[:, None]], dim=1)
        raise DoubtscopeError(f"{self.name}'s logits do not come from a linear layer that can be replaced.")


def open_pretrained(name: str, device: str | torch.device = "auto", revision: str | None = None) -> Pretrained:
    """Open a network by its name on the hub. It is downloaded unless it is on this machine."""
    target, folder = pick_device(device), download_pretrained(name, revision)
    with _OPENING:
        return _opened(name, folder, target)


@cache
@torch.inference_mode(False)
def _opened(name: str, folder: Path, device: torch.device) -> Pretrained:
    config = read_settings(name, folder / CONFIG)
    advice = f"If its files are damaged, delete {folder.parents[1]} and try again."
    with running_users_code(f"{name} cannot be opened.", advice), seeded(0, "building"):
        built = (with_timm if is_timm(config) else with_transformers)(name, folder, config)
    with (folder / WEIGHTS).open("rb") as file:
        weights = hashlib.file_digest(file, "sha256").hexdigest()
    normalise = Normalise(torch.tensor(built.mean), torch.tensor(built.std)).to(device)
    module = built.module.to(device, torch.float32).eval().requires_grad_(False)
    return Pretrained(name, folder.name, weights, device, built.shape, built.framing, normalise, module, *built.names)


def hub_model(
    name: str, device: str | torch.device = "auto", size: Size | None = None, method: str | None = None
) -> Network:
    """Make a model of a classifier from the hub. `size` and `method` are as for `wrap`."""
    sides = parse_size(size)
    if method is not None:
        check_choice("method", method, WAYS_OF_DRAWING)
    pretrained = open_pretrained(name, device)
    if not pretrained.classes:
        raise DoubtscopeError(
            f"{name} gives features but no classes. Fit a classifier on it with "
            f"`doubtscope train --method familiarity --backbone {name} --data FOLDER --out mine.safetensors`."
        )
    channels, *own_sides = pretrained.input_shape
    return Network(
        name,
        (copy_of(pretrained.module, share_weights=True),),  # Drawing swaps a module's weights while it runs.
        pretrained.device,
        (channels, *(sides or own_sides)[-2:]),
        pretrained.normalise,
        pretrained.classes if pretrained.has_names else None,
        method,
        framing=pretrained.framing,
        other_names=pretrained.other_names,
        weights=pretrained.weights,
    )
