"""Finding the logits in whatever a user's module returns."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from ...runtime.errors import DoubtscopeError
from .draws import Forward


def logits_in(output: Any, images: int, name: str) -> Tensor:
    """Take the logits from a tensor, a dict or object with `logits`, or a (logits, KL) pair as bayesian-torch's."""
    if isinstance(output, tuple) and not hasattr(output, "logits"):
        matrices = [each for each in output if isinstance(each, Tensor) and each.ndim == 2]
        if len(matrices) > 1:
            raise DoubtscopeError(f"{name} returns {len(matrices)} matrices. Make it return the logits alone.")
        output = matrices[0] if matrices else output
    output = output.get("logits", output) if isinstance(output, Mapping) else getattr(output, "logits", output)
    output = output[None] if isinstance(output, Tensor) and output.ndim == images == 1 else output  # It was squeezed.
    if not isinstance(output, Tensor) or output.ndim != 2 or len(output) != images or output.shape[1] < 2:
        given = f"shape {list(output.shape)}" if isinstance(output, Tensor) else f"a {type(output).__name__}"
        raise DoubtscopeError(f"{name} returns {given} for {images} images, not logits [images, two or more classes].")
    return output.float()


def image_by_image(forward: Forward) -> Forward:
    """One pass that answers as if each image went in alone, and each with the same random numbers."""
    return torch.vmap(lambda image: logits_in(forward(image[None]), 1, "The network")[0], randomness="same")
