"""How results show themselves: briefly as text, and in full in a notebook."""

from importlib import import_module
from typing import Any

from .printing import printable


def brief(kind: str, *facts: str) -> str:
    """A `repr` of one line."""
    return f"<{kind}: {printable('; '.join(filter(None, facts)))}>"


def drawn(kind: str, result: Any) -> str:
    """The HTML that `<kind>_html` in figures/notebook.py makes of a result, for that result's `_repr_html_`.

    Jupyter asks the result itself, and figures lie above every result. So this is the one import that goes up.
    """
    return getattr(import_module("..figures.notebook", __package__), f"{kind}_html")(result)
