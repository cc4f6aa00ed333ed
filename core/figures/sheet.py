"""The heatmap sheet: the thesis's Figure 4.6 as one picture."""

import io

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from ..examine import Result
from ..shifts import NOISES
from .readout import draws_text
from .style import COLOURS, number, percent
from .tiles import Tile, class_tiles, main_tiles, to_picture

MARGIN, LARGE, SMALL, WIDTH = 32, 288, 224, 1312
INK, FAINT = "#1c2128", "#5b636d"


def sheet_png(result: Result) -> bytes:
    settings, prediction, classes = result.settings, result.prediction, class_tiles(result)
    page = Image.new("RGB", (WIDTH, 1190), "white")
    _text(page, (MARGIN, 24), f"{prediction.label}  ({percent(prediction.confidence)})", 34)
    _text(page, (MARGIN, 66), prediction.reading, 19, FAINT)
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

    for index, (tile, share) in enumerate(zip(classes, prediction.probs.mean(0).tolist(), strict=True)):
        corner = MARGIN + index % 5 * (SMALL + MARGIN), 490 + index // 5 * (SMALL + 48)
        _place(page, corner, SMALL, f"{tile.title}  ({percent(share)})", tile.picture)
    _scale(page, (MARGIN, 1030), classes[0])

    shifts = {settings.other: settings.level} | {name: getattr(settings, name) for name in NOISES}
    notes = (
        "Evidence: green speaks for the class, purple against. Uncertainty maps: standard deviation of relevance, "
        "over the evidence in grey.",
        f"{result.model.name}; {draws_text(result)}; {settings.sampling} sampling; seed {settings.seed}; "
        f"{settings.measure} measure; {settings.rule} LRP, always with fixed draws.",
        "Shifts: " + (", ".join(f"{name} {level:g}" for name, level in shifts.items() if level) or "none") + ".",
    )
    for line, note in enumerate(notes):
        _text(page, (MARGIN, 1092 + 26 * line), note, 17, FAINT)
    page.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def _text(page: Image.Image, at: tuple[int, int], text: str, size: int, colour: str = INK, anchor: str = "la") -> None:
    ImageDraw.Draw(page).text(at, text, colour, ImageFont.load_default(size), anchor)


def _place(page: Image.Image, at: tuple[int, int], side: int, title: str, picture: Image.Image) -> None:
    _text(page, at, title, 19)
    page.paste(picture.resize((side, side), Image.Resampling.NEAREST), (at[0], at[1] + 28))


def _scale(page: Image.Image, at: tuple[int, int], tile: Tile) -> None:
    x, y = at
    if tile.scale is None:
        _text(page, at, number(None), 15, FAINT)
        return
    signed = tile.name == "evidence"
    stops = (COLOURS["against"], "black", COLOURS["for"]) if signed else ("black", COLOURS[tile.name])
    channels = np.array([ImageColor.getrgb(stop) for stop in stops]).T
    ramp = np.stack([np.interp(np.linspace(0, len(stops) - 1, LARGE), range(len(stops)), each) for each in channels], 1)
    page.paste(Image.fromarray(ramp[None].astype(np.uint8)).resize((LARGE, 10)), at)
    _text(page, (x, y + 14), number(-tile.scale) if signed else "0", 15, FAINT)
    _text(page, (x + LARGE, y + 14), number(tile.scale), 15, FAINT, "ra")
