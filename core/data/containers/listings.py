"""Finding a user's images and their labels in any container, without reading the images yet."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from ...runtime.errors import DoubtscopeError
from ..catalogue import CATALOGUE, check_trainable
from ..datasets import Dataset, load_dataset
from ..pixels import SIDE
from .arrays import is_pair, list_dataset, list_stack
from .entries import LIMITS, Listing
from .files import folder_members, list_files, zip_members
from .npz import list_npz
from .tables import list_table
from .torch_sets import list_torch


def is_named(source: Any) -> bool:
    """Whether it names one of Doubtscope's own sets. `./mnist` is a folder."""
    return isinstance(source, str) and source in CATALOGUE


def list_images(
    source: Any,
    *,
    for_training: bool = False,
    labelled: bool = True,
    in_memory: bool = False,
    size: Sequence[int] | None = None,
) -> Listing:
    """A set's name, a folder, a zip, an .npz, a CSV, a data set, a loader, images alone, or (images, labels).

    Of a source with splits it gives the held-out images, or all of them `for_training`. Without `labelled`, labels
    are not looked for. Doubtscope's own sets come at `size`, or else at LeNet's.
    """
    if for_training and labelled and (is_named(source) or isinstance(source, Dataset)):
        check_trainable(getattr(source, "name", source))
    listing = _list_all(source, labelled, in_memory, size)
    listing = listing if labelled else replace(listing, labels=None)
    return (listing if for_training else listing.held_out()).with_labels_only()


def _list_all(source: Any, labelled: bool, in_memory: bool, size: Sequence[int] | None) -> Listing:
    source = load_dataset(source) if is_named(source) else source
    if isinstance(source, Listing):
        return source
    if isinstance(source, Dataset):
        return list_dataset(source, size or (SIDE, SIDE))
    if isinstance(source, Tensor | np.ndarray):
        return list_stack(source, None)
    if is_pair(source):
        return list_stack(source[0], source[1] if labelled else None)
    if not isinstance(source, str | os.PathLike):
        return list_torch(source, labelled)
    path = Path(source).expanduser()
    if path.is_dir():
        return list_files(path.resolve().name, folder_members(path))
    if not path.is_file():
        raise DoubtscopeError(f"{path} does not exist, and is not the name of a data set.")
    if path.suffix.lower() == ".zip":
        return list_files(path.name, zip_members(path, path.name, LIMITS))
    if path.suffix.lower() == ".npz":
        return list_npz(path, labelled, in_memory)
    if path.suffix.lower() in (".csv", ".tsv", ".txt"):  # Excel's "Unicode Text" is a .txt with tabs.
        return list_table(path, labelled)
    raise DoubtscopeError(f"{path} is not a folder, a .zip, an .npz or a .csv.")
