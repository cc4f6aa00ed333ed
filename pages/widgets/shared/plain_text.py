"""Keeping users' text from being read as Markdown."""

import re


def plain(text: str) -> str:
    """Escape all punctuation, so that Markdown shows the text as it is."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", text)
