"""Reading a user's picture, and preparing it for a model."""

import io
import re
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Literal, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps
from torch import Tensor

from ..runtime.errors import DoubtscopeError, is_out_of_memory
from .framing import Framing
from .ink import find_digit
from .pixels import MAX_SIDE, Shape, match_channels, to_floats, to_images
from .scales import Extent, Scale, scale_for

MAX_BYTES = 50 * 2**20
MAX_PIXELS = 110_000_000
# Pillow tries only these. Left to itself it would hand an EPS file to Ghostscript.
FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP", "AVIF", "HEIF", "PPM")
SUFFIXES = (
    *("png", "jpg", "jpeg", "jfif", "gif", "bmp", "tif", "tiff", "webp", "heic", "heif", "avif"),
    *("pbm", "pgm", "ppm", "pnm"),
)

Source = str | Path | bytes | IO[bytes]

_TOO_MANY_PIXELS = f"The image is over the pixel limit of {MAX_PIXELS // 10**6} megapixels."
_CUT_SHORT = "The file is cut short or damaged."
_PNG_METADATA = re.compile(rb"eXIf|Raw profile type exif|XML:com\.adobe\.xmp")
# Warning filters belong to the process, so two threads must not swap them at once.
_DECODING = threading.Lock()


class Prepared(NamedTuple):
    """A picture as a model takes it, and what was done to it.

    ink: a digit was found and laid out as in MNIST. photo: none was found, so the picture went in whole.
    whole: a digit model did not look for one. cropped: any other model got the picture's centre.
    framed: a pretrained network got what its own preprocessing would give it.
    """

    image: Tensor  # [C,H,W] in 0..1
    how: Literal["ink", "photo", "whole", "cropped", "framed"]


def read_picture(source: Source, *, blank: bool = False, scales: Mapping[str, Scale] | None = None) -> Image.Image:
    """The picture upright and opaque, in mode L or RGB, and at most MAX_SIDE pixels a side.

    `blank` allows one of a single tone. One of more than 8 bits takes its set's `scales`, or else a scale of its own.
    """
    data = read_bytes(source)
    with _decoding():
        picture = _decode(data)
        picture = _to_eight_bits(picture, scales or {}) if picture.mode in ("I", "F") else _flatten(picture)
    if not blank and all(high - low <= 2 for low, high in np.reshape(picture.getextrema(), (-1, 2))):
        raise DoubtscopeError("The image is blank.")
    return picture


def read_header(data: bytes) -> Shape:
    """The upright picture's channels, height and width, without decoding it."""
    with _decoding():
        picture = _open(data)
        # Pillow gives a TIFF's size upright already, and decodes a PNG to look for metadata behind its pixels.
        may_turn = _PNG_METADATA.search(data) if picture.format == "PNG" else picture.format != "TIFF"
        turned = may_turn and picture.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        height, width = picture.size if turned else picture.size[::-1]
        return 3 if _plain_mode(picture).startswith("RGB") else 1, height, width


def read_extent(data: bytes) -> Extent | None:
    """The values in a picture of more than 8 bits. Any other picture is not decoded."""
    with _decoding():
        return Extent.of(_deep_values(_decode(data))) if _plain_mode(_open(data)) in ("I", "F") else None


def prepare(picture: Image.Image, shape: Shape, find_ink: bool | None, framing: Framing | None = None) -> Prepared:
    """Bring a picture to a model's shape. `find_ink` is None for a model that does not read digits."""
    channels, height, width = shape
    if find_ink is None:
        if channels == 1 and picture.mode == "RGB" and _is_grey(picture):
            picture = picture.getchannel(0)  # Luminance in floats would differ from the grey file's in the last digit.
        if framing:
            centre = framing.apply(picture, height, width)
        else:
            centre = ImageOps.fit(picture, (width, height), Image.Resampling.BICUBIC)
        image = match_channels(to_floats(np.asarray(centre)[None])[0], channels)
        return Prepared(image, "framed" if framing else "cropped")
    grey = picture.convert("L")
    if find_ink and (digit := find_digit(np.asarray(grey))) is not None:
        return Prepared(to_images(digit[None])[0], "ink")
    whole = grey.resize((width, height), Image.Resampling.BILINEAR)
    return Prepared(to_images(np.asarray(whole)[None])[0], "photo" if find_ink else "whole")


def _is_grey(picture: Image.Image) -> bool:
    red, green, blue = (band.tobytes() for band in picture.split())
    return red == green == blue


