"""The photos that are kept beside a model from the Train page. Only the owner ever sees them."""

from functools import lru_cache
from pathlib import Path

from core.data.catalogue import OWN
from core.model import Model
from core.runtime.errors import DoubtscopeError
from core.study.album import Album, album_path, open_album

from .classroom import is_classroom


def album_of(model: Model) -> Album | None:
    """Return the model's album, if it has one that opens. The model works without it."""
    album = opened_album(model)
    return album if isinstance(album, Album) else None


def opened_album(model: Model) -> Album | str | None:
    """Return the model's album, or a message that says why it cannot be opened, or None if there is none."""
    if model.card.lineage.data != OWN or is_classroom() or not (path := album_path(model.name)).is_file():
        return None
    return _opened(path, path.stat().st_mtime_ns, model)


def delete_album(name: str) -> None:
    album_path(name).unlink(missing_ok=True)
    _opened.cache_clear()


@lru_cache(maxsize=4)
def _opened(path: Path, modified: int, model: Model) -> Album | str | None:
    try:
        return open_album(path, model)
    except DoubtscopeError as error:
        return str(error)
