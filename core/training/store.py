"""Features on disk, so that no image goes through the same network twice.

Each network has one SQLite file, which maps a hash of an image's pixels to its features. It holds no picture. Every
batch is one transaction, so a killed run keeps what it had finished, and two runs can share the file.
"""

import hashlib
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..runtime.errors import DoubtscopeError
from ..runtime.folders import data_folder

PATIENCE = 60  # Seconds to wait while another process writes.


def store_path(identity: str) -> Path:
    return data_folder() / "features" / f"{identity[:32]}.sqlite"


def through_store(identity: str, purpose: str, compute: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
    """What `compute` gives for each image, as float32 [N,D] on the CPU. It runs only on images that are new to it.

    `identity` is the network's, and `purpose` tells apart the things that are computed with it.
    """
    path, keys = store_path(identity), [_key(purpose, image) for image in images.to("cpu", torch.float32)]
    with _opened(path) as file:
        rows = (file.execute("SELECT key, value FROM features WHERE key = ?", [key]).fetchone() for key in keys)
        known = dict(filter(None, rows))
    if new := {key: place for place, key in enumerate(keys) if key not in known}:
        values = compute(images[list(new.values())]).float().numpy(force=True)
        known |= {key: row.tobytes() for key, row in zip(new, values, strict=True)}
        with _opened(path) as file:
            file.executemany("INSERT OR IGNORE INTO features VALUES (?, ?)", [(key, known[key]) for key in new])
    return torch.from_numpy(np.stack([np.frombuffer(known[key], np.float32) for key in keys]))


def _key(purpose: str, image: Tensor) -> bytes:
    digest = hashlib.sha256(f"{purpose} {list(image.shape)}".encode())
    digest.update(image.contiguous().numpy(force=True).data)
    return digest.digest()[:16]


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, PATIENCE)) as file, file:
            file.execute("CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, value BLOB NOT NULL)")
            yield file
    except sqlite3.DatabaseError as error:
        advice = "If you delete it, its features are computed again."
        raise DoubtscopeError(f"The stored features in {path} cannot be used: {error}. {advice}") from error
