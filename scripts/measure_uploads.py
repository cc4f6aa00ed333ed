"""How well digits survive the forms that people bring them in, and how often a photo is taken for a digit.

python -m scripts.measure_uploads [digits a form]
"""

import io
import sys
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import torch
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFilter, ImageOps
from scipy.interpolate import make_interp_spline

from core import load_dataset, load_model
from core.analysis.matching import prepare_for
from core.data.catalogue import best_present
from core.data.images import read_picture
from core.model import Model

Rng = np.random.Generator
Colour = tuple[int, int, int]

# The strokes of each digit, as x, y, x, y… on a grid of 100. Strokes of over two points are curved.
PEN_PATHS = (
    [(50, 10, 28, 30, 27, 68, 48, 90, 71, 68, 72, 30, 50, 10)],
    [(54, 10, 47, 90)],
    [(28, 28, 50, 10, 70, 28, 55, 60, 25, 88), (25, 88, 78, 87)],
    [(30, 18, 52, 10, 68, 27, 45, 48), (45, 48, 72, 66, 55, 89, 27, 82)],
    [(35, 10, 22, 58), (22, 58, 80, 56), (66, 12, 63, 90)],
    [(35, 12, 31, 46), (31, 46, 56, 43, 71, 66, 52, 89, 27, 82), (46, 12, 78, 10)],
    [(63, 10, 36, 38, 30, 73, 50, 90, 70, 72, 54, 53, 31, 68)],
    [(24, 13, 76, 12), (76, 12, 44, 90)],
    [(52, 10, 32, 25, 50, 48, 70, 72, 50, 90, 30, 72, 50, 48, 69, 25, 52, 10)],
    [(68, 22, 48, 10, 29, 30, 46, 48, 68, 28), (69, 18, 62, 90)],
)


def pen(digit: int, rng: Rng, width: int = 18) -> Image.Image:
    return trace(PEN_PATHS[digit], rng, width)


def trace(strokes: Iterable[ArrayLike], rng: Rng, width: int) -> Image.Image:
    """Strokes in white on black, 280 pixels square, drawn with a slightly unsteady hand."""
    canvas = Image.new("L", (280, 280))
    draw = ImageDraw.Draw(canvas)
    lean = np.eye(2) + rng.normal(0, 0.06, (2, 2))
    for stroke in strokes:
        points = 140 + 2.5 * (np.reshape(stroke, (-1, 2)) - 50) @ lean
        curve = make_interp_spline(np.linspace(0, 1, len(points)), points, k=min(3, len(points) - 1))
        for point in curve(np.linspace(0, 1, 400)):
            draw.circle(tuple(point), width / 2, fill=255)
    return canvas


def enlarged(pixels: np.ndarray) -> Image.Image:
    """An MNIST digit as a crisp drawing."""
    smooth = Image.fromarray(pixels).resize((280, 280), Image.Resampling.BICUBIC)
    return smooth.point(lambda value: min(255, max(0, 4 * (value - 96))))


def encode(picture: Image.Image, kind: str = "PNG", **options: object) -> bytes:
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def place(digit: Image.Image, rng: Rng, size: tuple[int, int], side: int) -> Image.Image:
    sheet = Image.new("L", size)
    x, y = (int(rng.integers(length - side + 1)) for length in size)
    sheet.paste(digit.resize((side, side), Image.Resampling.BILINEAR), (x, y))
    return sheet


