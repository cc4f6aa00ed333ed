"""The image that the visitor chose, whichever source it came from."""

from typing import NamedTuple

from torch import Tensor


class Chosen(NamedTuple):
    image: Tensor
    caption: str
    partner: Tensor | None = None  # The second image, which the blend shift mixes in.
