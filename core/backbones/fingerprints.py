"""Telling one model from another, by what it has stored and by what it answers."""

import hashlib
from collections.abc import Iterable

import torch
from torch import Tensor

from ..runtime.seeds import stream

DIRECTIONS = 2  # How many numbers a sketch keeps for each image.


def digest_of(tensors: Iterable[Tensor], description: str = "") -> str:
    digest = hashlib.sha256(description.encode())
    for tensor in tensors:
        digest.update(tensor.contiguous().numpy(force=True).tobytes())
    return digest.hexdigest()


def stored_part(fingerprint: str) -> str:
    """The part of any model's fingerprint that is the same on every machine. For a model file, that is all of it."""
    return fingerprint.partition("-")[0]


def sketch(logits: Tensor) -> Tensor:
    """Logits [T,N,K] as a few numbers an image, [N,DIRECTIONS].

    Each is a sum over all draws and classes with fixed random weights, so a change in any one class shows.
    """
    logits = logits.cpu().double()
    return projected((logits - logits.mean(2, keepdim=True)).transpose(0, 1).flatten(1))


def projected(values: Tensor) -> Tensor:
    """Any values [N,M] as [N,DIRECTIONS], in float64."""
    directions = torch.rand(values.shape[1], DIRECTIONS, generator=stream(0, "sketch"), dtype=torch.float64)
    return values.double() @ (2 * directions - 1)
