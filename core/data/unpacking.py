"""Turning each publisher's files into the arrays that Doubtscope keeps."""

import gzip
import io
import tarfile
import zipfile
from contextlib import suppress
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image, UnidentifiedImageError

from .catalogue import ALPHABETS, LETTERS, TUNING_ALPHABETS
from .images import read_picture
from .ink import find_digit

Arrays = dict[str, np.ndarray]
KEYS = ("x_train", "y_train", "x_test", "y_test")


def read_idx(path: Path) -> np.ndarray:
    content = gzip.decompress(path.read_bytes())
    axes = content[3]
    return np.frombuffer(content, np.uint8, offset=4 + 4 * axes).reshape(np.frombuffer(content, ">u4", axes, 4))


def unpack_idx(files: list[Path]) -> Arrays:
    return dict(zip(KEYS, map(read_idx, files), strict=True))


def _cifar_records(path: Path, prefix: str, labels: int) -> tuple[np.ndarray, np.ndarray]:
    """Read the binary batches with this prefix. A record is its labels, the finest last, and three colour planes."""
    with tarfile.open(path) as archive:
        wanted = (member for member in archive if Path(member.name).name.startswith(prefix))
        batches = {member.name: file.read() for member in wanted if (file := archive.extractfile(member))}
    content = b"".join(batches[name] for name in sorted(batches))
    records = np.frombuffer(content, np.uint8).reshape(-1, labels + 3 * 32 * 32)
    return records[:, labels:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), records[:, labels - 1]


def unpack_cifar10(files: list[Path]) -> Arrays:
    train, test = (_cifar_records(files[0], prefix, 1) for prefix in ("data_batch", "test_batch"))
    return dict(zip(KEYS, (*train, *test), strict=True))


def unpack_cifar100(files: list[Path]) -> Arrays:
    """Keep the test split, sorted by label and then by pixels, which is the order of the reference studies."""
    pixels, labels = _cifar_records(files[0], "test.bin", 2)
    order = sorted(range(len(labels)), key=lambda index: (labels[index], pixels[index].tobytes()))
    return {"x_test": pixels[order], "y_test": labels[order]}


def unpack_counts(files: list[Path]) -> Arrays:
    return {"counts": np.load(files[0])}


def unpack_omniglot(files: list[Path]) -> Arrays:
    """Lay each drawing out as an upload is, and label it by its alphabet. A path in both archives counts once."""
    drawings: dict[tuple[str, ...], bytes] = {}
    for file in files:
        with zipfile.ZipFile(file) as archive:
            members = map(PurePosixPath, archive.namelist())
            wanted = (path for path in members if path.suffix == ".png" and not path.name.startswith("."))
            drawings |= {path.parts[-3:]: archive.read(str(path)) for path in wanted}
    paths = sorted(drawings)  # Alphabet, character, file.
    pixels = np.array([find_digit(np.asarray(read_picture(drawings[path]))) for path in paths], np.uint8)
    alphabets = [alphabet.replace("_", " ") for alphabet, _, _ in paths]
    labels, tuning = np.array([*map(ALPHABETS.index, alphabets)], np.uint8), np.isin(alphabets, TUNING_ALPHABETS)
    return dict(zip(KEYS, (pixels[tuning], labels[tuning], pixels[~tuning], labels[~tuning]), strict=True))


def unpack_notmnist(files: list[Path]) -> Arrays:
    pixels, labels = [], []
    with zipfile.ZipFile(files[0]) as archive:
        for name in sorted(archive.namelist()):
            if name.endswith(".png") and (letter := Path(name).parent.name) in LETTERS:
                with suppress(UnidentifiedImageError):  # The published archive has two unreadable files.
                    pixels.append(np.asarray(Image.open(io.BytesIO(archive.read(name)), formats=["PNG"]).convert("L")))
                    labels.append(LETTERS.index(letter))
    return {"x_test": np.stack(pixels), "y_test": np.array(labels, np.uint8)}