def photograph(
    digit: Image.Image,
    rng: Rng,
    *,
    ink: Colour = (25, 35, 110),
    paper: Colour = (238, 230, 212),
    side: int = 220,
    noise: float = 3,
    extra: str = "",
) -> Image.Image:
    """The digit somewhere on a sheet, lit from one side."""
    size = (side, side) if extra == "close" else (640, 480)
    marks = (
        place(digit, rng, size, side)
        if extra != "table"
        else ImageOps.expand(place(digit, rng, (480, 360), side), (80, 60))
    )
    sheet = Image.new("RGB", size, paper)
    draw = ImageDraw.Draw(sheet)
    if extra in ("ruled", "squared"):
        tilt = rng.uniform(-30, 30)
        for at in range(-40, 700, 55):
            draw.line((0, at, 640, at + tilt), (160, 180, 205), 2)
            if extra == "squared":
                draw.line((at, 0, at - tilt, 480), (160, 180, 205), 2)
    if extra == "dust":
        for point in rng.uniform(0, size, (25, 2)):
            draw.circle(tuple(point), rng.uniform(0.5, 3), fill=(40, 40, 40))
    if extra == "table":
        outside = Image.new("L", size, 255)
        corners = np.array([(50, 35), (590, 35), (590, 445), (50, 445)]) + rng.uniform(-25, 25, (4, 2))
        ImageDraw.Draw(outside).polygon(corners.ravel().tolist(), 0)
        sheet.paste((95, 65, 40), mask=outside)
    if extra == "grainy":  # Graphite catches on the paper's grain, and the pressure varies.
        grain, pressure = (Image.fromarray(rng.uniform(0.45, 1, (cells, cells))).resize(size) for cells in (300, 8))
        marks = Image.fromarray(((np.asarray(grain) * np.asarray(pressure)).clip(0, 1) * marks).astype(np.uint8))
    sheet.paste(ink, mask=marks)
    y, x = np.mgrid[-1 : 1 : size[1] * 1j, -1 : 1 : size[0] * 1j]
    along, across = (x * np.cos(angle) + y * np.sin(angle) for angle in rng.uniform(0, 2 * np.pi, 2))
    light = 0.8 + 0.14 * along - 0.04 * (x**2 + y**2)
    if extra == "shadow":
        light *= 0.8 + 0.2 * np.tanh(25 * (across + rng.uniform(-0.4, 0.4)))
    if extra == "hand":
        light *= 0.83 + 0.17 * np.tanh(15 * (np.abs(across + rng.uniform(-0.4, 0.4)) - 0.25))
    values = np.asarray(sheet.filter(ImageFilter.BoxBlur(0.5))) * light[..., None]
    return Image.fromarray((values + rng.normal(0, noise, (*light.shape, 1))).clip(0, 255).astype(np.uint8))


def phone(quality: int = 80, **options: object) -> Callable[[Image.Image, Rng], bytes]:
    return lambda digit, rng: encode(photograph(digit, rng, **options), "JPEG", quality=quality)  # type: ignore[arg-type]


def sideways(digit: Image.Image, rng: Rng) -> bytes:
    exif = Image.Exif()
    exif[0x0112] = 6
    return encode(photograph(digit, rng).rotate(90, expand=True), "JPEG", exif=exif)


def transparent(digit: Image.Image, colour: str) -> bytes:
    picture = Image.new("RGB", digit.size, colour)
    picture.putalpha(digit)
    return encode(picture)


