"""Where files live, and how they are written without ever being half there."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import platformdirs

ROOT = Path(__file__).resolve().parent.parent
ASSETS = ROOT / "assets"
SHIPPED_MODELS = ROOT / "models"


def data_folder() -> Path:
    """Downloaded data sets."""
    return Path(os.environ.get("DOUBTSCOPE_DATA") or platformdirs.user_cache_dir("doubtscope")).expanduser()


def home_folder() -> Path:
    """The user's own work."""
    return Path(os.environ.get("DOUBTSCOPE_HOME") or platformdirs.user_data_dir("doubtscope")).expanduser()


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Give a scratch path whose file takes the place of `path` if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".unfinished-", dir=path.parent) as folder:
        scratch = Path(folder) / path.name
        yield scratch
        scratch.replace(path)
