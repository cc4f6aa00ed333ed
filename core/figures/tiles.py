"""Images and heatmaps as small pictures, one pixel a value."""

import base64
import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageColor
from torch import Tensor

from ..attribution.maps import Maps
from ..examine import Result
from .style import COLOURS, TEMPLATES

UNDERLAY = 0.16  # The brightness of the input beneath an evidence map.
GREY_EVIDENCE = 0.55  # The brightness of the evidence beneath an uncertainty map.


class Tile(NamedTuple):
    name: str  # "evidence", "aleatoric" or "epistemic"
    title: str
    picture: Image.Image
    scale: float | None  # The value at full colour. None: not estimable.


def to_picture(image: Tensor) -> Image.Image:
    """[C,H,W] in 0..1."""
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


def class_tiles(result: Result) -> list[Tile]:
    """Evidence for every class, on one scale."""
    if not result.maps:
        return []
    scale = _scale(result.maps.evidence.numpy())
    pictures = _evidence(result, result.maps.evidence.numpy(), scale)
    return [
        Tile("evidence", name, _picture(picture), scale)
        for name, picture in zip(result.model.classes, pictures, strict=True)
    ]


def main_tiles(result: Result, *beside: Result) -> list[Tile]:
    """The prediction's evidence, alone and under each uncertainty map. Scales cover the results `beside` too."""
    if not result.maps:
        return []
    maps = [_main_maps(each.maps, each.prediction.index) for each in (result, *beside) if each.maps]
    scales = {name: float(np.fmax.reduce([_scale(each[name]) for each in maps])) for name in maps[0]}
    evidence = maps[0]["evidence"]
    picture = _picture(_evidence(result, evidence, scales["evidence"]))
    tiles = [Tile("evidence", f"Evidence for {result.prediction.label}", picture, scales["evidence"])]
    grey = GREY_EVIDENCE * _strength(evidence, scales["evidence"])
    for name in ("aleatoric", "epistemic"):
        spread = maps[0][name]
        picture = _picture(_paint(grey, _strength(np.nan_to_num(spread), scales[name]), name))
        tiles.append(Tile(name, f"{name.title()} map", picture, None if np.isnan(spread).any() else scales[name]))
    return tiles


def _scale(values: np.ndarray) -> float:
    """The strongest two hundredth is drawn at full colour, as a few extreme pixels would darken all the rest."""
    sizes = np.abs(values).ravel()
    return float(np.partition(sizes, rank := len(sizes) * 199 // 200)[rank])


def _main_maps(maps: Maps, index: int) -> dict[str, np.ndarray]:
    """The variances are shown as standard deviations, which have the evidence's unit."""
    evidence, aleatoric, epistemic = (part.numpy() for part in maps)
    return {"evidence": evidence[index], "aleatoric": aleatoric**0.5, "epistemic": epistemic**0.5}


def _evidence(result: Result, evidence: np.ndarray, scale: float) -> np.ndarray:
    underlay = UNDERLAY * result.image.mean(0).clamp(0, 1).numpy(force=True)[..., None]
    return _paint(_paint(underlay, _strength(evidence, scale), "for"), _strength(-evidence, scale), "against")


def _strength(values: np.ndarray, scale: float) -> np.ndarray:
    return (values / scale if scale > 0 else np.zeros_like(values)).clip(0, 1)[..., None]


def _paint(under: np.ndarray, strength: np.ndarray, colour: str) -> np.ndarray:
    return under + strength * (np.array(ImageColor.getrgb(COLOURS[colour]), np.float32) / 255 - under)


def _picture(rgb: np.ndarray) -> Image.Image:
    return Image.fromarray((rgb.clip(0, 1) * 255 + 0.5).astype(np.uint8))