def printed(digit: Image.Image, rng: Rng, lines: str) -> bytes:
    """A scan, slightly askew, of the digit on a form or on graph paper."""
    sheet, marks = Image.new("L", (500, 500), 255), ImageOps.expand(digit, 110)
    draw, width = ImageDraw.Draw(sheet), int(rng.integers(2, 6))
    left, top, right, bottom = marks.getbbox() or (0, 0, 0, 0)
    if lines == "box":
        room = rng.uniform(30, 90, 4) * (-1, -1, 1, 1)
        draw.rectangle(np.add((min(left, 170), top, max(right, 330), bottom), room).tolist(), outline=0, width=width)
    if lines == "underline":  # Half of the digits touch it.
        level = bottom + rng.choice([0, 12])
        draw.line((rng.uniform(30, 80), level, rng.uniform(420, 470), level), 0, width)
    if lines == "graph paper":
        step, tone = int(rng.integers(25, 60)), int(rng.integers(120, 190))
        for at in range(step // 2, 500, step):
            draw.line((0, at, 500, at), tone, 2)
            draw.line((at, 0, at, 500), tone, 2)
    sheet.paste(30, mask=marks)
    return encode(sheet.rotate(rng.uniform(-1.5, 1.5), Image.Resampling.BICUBIC, fillcolor=255), "JPEG")


def cell(digit: Image.Image, rng: Rng) -> bytes:
    """A form's cell, cut out so that one or two of its borders remain at the edge."""
    sheet = Image.new("L", (90, 140), 252)
    sheet.paste(int(rng.integers(60, 170)), mask=place(digit, rng, sheet.size, 80))
    sides = (1, 0, 1, 140), (88, 0, 89, 140), (0, 1, 90, 0), (0, 138, 90, 139)
    for side in rng.choice(sides, rng.integers(1, 3), replace=False):
        ImageDraw.Draw(sheet).line(side.tolist(), 30, int(rng.integers(1, 5)))
    return encode(sheet, "JPEG")


def soft(digit: Image.Image, side: int, enlarged_to: int, paper: int, ink: int) -> bytes:
    """The digit as a camera or a scanner with few pixels sees it."""
    small = digit.resize((side, side), Image.Resampling.BOX).point(lambda value: paper + (ink - paper) * value // 255)
    return encode(small.resize((enlarged_to, enlarged_to), Image.Resampling.BICUBIC), "JPEG")


FORMS: dict[str, Callable[[Image.Image, Rng], bytes]] = {
    "white on black": lambda digit, _: encode(digit),
    "black on white": lambda digit, _: encode(ImageOps.invert(digit)),
    "black on transparent": lambda digit, _: transparent(digit, "black"),
    "white on transparent": lambda digit, _: transparent(digit, "white"),
    "small": lambda digit, rng: encode(ImageOps.invert(place(digit, rng, (600, 600), 60))),
    "wide margin": lambda digit, rng: encode(ImageOps.invert(place(digit, rng, (1100, 280), 250))),
    "no margin": lambda digit, _: encode(ImageOps.invert(digit.crop(digit.getbbox()))),
    "faint pencil": lambda digit, _: encode(digit.point(lambda value: 235 - value // 8)),
    "16-bit": lambda digit, _: encode(Image.fromarray(60000 - 200 * np.asarray(digit, np.uint16))),
    "palette": lambda digit, _: encode(ImageOps.colorize(digit, "ivory", "red"), "GIF"),
    "1-bit": lambda digit, _: encode(ImageOps.invert(digit).convert("1"), "TIFF"),
    "CMYK": lambda digit, _: encode(ImageOps.invert(digit).convert("CMYK"), "JPEG"),
    "WebP": lambda digit, _: encode(ImageOps.invert(digit), "WEBP"),
    "photo": phone(),
    "photo, sideways": sideways,
    "photo, close": phone(extra="close"),
    "photo, far": phone(side=60),
    "photo, noisy": phone(noise=14),
    "photo, JPEG quality 15": phone(15),
    "photo, pencil": phone(ink=(185, 182, 175)),
    "photo, grainy pencil": phone(ink=(70, 70, 75), extra="grainy"),
    "photo, orange ink": phone(ink=(250, 140, 20)),
    "photo, chalk": phone(ink=(230, 230, 225), paper=(45, 75, 60)),
    **{f"photo, {extra}": phone(extra=extra) for extra in ("shadow", "hand", "dust", "ruled", "squared", "table")},
    "soft pen on grey paper": lambda digit, _: soft(digit.filter(ImageFilter.GaussianBlur(5)), 56, 56, 175, 90),
    "enlarged coarse scan": lambda digit, _: soft(digit, 16, 200, 255, 0),
    "cell with a border": cell,
    **{lines: partial(printed, lines=lines) for lines in ("box", "underline", "graph paper")},
}


def score(model: Model, files: list[bytes], labels: list[int]) -> tuple[float, float]:
    """The share of files in which ink is found, and the share that is read correctly."""
    prepared = [prepare_for(read_picture(file), model) for file in files]
    guesses = model.predict(torch.stack([one.image for one in prepared])).mean(0).argmax(1)
    return float(np.mean([one.how == "ink" for one in prepared])), float(np.mean(guesses.cpu().numpy() == labels))


def main(count: int = 50) -> None:
    model, rng = load_model("mnist-variational"), np.random.default_rng(1)
    mnist = load_dataset("mnist-sample").take(list(range(count)))
    labels, digits = mnist.labels.tolist(), [index % 10 for index in range(count)]
    as_published = (model.predict(mnist.images).mean(0).argmax(1).cpu() == mnist.labels).float().mean()
    print(f"Ink found / read correctly, of {count}. These MNIST digits as published: {as_published:.0%}.")
    sources = {
        "MNIST": ([enlarged(pixels) for pixels in mnist.pixels], labels),
        "pen, 3 to 36 px": ([pen(digit, rng, int(rng.choice([3, 8, 18, 36]))) for digit in digits], digits),
    }
    print(" " * 24 + "".join(f"{name:>18}" for name in sources))
    for name, form in FORMS.items():
        scores = (score(model, [form(one, rng) for one in drawn], truth) for drawn, truth in sources.values())
        print(f"{name:24}" + "".join(f"{found:11.0%} / {right:4.0%}" for found, right in scores), flush=True)
    photos = load_dataset(best_present("cifar10"))
    for side, number in ((32, 40 * count), (256, 10 * count)):
        pictures = [Image.fromarray(pixels).resize((side, side)) for pixels in photos.pixels[-number:]]
        share = np.mean([prepare_for(picture, model).how == "photo" for picture in pictures])
        print(f"{photos.title}, {len(pictures)} images at {side} px: {share:.1%} go in as photos.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
