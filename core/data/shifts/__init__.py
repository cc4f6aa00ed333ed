"""Shifts change images at a level, from clean to severe."""

from typing import TYPE_CHECKING

from ...runtime.registry import Registry

if TYPE_CHECKING:
    from .applying import Shift

SHIFTS: "Registry[Shift]" = Registry(
    __name__,
    {
        "gaussian": "thesis:GAUSSIAN",
        "poisson": "thesis:POISSON",
        "box": "thesis:BOX",
        "rotation": "further:ROTATION",
        "translation": "further:TRANSLATION",
        "blur": "further:BLUR",
        "contrast": "further:CONTRAST",
        "salt-and-pepper": "further:SALT_AND_PEPPER",
        "jpeg": "further:JPEG",
        "blend": "further:BLEND",
    },
)
PIXEL_NOISES = ("gaussian", "poisson")
NOISES = (*PIXEL_NOISES, "box")  # The shifts that the thesis used, and that verdicts judge.


def further_shifts() -> list[str]:
    return [name for name in SHIFTS if name not in NOISES]
