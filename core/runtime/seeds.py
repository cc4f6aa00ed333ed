"""Random streams named by (seed, purpose, block), so that no number depends on how work is cut up."""

import hashlib
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from .errors import check_range

BLOCK = 8  # So many images share a stream. Changing it changes every seeded result.
MAX_SEED = 2**32 - 1
CPU = torch.device("cpu")

_GLOBAL_GENERATOR = threading.RLock()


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


def _cuda_devices() -> range:
    return range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)


@contextmanager
def seeded(seed: int, purpose: str) -> Iterator[None]:
    """Seed torch's global generator, which modules that sample use, and put its state back afterwards."""
    with _GLOBAL_GENERATOR, torch.random.fork_rng(_cuda_devices()):
        state = int(torch.randint(MAX_SEED, (), generator=stream(seed, purpose)))
        torch.default_generator.manual_seed(state)
        for device in _cuda_devices():
            torch.cuda.default_generators[device].manual_seed(state)
        if torch.backends.mps.is_available():
            torch.mps.manual_seed(state)
        yield