def read_bytes(source: Source) -> bytes:
    if isinstance(source, str | Path):
        data = _read_file(Path(source))
    elif isinstance(source, bytes):
        data = source
    elif not hasattr(source, "seekable"):
        raise DoubtscopeError(f"Expected a path, bytes or an open file, not {type(source).__name__}.")
    else:
        if source.seekable():
            source.seek(0)
        data = source.read(MAX_BYTES + 1)
    if not data:
        raise DoubtscopeError("The file is empty.")
    if len(data) > MAX_BYTES:
        raise DoubtscopeError(f"The file is over the size limit of {MAX_BYTES // 2**20} MB.")
    return data


def _read_file(path: Path) -> bytes:
    try:
        if path.is_dir():
            raise DoubtscopeError("This is a folder, not an image.")
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except FileNotFoundError as error:
        raise DoubtscopeError("The file does not exist.") from error
    except OSError as error:
        raise DoubtscopeError(f"The file cannot be read: {error.strerror}.") from error


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        with _DECODING, warnings.catch_warnings(action="ignore"):
            yield
    except DoubtscopeError:
        raise
    except Image.DecompressionBombError as error:
        raise DoubtscopeError(_TOO_MANY_PIXELS) from error
    except Exception as error:  # Each decoder has errors of its own, from SyntaxError to struct.error.
        if is_out_of_memory(error):
            raise
        raise DoubtscopeError(_CUT_SHORT) from error


def _open(data: bytes) -> Image.Image:
    picture = Image.open(io.BytesIO(data), formats=_formats_claimed(data[:16]))
    if picture.width * picture.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    return picture


def _decode(data: bytes) -> Image.Image:
    picture = _open(data)
    scale = min(1, MAX_SIDE / max(picture.size))
    # A JPEG can be decoded at a half, a quarter or an eighth of its size; a little under the target will do.
    picture.draft(None, (max(1, int(0.9 * scale * picture.width)), max(1, int(0.9 * scale * picture.height))))
    picture.load()  # A TIFF turns itself upright here, and drops its orientation tag.
    picture = picture.convert(mode) if (mode := _plain_mode(picture)) != picture.mode else picture
    picture.thumbnail((MAX_SIDE, MAX_SIDE), Image.Resampling.BILINEAR, reducing_gap=1)
    return ImageOps.exif_transpose(picture)


def _formats_claimed(prefix: bytes) -> list[str]:
    """The formats whose signature the file has. With one, a failure means damage, not another kind of file."""
    Image.init()
    if prefix[4:8] == b"ftyp":
        from pi_heif import register_heif_opener

        register_heif_opener()
    claimed = [name for name, (_, accept) in Image.OPEN.items() if name in FORMATS and accept and accept(prefix)]
    if not claimed:
        raise DoubtscopeError(
            "The file is not an image in PNG, JPEG, GIF, BMP, TIFF, WebP, HEIC, AVIF, PGM or PPM format."
        )
    return claimed


def _plain_mode(picture: Image.Image) -> str:
    """The nearest mode that Pillow can resample."""
    if picture.mode.startswith(("I", "F")):
        return "F" if picture.mode == "F" else "I"
    grey = picture.mode in ("1", "L", "LA")
    return ("L" if grey else "RGB") + ("A" if picture.has_transparency_data else "")


def _flatten(picture: Image.Image) -> Image.Image:
    if picture.mode in ("L", "RGB"):
        return picture
    alpha, colours = picture.getchannel("A"), picture.convert(picture.mode[:-1])
    return Image.composite(colours, Image.new(colours.mode, picture.size, _backdrop(colours, alpha)), alpha)


def _backdrop(colours: Image.Image, alpha: Image.Image) -> str:
    """Choose the colour behind transparent parts: one that contrasts with bare ink, or that matches a sheet."""
    box, opacity = alpha.getbbox(), np.asarray(alpha)
    tones = np.asarray(colours.convert("L"))[opacity >= opacity.max() / 2]
    is_sheet = np.ptp(tones) > 64 and tones.size > 0.9 * np.asarray(alpha.crop(box)).size
    return "white" if (np.median(tones) > 128) == is_sheet else "black"


def _deep_values(picture: Image.Image) -> np.ndarray:
    return np.nan_to_num(np.asarray(picture), posinf=0, neginf=0)


def _to_eight_bits(picture: Image.Image, scales: Mapping[str, Scale]) -> Image.Image:
    """Scale a deeper picture to 8 bits. Pillow's own conversion would clip it at 255."""
    values = _deep_values(picture)
    extent = Extent.of(values)
    black, white = scales.get(extent.kind) or scale_for(extent)
    steps = (values.astype(np.float64) - black) * (255 / (white - black))
    return Image.fromarray(steps.round().clip(0, 255).astype(np.uint8))
