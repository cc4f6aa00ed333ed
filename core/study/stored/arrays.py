"""Opening stored probabilities and labels. A large array stays where it is, and is read a part at a time."""

import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import torch
from torch import Tensor

from ...data.containers.arrays import LABEL_NAMES
from ...data.labels import some
from ...measures.probabilities import checked_probabilities
from ...runtime.errors import DoubtscopeError
from ...runtime.functions import as_numbers
from ..plan import Record
from . import sheets

SUFFIXES = (".npy", ".npz", ".safetensors", ".csv")
PROBABILITY_NAMES = ("probs", "probabilities", "arr_0")
VALUES_PER_PART = 2**18
DRAWS_FIRST = "The draws must come first: [draws, images, classes]."

_MEMBER = re.compile(r"(.+\.(?:npz|safetensors)):(.+)", re.IGNORECASE)


def open_probabilities(source: Any, name: str) -> Any:
    """An array [T,N,K] from an array, a list of draws or a file. Only its shape is checked. `name` opens messages."""
    probs = _opened(source, name, PROBABILITY_NAMES, sheets.probabilities_in)
    if probs.ndim not in (2, 3) or not all(probs.shape) or probs.shape[-1] < 2:
        wanted = "[draws, images, classes] or [images, classes], with two or more classes"
        raise DoubtscopeError(f"{name} gives shape {list(probs.shape)}, not probabilities {wanted}.")
    return probs[None] if probs.ndim == 2 else probs


def record_in_parts(probs: Any, name: str, measure: Callable[[slice, Tensor], Record]) -> Record:
    """Check the probabilities [T,N,K] a few images at a time, and gather what `measure` makes of each part."""
    (draws, images, classes), record = probs.shape, Record()
    step = max(VALUES_PER_PART // (draws * classes), 1)
    for first in range(0, images, step):
        part = slice(first, first + step)
        found = measure(part, checked_probabilities(probs[:, part], name, first=first))
        # Small tensors that were kept from every part would lie between the large ones, and stop their memory's reuse.
        record = record or {column: values.new_empty(images) for column, values in found.items()}
        for column, values in found.items():
            record[column][part] = values
    return record


def open_labels(source: Any) -> Tensor:
    """Class indices [N], from indices or from one-hot rows [N,K]."""
    labels = _opened(source, "The labels", LABEL_NAMES, sheets.labels_in)
    if labels.ndim == 2 and min(labels.shape) > 1:
        step, indices = max(VALUES_PER_PART // labels.shape[1], 1), torch.empty(len(labels), dtype=torch.long)
        for first in range(0, len(labels), step):
            indices[first : first + step] = _marked(labels[first : first + step], first)
        return indices
    if labels.ndim not in (1, 2):
        raise DoubtscopeError(f"The labels have shape {list(labels.shape)}, not [images] or [images, classes].")
    numbers = as_numbers(labels, "The list of labels").flatten()
    if len(odd := numbers[numbers % 1 != 0]):
        raise DoubtscopeError(f"The labels must be class indices, and {float(odd[0]):g} is none.")
    return numbers.long()


def _marked(rows: Any, first: int) -> Tensor:
    rows = as_numbers(rows, "The list of labels")
    if len(odd := (((rows == 1).sum(1) != 1) | ((rows != 0).sum(1) != 1)).nonzero()):
        raise DoubtscopeError(f"The labels are not one-hot: image {first + int(odd[0]):,} has not just one 1 among 0s.")
    return rows.argmax(1)


def _opened(source: Any, name: str, usual: Sequence[str], from_sheet: Callable[[Path], np.ndarray]) -> Any:
    if isinstance(source, np.ndarray | Tensor):
        return source
    if not isinstance(source, str | Path):
        return as_numbers(source, name)
    file, member = found.groups() if (found := _MEMBER.fullmatch(str(source))) else (source, None)
    path = Path(file).expanduser()
    try:
        return _read(path, lambda members: _chosen(path, members, member, usual), from_sheet)
    except DoubtscopeError as error:
        raise DoubtscopeError(f"{name}: {error}") from error


def _read(path: Path, choose: Callable[[Collection[str]], str], from_sheet: Callable[[Path], np.ndarray]) -> Any:
    suffix = path.suffix.lower()
    if not path.is_file():
        raise DoubtscopeError(
            f"{path} is a folder, but not of answers." if path.is_dir() else f"There is no file {path}."
        )
    if suffix not in SUFFIXES:
        raise DoubtscopeError(f"{path.name} is none of {', '.join(SUFFIXES)}. Pickles, such as .pt, are never opened.")
    if suffix == ".csv":
        return from_sheet(path)
    try:
        if suffix == ".npy":
            return np.lib.format.open_memmap(path, "r")
        if suffix == ".npz":
            with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
                return np.asarray(arrays[choose(arrays.files)])
        with safetensors.safe_open(path, "pt") as tensors:
            return tensors.get_tensor(choose(tensors.keys()))
    except DoubtscopeError:
        raise
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error, safetensors.SafetensorError) as error:
        why = "It is cut short or damaged, or it holds Python objects, which are never opened."
        raise DoubtscopeError(f"{path.name} cannot be read as an array of numbers. {why}") from error


def _chosen(path: Path, members: Collection[str], asked: str | None, usual: Sequence[str]) -> str:
    wanted = [asked] if asked else members if len(members) == 1 else usual
    if found := [each for each in wanted if each in members]:
        return found[0]
    raise DoubtscopeError(f"{path.name} has the arrays {some(list(members))}. Name one, as in {path.name}:NAME.")
