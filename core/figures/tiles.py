"""Images and heatmaps as small pictures, one pixel a value."""

import base64
import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageColor
from torch import Tensor

from ..analysis.results import Result
from ..attribution import HEATMAPS
from .style import COLOURS, TEMPLATES

UNDERLAY = 0.16  # The brightness of the input beneath an evidence map.
GREY = 0.4  # The brightness of what lies beneath an uncertainty map.


class Tile(NamedTuple):
    name: str  # "evidence", "aleatoric" or "epistemic"
    title: str
    picture: Image.Image
    scale: float | None  # The value at full colour. It is None if the part is not estimable.
    unit: str = ""


def to_picture(image: Tensor) -> Image.Image:
    """Make a picture of an image [C,H,W] in 0..1. Channels other than red, green and blue show as their mean."""
    image = image if len(image) in (1, 3) else image.mean(0, keepdim=True)
    return _picture(image.expand(3, -1, -1).permute(1, 2, 0).numpy(force=True))


def data_url(picture: Image.Image) -> str:
    picture.save(file := io.BytesIO(), "PNG", compress_level=1)
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


class Thumbnail(NamedTuple):
    pick: int  # What a click reports.
    source: str
    title: str
    lines: tuple[str, ...] = ()


def thumbnails_html(kind: str, items: Sequence[Thumbnail], chosen: int | None = None) -> str:
    return TEMPLATES.get_template("thumbnails.html").render(kind=kind, items=items, chosen=chosen)


def class_tiles(result: Result) -> dict[int, Tile]:
    """Evidence for the classes that are shown, on one scale."""
    evidence = _evidences(result)
    shown = [index for index in result.prediction.shown if index in evidence]
    tiles = evidence_tiles(result.image, [(result.model.classes[index], evidence[index]) for index in shown])
    return dict(zip(shown, tiles, strict=True))


def evidence_tiles(image: Tensor, titled: Sequence[tuple[str, np.ndarray]]) -> list[Tile]:
    """A tile for each title and map of evidence, on one scale."""
    if not titled:
        return []
    scale = _scale(stacked := np.stack([evidence for _, evidence in titled]))
    pictures = map(_picture, _evidence(image, stacked, scale))
    return [Tile("evidence", title, picture, scale) for (title, _), picture in zip(titled, pictures, strict=True)]


def main_tiles(result: Result, *beside: Result) -> list[Tile]:
    """The prediction's evidence, if there is any, and each uncertainty map. Scales cover the results `beside` too."""
    if not result.maps:
        return []
    tiles, results = [], [each for each in (result, *beside) if each.maps]
    if (evidence := _own_evidence(result)) is not None:
        scale = max(_scale(own) for own in map(_own_evidence, results) if own is not None)
        picture = _picture(_evidence(result.image, evidence, scale))
        tiles.append(Tile("evidence", f"Evidence for {result.prediction.label}", picture, scale))
    for part in ("aleatoric", "epistemic"):
        maps = [getattr(each.maps, part) for each in results]
        tiles.append(
            uncertainty_tile(result, part, result.settings.method, *maps)._replace(title=f"{part.title()} map")
        )
    return tiles


def uncertainty_tile(result: Result, part: str, method: str, values: Tensor, *beside: Tensor) -> Tile:
    """A part's map, over the evidence or else the image."""
    under = result.image.mean(0).numpy(force=True) if (own := _own_evidence(result)) is None else own
    return part_tile(under, part, method, values, *beside)


def part_tile(under: np.ndarray, part: str, method: str, values: Tensor, *beside: Tensor) -> Tile:
    """Only what raises the uncertainty is drawn, over `under` in grey.

    LRP's variances are shown as standard deviations.
    """
    shown, *others = (each.numpy().clip(0) ** (0.5 if method == "lrp" else 1) for each in (values, *beside))
    scale = float(np.fmax.reduce([_scale(each) for each in (shown, *others)]))
    picture = _picture(_paint(GREY * _strength(under, _scale(under)), _strength(np.nan_to_num(shown), scale), part))
    title, unit = HEATMAPS[method].title if method in HEATMAPS else method.title(), "s.d. " if method == "lrp" else ""
    return Tile(part, title, picture, None if np.isnan(shown).any() else scale, unit)


def ramp(tile: Tile, width: int) -> Image.Image:
    """The colours of a tile's scale, from its lowest value to its highest."""
    stops = (COLOURS["against"], "black", COLOURS["for"]) if tile.name == "evidence" else ("black", COLOURS[tile.name])
    channels = np.array([ImageColor.getrgb(stop) for stop in stops]).T
    row = np.stack([np.interp(np.linspace(0, len(stops) - 1, width), range(len(stops)), each) for each in channels], 1)
    return Image.fromarray(row[None].astype(np.uint8)).resize((width, 10))


def _evidences(result: Result) -> dict[int, np.ndarray]:
    return dict(zip(result.maps.classes.tolist(), result.maps.evidence.numpy(), strict=True)) if result.maps else {}


def _own_evidence(result: Result) -> np.ndarray | None:
    return _evidences(result).get(result.prediction.index)


def _scale(values: np.ndarray) -> float:
    """The value that gets full colour: the 99.5th percentile, as a few extreme pixels would darken all the rest."""
    sizes = np.abs(values).ravel()
    return float(np.partition(sizes, rank := len(sizes) * 199 // 200)[rank])


def _evidence(image: Tensor, evidence: np.ndarray, scale: float) -> np.ndarray:
    underlay = UNDERLAY * image.mean(0).clamp(0, 1).numpy(force=True)[..., None]
    return _paint(_paint(underlay, _strength(evidence, scale), "for"), _strength(-evidence, scale), "against")


def _strength(values: np.ndarray, scale: float) -> np.ndarray:
    return (values / scale if scale > 0 else np.zeros_like(values)).clip(0, 1)[..., None]


def _paint(under: np.ndarray, strength: np.ndarray, colour: str) -> np.ndarray:
    return under + strength * (np.array(ImageColor.getrgb(COLOURS[colour]), np.float32) / 255 - under)


def _picture(rgb: np.ndarray) -> Image.Image:
    return Image.fromarray((rgb.clip(0, 1) * 255 + 0.5).astype(np.uint8))
