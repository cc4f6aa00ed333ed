"""Random streams named by (seed, purpose, block), so that no number depends on how work is cut up."""

import hashlib
from collections.abc import Callable

import torch
from torch import Tensor

from .errors import check_range

BLOCK = 8  # So many images share a stream. Changing it changes every seeded result.
MAX_SEED = 2**32 - 1
CPU = torch.device("cpu")


def stream(seed: int, purpose: str, block: int = 0, device: torch.device = CPU) -> torch.Generator:
    check_range("The seed", seed, 0, MAX_SEED, whole=True)
    digest = hashlib.blake2b(f"{seed}/{purpose}/{block}".encode(), digest_size=8).digest()
    return torch.Generator(device).manual_seed(int.from_bytes(digest, "little"))


def per_image(
    fill: Callable[..., Tensor],
    shape: tuple[int, ...],
    positions: range,
    seed: int,
    purpose: str,
    device: torch.device = CPU,
) -> Tensor:
    """Random values [N,*shape] that depend on each image's position and on no other image.

    `fill` is `Tensor.normal_` or `Tensor.uniform_`.
    """
    check_range("The first image's position", positions.start, 0, MAX_SEED, whole=True)
    blocks = range(positions.start // BLOCK, -(-positions.stop // BLOCK))
    values = torch.empty(len(blocks), BLOCK, *shape, dtype=torch.float32, device=device)
    for block, part in zip(blocks, values, strict=True):
        fill(part, generator=stream(seed, purpose, block, device))
    first = positions.start % BLOCK
    return values.flatten(0, 1)[first : first + len(positions)]
