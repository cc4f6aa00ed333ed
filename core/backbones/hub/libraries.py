"""Building a network from its files, with timm or with transformers. Both are slow to import."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
from PIL import Image
from torch import Tensor, nn

from ...data.framing import Framing
from ...data.pixels import Shape
from ...runtime.errors import DoubtscopeError
from .class_names import ClassNames, imagenet_names, named
from .files import PROCESSOR, WEIGHTS, read_settings


class Built(NamedTuple):
    module: nn.Module  # From normalised images to logits, or to pooled features if it has no classes.
    shape: Shape
    framing: Framing
    mean: Sequence[float]
    std: Sequence[float]
    names: ClassNames


def with_timm(name: str, folder: Path, config: dict[str, Any]) -> Built:
    import timm

    if not timm.is_model(config["architecture"]):
        raise DoubtscopeError(f"timm {timm.__version__} does not know the architecture of {name}. Upgrade timm.")
    given = config.get("pretrained_cfg", config)
    count = config.get("num_classes", given.get("num_classes", 0))
    # Nothing in the configuration may make timm fetch or read weights by itself.
    options = config.get("model_args", {}) | {"num_classes": count, "pretrained": False, "checkpoint_path": None}
    module = timm.create_model(config["architecture"], **options)
    if hasattr(module, "dynamic_img_size"):  # A transformer, which can interpolate its position embeddings.
        module = timm.create_model(config["architecture"], **options | {"dynamic_img_size": True})
    module.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS))
    data = timm.data.resolve_data_config(pretrained_cfg=given)
    if data["crop_mode"] not in ("center", "squash"):
        raise DoubtscopeError(f"{name} frames pictures by {data['crop_mode']!r}, which Doubtscope cannot do.")
    framing = Framing(data["crop_pct"], data["crop_mode"] == "squash", data["interpolation"], rounds=True)
    labels = config.get("label_names")
    names = named(labels) if labels else imagenet_names(count)
    return Built(module, tuple(data["input_size"]), framing, data["mean"], data["std"], names)


class _OneOutput(nn.Module):
    """A network of transformers that takes a tensor and gives one."""

    def __init__(self, network: nn.Module, output: str) -> None:
        super().__init__()
        self.network, self.output = network, output
        interpolates = "interpolate_pos_encoding" in inspect.signature(network.forward).parameters
        self.options = {"interpolate_pos_encoding": True} if interpolates else {}

    def forward(self, images: Tensor) -> Tensor:
        return self.network(pixel_values=images, **self.options)[self.output].flatten(1)


def with_transformers(name: str, folder: Path, config: dict[str, Any]) -> Built:
    from transformers import AutoImageProcessor, AutoModel, AutoModelForImageClassification

    read_settings(name, folder / PROCESSOR)
    classifies = any("ForImageClassification" in each for each in config.get("architectures") or ())
    safely: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
    with _quiet():
        network, report = (AutoModelForImageClassification if classifies else AutoModel).from_pretrained(
            folder, use_safetensors=True, use_kernels=False, output_loading_info=True, **safely
        )
        processor = AutoImageProcessor.from_pretrained(folder, **safely).to_dict()
    if missing := sorted(report["missing_keys"]):  # They would be filled with random numbers.
        raise DoubtscopeError(f"The file of {name} lacks some of its network's weights, such as {missing[0]}.")
    sides, framing = _framing_of(processor)
    mean, std = (processor["image_mean"], processor["image_std"]) if processor.get("do_normalize") else ([0], [1])
    labels = [label for _, label in sorted(network.config.id2label.items())] if classifies else []
    module = _OneOutput(network, "logits" if classifies else "pooler_output")
    return Built(module, (3, *sides), framing, mean, std, named(labels))


def _framing_of(processor: dict[str, Any]) -> tuple[tuple[int, int], Framing]:
    """The height and width that an image processor gives, and how it gets there."""
    size, interpolation = processor["size"], Image.Resampling(processor["resample"]).name.lower()
    side = size.get("shortest_edge")
    height, width = (side, side) if side else (size["height"], size["width"])
    if side and processor.get("crop_pct"):  # ConvNeXt's processor, which ResNet uses too, does not crop large inputs.
        crop = processor["crop_pct"] if side < 384 else 1.0
        return (height, width), Framing(crop, side >= 384, interpolation)
    if processor.get("do_center_crop"):
        cropped = processor["crop_size"]["height"], processor["crop_size"]["width"]
        return cropped, Framing(cropped[0] / height, not side, interpolation)
    return (height, width), Framing(1.0, not side, interpolation)


@contextmanager
def _quiet() -> Iterator[None]:
    """Keep transformers' bars and notes out of the terminal, and leave its settings as they were."""
    from transformers.utils import logging

    verbosity, hook = logging.get_verbosity(), logging.set_tqdm_hook(_hidden_bar)
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)


def _hidden_bar(make: Any, arguments: Any, options: dict[str, Any]) -> Any:
    return make(*arguments, **options | {"disable": True})
