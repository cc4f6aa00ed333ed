"""Colours and number formats that mean the same everywhere."""

from pathlib import Path

import jinja2

from ..runtime.printing import printable

# After Okabe and Ito: told apart under every common colour blindness, on white and on black.
COLOURS = {
    "aleatoric": "#e08a00",
    "epistemic": "#2b93dc",
    "total": "#85898f",
    "accuracy": "#009e73",
    "for": "#6ee7a0",
    "against": "#d264c8",
}

# Each cloud has the colour of the part that should answer to it.
CLOUD_COLOURS = {"clean": COLOURS["accuracy"], "noisy": COLOURS["aleatoric"], "foreign": COLOURS["epistemic"]}
# For models on one plot. None is orange or sky blue, which mean the two parts.
MODEL_COLOURS = ("#85898f", "#009e73", "#cc79a7", "#8866dd", "#b3a300", "#d1495b", "#a9744f", "#44bbb0")


def number(value: float | None) -> str:
    if value is None:
        return "not estimable"
    return f"{value:#.3g}".rstrip(".") if abs(value) >= 1e-3 or not value else f"{value:.1e}".replace("e-0", "e-")


def percent(share: float) -> str:
    """Format a probability as a percentage, which is never rounded up to 100%."""
    return ">99.9%" if share > 0.9995 else f"{share:.1%}"


# Escaping is on, so names that users chose stay text.
TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
TEMPLATES.filters.update(number=number, percent=percent, printable=printable)
TEMPLATES.globals.update(colours=COLOURS, cloud_colours=CLOUD_COLOURS)
