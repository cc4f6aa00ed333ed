"""Telling a list of foreign sources from one source that happens to be a list or a tuple."""

from typing import Any

import numpy as np
from PIL import Image

from ..data.containers.arrays import is_pair

CHANNELS = {1, 3, 4}


def foreign_sources(foreign: Any) -> list[Any]:
    """The sources in `audit`'s `foreign`. An (images, labels) pair is one, and so is a list of pictures or samples."""
    if foreign is None:
        return []
    if not isinstance(foreign, list | tuple) or is_pair(foreign) or any(map(_is_sample, foreign)):
        return [foreign]
    return list(foreign)


def _is_sample(item: Any) -> bool:
    """Whether it is one picture, alone or with its label."""
    if isinstance(item, tuple):
        return not (is_pair(item) and np.ndim(item[1])) or len(item[0]) != len(item[1])
    if _axes(item) == 3:  # Otherwise it is a set of grey pictures.
        return bool(CHANNELS & {item.shape[0], item.shape[-1]})
    return _axes(item) == 2 or isinstance(item, Image.Image)


def _axes(item: Any) -> int:
    return getattr(item, "ndim", 0)
