"""The heatmap sheet: the thesis's Figure 4.6 as one picture."""

import io
import textwrap
import unicodedata
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps
from torch import Tensor

from ..analysis.results import Result, Tested
from ..attribution import HEATMAPS
from ..attribution.faithfulness import BASELINES
from ..data.shifts import NOISES
from .questions import entries, map_score, score_source
from .readout import draws_text
from .style import COLOURS, number, percent
from .tiles import Tile, class_tiles, main_tiles, ramp, to_picture

MARGIN, LARGE, SMALL, WIDTH = 32, 288, 224, 1312
LINE = 140  # So many characters of a note fit across the sheet.
INK, FAINT = "#1c2128", "#5b636d"
FONT = Path(__file__).with_name("fonts") / "DejaVuSansCondensed.ttf"  # Pillow's own has no accents, Greek or Cyrillic.


def sheet_png(result: Result) -> bytes:
    settings, prediction, classes = result.settings, result.prediction, class_tiles(result)
    bottom = 1092 if classes else 500
    yardstick = result.model.card.yardstick
    rates = textwrap.wrap(yardstick.statement, LINE) if yardstick else []
    page = Image.new("RGB", (WIDTH, bottom + 98 + 26 * len(rates)), "white")
    heading = f"{prediction.label[:40]}  ({percent(prediction.confidence)})"
    _text(page, (MARGIN, 24), heading, min(34, int(34 * LARGE / _font(34).getlength(heading))))
    _text(page, (MARGIN, 66), prediction.reading or "", 19, FAINT)
    for column, (name, part) in enumerate(prediction.parts.items(), start=1):
        x = MARGIN + column * (LARGE + MARGIN)
        _text(page, (x, 22), f"{name.title()} {number(part.value)}", 22, COLOURS[name])
        if part.percentile is not None:
            _text(page, (x, 52), f"higher than {part.percentile}% of clean images", 16, FAINT)

    _place(page, (MARGIN, 100), LARGE, "Input", to_picture(result.image))
    for column, tile in enumerate(main_tiles(result), start=1):
        x = MARGIN + column * (LARGE + MARGIN)
        _place(page, (x, 100), LARGE, tile.title, tile.picture)
        _scale(page, (x, 424), tile)
        if tile.name != "evidence" and tile.scale is not None:
            _text(page, (x, 458), map_score(result, tile.name), 15, FAINT)

    for place, (index, tile) in enumerate(classes.items()):
        corner = MARGIN + place % 5 * (SMALL + MARGIN), 490 + place // 5 * (SMALL + 48)
        share = percent(float(prediction.probs[:, index].mean()))
        _place(page, corner, SMALL, f"{tile.title[:16]}  ({share})", tile.picture)
        if not place:
            _scale(page, (MARGIN, 1030), tile)

    shifts = {settings.other: settings.level} | {name: getattr(settings, name) for name in NOISES}
    notes = (
        *rates,
        "Evidence: green speaks for the class, purple against. "
        f"Uncertainty maps: {HEATMAPS[settings.method].title}, over the evidence in grey.",
        f"{result.model.name}; {draws_text(result)}; {settings.sampling} sampling; seed {settings.seed}; "
        f"{settings.measure} measure; {settings.rule} LRP, always with fixed draws.",
        "Shifts: " + (", ".join(f"{name} {level:g}" for name, level in shifts.items() if level) or "none") + ".",
    )
    for line, note in enumerate(notes):
        _text(page, (MARGIN, bottom + 26 * line), note, 17, FAINT)
    return _png(page)


def side_by_side_png(result: Result, tested: Mapping[str, Mapping[str, Tested]]) -> bytes:
    """A row for each part: the input, the methods' maps, and the baselines."""
    rows, step = entries(result, tested), SMALL + MARGIN
    columns = 1 + max(map(len, rows.values()), default=0)
    page = Image.new("RGB", (max(WIDTH, MARGIN + columns * step), 170 + 370 * len(rows)), "white")
    heading = f"{result.prediction.label}  ({percent(result.prediction.confidence)})"
    _text(page, (MARGIN, 24), f"{heading}   {result.model.name}, {result.settings.measure} measure", 26)
    for place, (part, row) in enumerate(rows.items()):
        y = 84 + 370 * place
        title = f"{part.title()} {number(result.prediction.parts[part].value)}"
        _place(page, (MARGIN, y), SMALL, title, to_picture(result.image))
        for column, (name, tile, drop, score) in enumerate(row, start=1):
            x = MARGIN + column * step
            _place(page, (x, y), SMALL, f"{tile.title} (baseline)" if name in BASELINES else tile.title, tile.picture)
            _scale(page, (x, y + 258), tile, SMALL)
            _text(page, (x, y + 296), f"Blur test here: {drop:.2f}", 17)
            _text(page, (x, y + 318), "Typically {:.2f} [{:.2f}, {:.2f}]".format(*score) if score else "", 17, FAINT)
    note = (
        "Blur test: the largest share of the uncertainty that goes when up to 5% of the pixels are blurred in the "
        "map's order."
    )
    if any(entry.score for row in rows.values() for entry in row):
        note += f"\nTypically: {score_source(result)}, with its 95% interval."
    _text(page, (MARGIN, page.height - 76), note, 17, FAINT)
    return _png(page)


def check_png(images: Tensor, captions: list[str]) -> bytes:
    """Prepared images, each under its label and its prediction."""
    page = Image.new("RGB", (MARGIN + 4 * (SMALL + MARGIN), MARGIN + -(-len(images) // 4) * (SMALL + 72)), "white")
    for place, (image, caption) in enumerate(zip(images, captions, strict=True)):
        x, y = MARGIN + place % 4 * (SMALL + MARGIN), MARGIN // 2 + place // 4 * (SMALL + 72)
        label, prediction = caption.split("\n")[-2:]
        _text(page, (x, y), label[:24], 19)
        _place(page, (x, y + 24), SMALL, prediction[:26], to_picture(image))
    return _png(page)


def _png(page: Image.Image) -> bytes:
    page.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def _text(page: Image.Image, at: tuple[int, int], text: str, size: int, colour: str = INK, anchor: str = "la") -> None:
    composed = unicodedata.normalize("NFC", text)  # A Mac's file names keep a letter and its accent apart.
    ImageDraw.Draw(page).text(at, composed, colour, _font(size), anchor)


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(FONT, size)


def _place(page: Image.Image, at: tuple[int, int], side: int, title: str, picture: Image.Image) -> None:
    _text(page, at, title, 19)
    page.paste(ImageOps.contain(picture, (side, side), Image.Resampling.NEAREST), (at[0], at[1] + 28))


def _scale(page: Image.Image, at: tuple[int, int], tile: Tile, width: int = LARGE) -> None:
    x, y = at
    if tile.scale is None:
        _text(page, at, number(None), 15, FAINT)
        return
    signed = tile.name == "evidence"
    page.paste(ramp(tile, width), at)
    _text(page, (x, y + 14), number(-tile.scale) if signed else "0", 15, FAINT)
    _text(page, (x + width, y + 14), tile.unit + number(tile.scale), 15, FAINT, "ra")
