"""Framing a picture as a pretrained network's own preprocessing does."""

import math
from dataclasses import dataclass

from PIL import Image

from ..runtime.errors import check_choice, check_range

INTERPOLATIONS = tuple(each.name.lower() for each in Image.Resampling)
MOST_PIXELS = 2**24  # Of a resized picture before it is cropped. Only a thin strip gets this large.


@dataclass(frozen=True)
class Framing:
    """A picture is resized so that the input is a share of it, and then its centre is cut out.

    `dataclasses.asdict` gives it as JSON, and `Framing(**that)` checks it and gives it back.
    """

    crop: float = 1.0  # The input's side, as a share of the resized picture's shorter side.
    squash: bool = False  # Whether resizing gives the picture the input's proportions, or keeps its own.
    interpolation: str = "bicubic"
    rounds: bool = False  # Where the margins are uneven, timm rounds the first one, and transformers rounds it down.

    def __post_init__(self) -> None:
        check_range("The crop's share", self.crop, 0.25, 1)
        check_choice("interpolation", self.interpolation, INTERPOLATIONS)

    def apply(self, picture: Image.Image, height: int, width: int) -> Image.Image:
        rows, columns = (math.floor(side / self.crop + 1e-9) for side in (height, width))
        if not self.squash:
            rows, columns = (
                max(rows, columns * picture.height // picture.width),
                max(columns, rows * picture.width // picture.height),
            )
        top, left = (round(spare / 2) if self.rounds else spare // 2 for spare in (rows - height, columns - width))
        resampling, box = Image.Resampling[self.interpolation.upper()], (left, top, left + width, top + height)
        if rows * columns > MOST_PIXELS:
            across, down = picture.width / columns, picture.height / rows
            return picture.resize(
                (width, height), resampling, (left * across, top * down, box[2] * across, box[3] * down)
            )
        return picture.resize((columns, rows), resampling).crop(box)

    @property
    def description(self) -> str:
        """Words that complete "The pictures were …"."""
        cropped = f"cropped to the middle {100 * self.crop:.3g}% of"
        if self.squash:
            return "squashed to the input's proportions" + (f" and {cropped} each side" if self.crop < 1 else "")
        return f"{cropped} their shorter side" if self.crop < 1 else "cropped to their centre"
