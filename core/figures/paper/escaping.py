"""Keeping users' names as text in LaTeX and in Markdown."""

import re
import unicodedata
from itertools import groupby

from ...runtime.printing import printable

_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
_MATHS = {"±": "pm", "×": "times", "≤": "leq", "≥": "geq", "∞": "infty", "→": "to", "↑": "uparrow", "↓": "downarrow"}
_MATHS |= {"†": "dagger", "$": "mathdollar", "·": "cdot"}  # As text, these may come from a bitmap font.


def _greek_command(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    return name.title() if letter.isupper() else name


# All of these print with no package, in LaTeX's default font encoding. There a bare < or | would be another sign.
_COMMANDS = {
    **{sign: "\\" + sign for sign in "_%&#{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # After a row's \\, they would be read as its options.
    **{sign: f"$\\{name}$" for sign, name in (_MATHS | {each: _greek_command(each) for each in _GREEK}).items()},
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": r"\textasciigrave{}",
    "\\": r"\textbackslash{}",
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    '"': r"\texttt{\char34}",
    "−": "$-$",
}
_AS_THEY_ARE = "ßæÆœŒøØłŁı–—‘’“”°…§"
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)


def latex_text(text: str) -> str:
    """Write `text` so that LaTeX prints it as it is.

    pdfLaTeX has no font for scripts such as Chinese. It prints their code points, and XeLaTeX and LuaLaTeX the letters.
    """
    pieces = []
    for is_known, run in groupby(unicodedata.normalize("NFC", printable(text)), lambda each: bool(_latex_sign(each))):
        signs = "".join(run)
        pieces.append(
            "".join(map(_latex_sign, signs))
            if is_known
            else rf"\ifdefined\Uchar {signs}\else{code_points(signs)}\fi{{}}"
        )
    return re.sub(r"([-',])(?=\1)", r"\1{}", "".join(pieces))  # A pair of these would become one other sign.


def code_points(signs: str) -> str:
    """What stands for characters that no font at hand has. Names that differ then still look different."""
    return f"({' '.join(f'U+{ord(each):04X}' for each in signs)})"


def _latex_sign(sign: str) -> str:
    """One character for any LaTeX engine, or an empty string if there is no way to write it."""
    if sign in _COMMANDS or sign.isascii() or sign in _AS_THEY_ARE:
        return _COMMANDS.get(sign, sign)
    letter, accent = (parts := unicodedata.normalize("NFD", sign))[0], parts[1:]
    return f"\\{_ACCENTS[accent]}{{{letter}}}" if letter.isascii() and accent in _ACCENTS else ""


def markdown_text(text: str) -> str:
    """Escape each sign that has a meaning within a line, in CommonMark or in GitHub's and Pandoc's additions to it."""
    return re.sub(r"([\\`*_{}\[\]<>|~^$#&@]|:(?=\S))", r"\\\1", printable(text))
