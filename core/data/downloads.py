"""Fetching a full data set: checked against its publisher's MD5, and put in place only once it is whole."""

import shutil
import zipfile
import zlib
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..runtime.errors import DoubtscopeError, check_choice
from ..runtime.folders import staged
from ..runtime.progress import progress
from .catalogue import HUMAN_COUNTS, location
from .transfer import FAILURES, fetch
from .unpacking import (
    Arrays,
    unpack_cifar10,
    unpack_cifar100,
    unpack_counts,
    unpack_idx,
    unpack_notmnist,
    unpack_omniglot,
)

CIFAR, CIFAR_MIRRORS = "https://cave.cs.toronto.edu/kriz/", ("https://www.cs.toronto.edu/~kriz/",)


@dataclass(frozen=True)
class Source:
    url: str  # The folder that holds the files.
    md5s: dict[str, str]
    megabytes: int
    unpack: Callable[[list[Path]], Arrays]
    mirrors: tuple[str, ...] = ()  # Other folders with the same files, tried in turn when one fails.


SOURCES = {
    "mnist": Source(
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        {
            "train-images-idx3-ubyte.gz": "f68b3c2dcbeaaa9fbdd348bbdeb94873",
            "train-labels-idx1-ubyte.gz": "d53e105ee54ea40749a09fcbcd1e9432",
            "t10k-images-idx3-ubyte.gz": "9fb629c4189551a2d022fa330f9573f3",
            "t10k-labels-idx1-ubyte.gz": "ec29112dd5afa0611ce80d1b7f02629c",
        },
        12,
        unpack_idx,
        ("https://storage.googleapis.com/cvdf-datasets/mnist/",),
    ),
    "cifar10": Source(
        CIFAR,
        {"cifar-10-binary.tar.gz": "c32a1d4ab5d03f1284b67883e8d87530"},
        170,
        unpack_cifar10,
        CIFAR_MIRRORS,
    ),
    "notmnist": Source(
        "https://zenodo.org/record/8274268/files/",
        {"notMNIST_small.zip": "3de91fb69221d9c2d5c57387101ebc6c"},
        13,
        unpack_notmnist,
    ),
    "fashion-mnist": Source(
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
        {
            "train-images-idx3-ubyte.gz": "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
            "train-labels-idx1-ubyte.gz": "25c81989df183df01b3e8a0aad5dffbe",
            "t10k-images-idx3-ubyte.gz": "bef4ecab320f06d8554ea6380940ec79",
            "t10k-labels-idx1-ubyte.gz": "bb300cfdad3c16e7a12a480ee83cd310",
        },
        31,
        unpack_idx,
        ("https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",),
    ),
    "omniglot": Source(
        "https://raw.githubusercontent.com/brendenlake/omniglot/master/python/",
        {
            "images_background_small1.zip": "e704a628b5459e08445c13499850abc4",
            "images_background_small2.zip": "b75a71a51d3b13f821f212756fe481fd",
        },
        3,
        unpack_omniglot,
    ),
    "cifar100": Source(
        CIFAR, {"cifar-100-binary.tar.gz": "03b5dce01913d631647c71ecec9e9cb8"}, 169, unpack_cifar100, CIFAR_MIRRORS
    ),
    HUMAN_COUNTS: Source(
        "https://raw.githubusercontent.com/jcpeterson/cifar-10h/master/data/",
        {"cifar10h-counts.npy": "f1284b6fba48a67d3db69bbafb5685ad"},
        1,
        unpack_counts,
    ),
}


def download(name: str, *, force: bool = False, on_progress: Callable[[float], object] | None = None) -> Path:
    """Fetch a full data set, check it against its publisher's MD5, and give the path of its file.

    `name` is "mnist", "cifar10", "notmnist", "fashion-mnist", "omniglot" or "cifar100", or "cifar10h" for people's
    labels of CIFAR-10's test images. A set that is already here and whole is fetched again only with `force`.
    `on_progress` is called with the share that has arrived, from 0 to 1, in place of the progress bar.

    A broken transfer is tried again, on each mirror in turn. What has arrived outlives a failure or a kill, and the
    next call goes on from there.
    """
    from filelock import FileLock, Timeout  # Slow to import.

    check_choice("download", name, SOURCES)
    source, target = SOURCES[name], location(name)
    if not force and _is_whole(name):
        return target
    folder = target.with_name(f".partial-{name}")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        shown = nullcontext(on_progress) if on_progress else progress(f"Downloading {name}", 1)
        with FileLock(folder / ".lock", timeout=0), shown as advance:
            arrays = source.unpack(_fetch_all(source, folder, advance))
            with staged(target) as scratch:
                np.savez(scratch, allow_pickle=False, **arrays)
    except Timeout as error:
        raise DoubtscopeError(f"{name} is being downloaded already. Wait for that to end.") from error
    except FAILURES as error:
        if not any(file.stat().st_size for file in folder.glob("[!.]*")):  # There is nothing to go on from.
            shutil.rmtree(folder, ignore_errors=True)
        raise DoubtscopeError(
            f"Could not download {name} ({getattr(error, 'reason', error)}). Check the connection and the space in "
            f"{target.parent}, then try again: it goes on from what has arrived."
        ) from error
    shutil.rmtree(folder, ignore_errors=True)
    return target


def _fetch_all(source: Source, folder: Path, on_progress: Callable[[float], object]) -> list[Path]:
    files: list[Path] = []

    def report(size: int) -> None:
        received = size + sum(file.stat().st_size for file in files)
        on_progress(min(received / (source.megabytes * 1e6), 1.0))

    for name, md5 in source.md5s.items():
        fetch([url + name for url in (source.url, *source.mirrors)], md5, folder / name, report)
        files.append(folder / name)
    return files


def _is_whole(name: str) -> bool:
    try:
        with zipfile.ZipFile(location(name)) as archive:
            return not {"x_test.npy", "counts.npy"}.isdisjoint(archive.namelist()) and archive.testzip() is None
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error):
        return False
