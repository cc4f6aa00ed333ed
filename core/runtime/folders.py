"""Where files live, and how they are written without ever being half there."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import platformdirs

ROOT = Path(__file__).resolve().parents[2]
ASSETS = ROOT / "assets"
SHIPPED_MODELS = ROOT / "models"

_SCRATCH, _LOCK = ".unfinished-", ".doubtscope-lock"
_GRACE_SECONDS = 1  # A writer has this long between making its lock file and holding it.
_HELD_SECONDS = (0.01, 0.05, 0.2, 0.5)  # The waits for another program to close a file that is to be replaced.


def data_folder() -> Path:
    """The folder that holds the downloaded data sets."""
    return Path(os.environ.get("DOUBTSCOPE_DATA") or platformdirs.user_cache_dir("doubtscope")).expanduser()


def home_folder() -> Path:
    """The folder that holds the user's own models and studies."""
    return Path(os.environ.get("DOUBTSCOPE_HOME") or platformdirs.user_data_dir("doubtscope")).expanduser()


def check_writable(folder: Path) -> None:
    """Fail now if the folder cannot be written to, so that no work is lost for want of a place to keep it."""
    folder.mkdir(parents=True, exist_ok=True)
    TemporaryFile(dir=folder).close()


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Give a scratch path whose file takes the place of `path` if the block ends well.

    What a killed writer left beside it is cleared away first.
    """
    from filelock import FileLock  # Slow to import.

    path.parent.mkdir(parents=True, exist_ok=True)
    for lock in path.parent.glob(f"{_SCRATCH}*/{_LOCK}"):
        with suppress(OSError):  # Its writer holds it, or has just finished.
            if time.time() - lock.stat().st_mtime > _GRACE_SECONDS:
                FileLock(lock, timeout=0).acquire().lock.release()
                shutil.rmtree(lock.parent)
    with (
        TemporaryDirectory(prefix=_SCRATCH, dir=path.parent, ignore_cleanup_errors=True) as folder,
        FileLock(Path(folder, _LOCK)),
    ):
        scratch = Path(folder) / path.name
        yield scratch
        _replace(scratch, path)


def _replace(scratch: Path, path: Path) -> None:
    """Windows refuses while a reader, such as a page or a virus scanner, has either file open."""
    for seconds in _HELD_SECONDS:
        with suppress(PermissionError):
            scratch.replace(path)
            return
        time.sleep(seconds)
    scratch.replace(path)
