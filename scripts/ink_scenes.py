"""Made-up pictures of handwriting for the tracer to learn from, each with the strokes that it should draw.

A scene is laid out in units of the glyph's longer side, with the glyph's centre at the origin. A whole batch is made
at once, so a random setting has the shape [N,1,1] and a pair of x and y has the shape [2,N,1,1].
"""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from core.data.tracer import VIEW

STROKES, POINTS = 5, 11  # A glyph has up to this many strokes, each a line through this many points.
WIDTHS = (0.115, 0.16)  # The usual range of MNIST's strokes, as shares of a digit's longer side.


class Scenes(NamedTuple):
    tones: Tensor  # [N,VIEW,VIEW] in 0..1
    inside: Tensor  # [N,VIEW,VIEW], true within the picture
    strokes: Tensor  # [N,VIEW/2,VIEW/2] in 0..1
    written: Tensor  # [N], false for a photo or bare paper


class Studio:
    """Makes batches of `count` scenes from digits [M,28,28] and grey photos [M,32,32], both in 0..1."""

    def __init__(self, digits: Tensor, photos: Tensor, count: int) -> None:
        self.digits, self.photos, self.count = digits, photos, count
        self.steps = (torch.arange(VIEW) + 0.5) / VIEW - 0.5
        self.view = torch.stack(torch.meshgrid(self.steps, self.steps, indexing="xy"))[:, None]

    def between(self, low: float, high: float, *axes: int) -> Tensor:
        return low + (high - low) * torch.rand(*axes, self.count, 1, 1)

    def scale(self, low: float, high: float, *axes: int) -> Tensor:
        """Uniform in the logarithm."""
        return self.between(math.log(low), math.log(high), *axes).exp()

    def chance(self, share: float, *axes: int) -> Tensor:
        return self.between(0, 1, *axes) < share

    def clouds(self, cells: int) -> Tensor:
        """A smooth random field of about unit size."""
        return F.interpolate(torch.randn(self.count, 1, cells, cells), VIEW, mode="bilinear", align_corners=True)[:, 0]

    def along(self, places: Tensor, angle: Tensor) -> Tensor:
        return places[0] * angle.cos() + places[1] * angle.sin()

    def scenes(self) -> Scenes:
        paths, half = self.glyph()
        digits, digit_half, digit_middle = self.digit()
        margins = self.margins()
        # The search looks at the whole picture first, and then at the glyph with a little room around it.
        close = self.chance(0.5)
        is_digit = self.chance(0.25) & (close | (margins.amax((0, 1)) < 1.5))
        blot = self.chance(0.02)
        pen = self.scale(0.005, 0.2).where(self.chance(0.7), self.between(0.04, 0.27))
        # A broad pen would run an intricate glyph together.
        broadest = 0.65 / paths.diff(dim=3).square().sum(0).sqrt().sum((1, 2), keepdim=True)[..., 0]
        pen = self.between(0.5, 0.98).where(blot, pen.minimum(broadest))
        half = digit_half.where(is_digit, half * (1 - pen) + pen / 2)
        margins = (0.5 - half).where(self.chance(0.07), margins)  # The smallest square around it.
        low, high = -half - margins[0], half + margins[1]
        side = self.scale(1.3, 2.1).where(close, (high - low).amax(0))
        places = self.view * side + self.between(-0.12, 0.12, 2).where(close, (low + high) / 2)
        inside, pixel = ((places >= low) & (places <= high)).all(0), side / VIEW

        distance = _distance(places, paths * (1 - pen[..., None]))
        nib = pen * (1 + self.between(0, 0.25) * self.chance(0.7) * self.clouds(7)).clamp(0.4, 1.6)
        soft = _sample(digits, (places + digit_middle) * 20 / 14)
        crisp = ((soft - self.between(0.25, 0.65)) * 0.035 / pixel + 0.5).clamp(0, 1) * (soft > 0.02)
        ink = soft.where(self.chance(0.5), crisp).where(is_digit, _line(distance, nib.maximum(pixel / 12), pixel))
        redrawn = _line(distance, pen.where(blot, pen.clamp(*WIDTHS)).maximum(4 * pixel), pixel)
        strokes = (1.5 * soft - 0.2).clamp(0, 1).where(is_digit, redrawn)

        clean, bare, is_photo = self.chance(0.25) | blot, self.chance(0.015), self.chance(0.2)
        ink = ink * self.wear().where(~clean, 1) * ~bare
        # Printed lines are about as strong as the pen, however little of a pixel that covers.
        strength = (pen.where(~is_digit, 0.12) / pixel).clamp(0.25, 1)
        printed = self.frame(places, pixel, half, margins).maximum(self.ruling(places, pixel) * strength)
        stray = self.specks(places, pixel, low, high).maximum(self.neighbour(places, pixel, pen, half, low, high))
        marks = ink.maximum(printed.maximum(stray) * ~(clean & self.chance(0.7)))
        # A hairline covers little of a pixel. It must still show, or the tracer would learn to invent strokes.
        coverage = ink.amax((1, 2), keepdim=True).where(~bare, 1)
        contrast = self.scale(0.1, 1).where(self.chance(0.5), self.between(0.5, 1))
        contrast = contrast.maximum(0.05 / coverage).clamp(max=1)
        tones = self.on_paper(marks, contrast, coverage, clean)
        tones = self.on_table(tones, places, pixel, half, margins).where(~clean & self.chance(0.12), tones)
        tones = self.photo(marks).where(is_photo, tones)
        inside = inside | (is_photo & self.chance(0.3))
        # The picture's own pixels: a glyph is at least eight of them tall, and a hairline needs finer ones.
        coarsest = (pen.where(~is_digit, 0.15) * 0.65 + 0.02).clamp(max=1 / 8) / pixel
        share = self.between(0.6, 1.05).where(self.chance(0.3) & is_digit, self.scale(0.12, 1))
        pitch = (coarsest * share).where(~is_photo, self.scale(1, 5).where(self.chance(0.4), 1)).clamp_min(1)
        tones = self.through_camera(tones, pitch, (contrast * coverage).where(~is_photo, 0.3), clean)
        written = ~(bare | is_photo)
        strokes = F.avg_pool2d((strokes * written * inside)[:, None], 2)[:, 0]
        return Scenes(tones, inside, strokes, written.flatten())

    def glyph(self) -> tuple[Tensor, Tensor]:
        """Random lines, curves and loops [2,N,STROKES,POINTS,1] with a longer side of 1, and half their extent."""
        times, strokes = torch.linspace(0, 1, POINTS), []
        # Some glyphs are as if drawn with a ruler, so that a straight, upright line is not always a printed one.
        ruled, heading = self.chance(0.2), None
        gridded, angular = self.chance(0.2) | (ruled & self.chance(0.6)), self.chance(0.1) | ruled

        def point() -> Tensor:
            free = self.between(0, 1, 2)
            return ((free * 2.99).floor() / 2).where(gridded, free)

        end, upright = point(), self.chance(0.5)
        for _ in range(STROKES):
            joined, upright = self.chance(0.65), upright ^ self.chance(0.85)
            start, end = end.where(joined, point()), point()
            # A ruled stroke runs along one axis. Unless it turns a corner, it runs right across the glyph.
            along = torch.stack([~upright, upright]) & ruled
            start = start.round().where(along & ~joined, start)
            end = (1 - start.round()).where(along & (self.chance(0.6) | (end == start)), end)
            end = start.where(ruled & ~along & self.chance(0.85), end)
            first, second = self.between(-0.3, 1.3, 2, 2)
            first = first if heading is None else (start + heading).where(joined & self.chance(0.5), first)
            heading = end - second
            curve = torch.lerp(first, second, times)
            curve = start * (1 - times) ** 3 + 3 * times * (1 - times) * curve + end * times**3
            angles = self.between(0, 7) + self.between(3, 9).clamp(max=6.4) * times
            loop = torch.stack([angles.cos(), angles.sin()]) * self.between(0.12, 0.5) * self.between(0.7, 1.3, 2)
            bent = (start + loop - loop[..., :1]).where(self.chance(0.25), curve)
            strokes.append(torch.lerp(start, end, times).where(angular | self.chance(0.25), bent))
            end = strokes[-1][..., -1:]
        paths = torch.cat(strokes, dim=2)
        last = self.between(0, 1) ** 1.5 * STROKES + ruled
        paths = paths.where(torch.arange(STROKES)[:, None] <= last, paths[:, :, :1])
        paths = paths + 1e-3 * times  # No glyph is a single point.
        paths = paths / (paths.amax((2, 3), keepdim=True) - paths.amin((2, 3), keepdim=True)).clamp_min(0.2)
        width = self.scale(0.35, 1.15).where(self.chance(0.88), self.scale(0.02, 4))
        slant = self.between(-0.3, 0.15) * self.chance(0.7) * (1 - 0.9 * ruled)
        paths = torch.stack([paths[0] * width + paths[1] * slant, paths[1]])
        low, high = paths.amin((2, 3), keepdim=True), paths.amax((2, 3), keepdim=True)
        extent = (high - low).amax(0)
        return ((paths - (low + high) / 2) / extent)[..., None], (high - low) / extent / 2

    def digit(self) -> tuple[Tensor, Tensor, Tensor]:
        """Digits, some mirrored so that few are like their class, with half their extent and their middle."""
        digits = self.digits[torch.randint(len(self.digits), (self.count,))]
        digits = digits.flip(2).where(self.chance(0.3), digits)
        digits = digits.flip(1).where(self.chance(0.3), digits)
        inked = torch.stack([digits.amax(1), digits.amax(2)])[:, :, None] > 0.3
        steps = torch.arange(28) - 14
        low, high = steps.where(inked, 14).amin(3, keepdim=True), steps.where(inked, -14).amax(3, keepdim=True) + 1
        return digits, (high - low) / 40, (high + low) / 40

    def margins(self) -> Tensor:
        """[2,2,N,1,1]: the room before and after the glyph, along x and y. Below 0 the picture cuts it."""
        usual = self.scale(0.1, 1.6).where(self.chance(0.75), self.scale(1, 12))
        margins = usual * self.between(0.1, 1.7, 2, 2)
        return (self.between(-0.04, 0.04, 2, 2) * self.chance(0.5)).where(
            self.chance(0.1) | self.chance(0.05, 2, 2), margins
        )

    def wear(self) -> Tensor:
        """The pressure varies, and a pencil catches on the paper's grain."""
        pressure = 1 - self.between(0, 0.75) * (0.5 + 0.5 * self.clouds(9)).clamp(0, 1)
        grain = self.clouds(40).where(self.chance(0.5), self.clouds(100))
        return pressure * (1 - self.between(0, 0.9) * self.chance(0.35) * (0.4 + 0.6 * grain).clamp(0, 1))

    def askew(self, places: Tensor, angle: float) -> Tensor:
        turn = self.between(-angle, angle) * self.between(0, 1)
        return torch.stack([self.along(places, turn), self.along(places, turn + math.pi / 2)])

    def frame(self, places: Tensor, pixel: Tensor, half: Tensor, margins: Tensor) -> Tensor:
        """Some sides of a form's cell, at the picture's edge or within it, or an underline."""
        at_edge, underline = self.chance(0.6), self.chance(0.25)
        rooms = (margins - self.between(-0.03, 0.16, 2, 2)).where(at_edge, margins * self.between(0.25, 0.9, 2, 2))
        below = torch.arange(4).view(2, 2, 1, 1, 1) == 3
        underline = underline & ~at_edge & (margins[:, 0] > 0.3).all(0)
        rooms = self.between(-0.05, 0.15).where(underline & below, rooms.clamp_min(0.2).where(underline, rooms))
        turned = self.askew(places, 0.06)
        beyond = torch.stack([-turned, turned]) - half - rooms  # How far each place lies outside each side.
        sides = (self.chance(0.35, 2, 2) | self.chance(0.15).where(at_edge, self.chance(0.7))) & (rooms > 0.02)
        sides = below.where(underline, sides)
        lengthwise = (beyond.amax(0) < 0).flip(0) | self.chance(0.5)
        lines = _line(beyond.abs(), self.scale(0.008, 0.07) * self.scale(0.7, 1.5, 2, 2), pixel)
        lines = lines.maximum((beyond / pixel + 0.5).clamp(0, 1) * (at_edge & self.chance(0.4, 2, 2)))
        worn = (1.2 + self.clouds(5)).clamp(0, 1).where(self.chance(0.5), 1)
        dashes = ((turned.sum(0) / self.scale(0.04, 0.2)) % 1 < 0.6) | self.chance(0.9)
        lines = (lines * lengthwise * sides * self.between(0.5, 1, 2, 2)).amax((0, 1))
        return lines * worn * dashes * self.scale(0.3, 3) * self.chance(0.55)

    def ruling(self, places: Tensor, pixel: Tensor) -> Tensor:
        """Ruled, squared or dotted paper."""
        period = self.scale(0.1, 1.6).maximum(3 * pixel)
        distance = ((self.askew(places, 0.15) / period + self.between(0, 1, 2)) % 1 - 0.5).abs() * period
        across, down = _line(distance, self.scale(0.007, 0.05).minimum(period / 7), pixel)
        squared = across.minimum(down).where(self.chance(0.1), across.maximum(down))
        return squared.where(self.chance(0.55), down) * self.between(0.1, 1.0) * self.chance(0.25)

    def specks(self, places: Tensor, pixel: Tensor, low: Tensor, high: Tensor) -> Tensor:
        spots = torch.lerp(low.clamp_min(-5), high.clamp_max(5), self.between(0, 1, 16, 2))
        dots = _line((places - spots).square().sum(1).sqrt(), self.scale(0.008, 0.07, 16), pixel)
        shown = self.between(0, 1, 16) < self.scale(0.05, 1) * self.chance(0.35)
        return (dots * shown * self.scale(0.3, 2, 16)).amax(0)

    def neighbour(self, places: Tensor, pixel: Tensor, pen: Tensor, half: Tensor, low: Tensor, high: Tensor) -> Tensor:
        """Another glyph, which the picture's edge cuts off or which shows through from the back of the sheet."""
        paths, reach = self.glyph()
        sideways, before, tip = self.chance(0.6), self.chance(0.5), self.between(0.02, 0.2)
        axis = torch.stack([sideways, ~sideways])
        middle = (low - reach + tip).where(before, high + reach - tip).where(axis, self.between(-0.5, 0.5, 2))
        apart = ((middle.abs() - reach - half > pen + 0.15) & axis).any(0)
        behind = self.chance(0.4)
        distance = _distance(places - self.between(-1, 1, 2).where(behind, middle), paths[:, :, :3])
        ghost = _line(distance, 1.5 * pen.clamp(max=0.15), pixel.maximum(pen)) * self.between(0.03, 0.15)
        return ghost.where(behind, _line(distance, pen.clamp(max=0.2), pixel) * apart) * self.chance(0.25)

    def on_paper(self, marks: Tensor, contrast: Tensor, coverage: Tensor, clean: Tensor) -> Tensor:
        """Dark ink or chalk, under uneven light and the shadows of a phone or a hand."""
        paper = self.between(0.4, 1).where(self.chance(0.7), 1)
        grain = self.clouds(20).where(self.chance(0.5), self.clouds(64)) * self.between(0, 0.06) * self.chance(0.4)
        tones = paper * (1 - contrast * (marks + grain * coverage * ~clean)).clamp_min(0)
        tones = (1 - tones).where(self.chance(0.15) | (clean & self.chance(0.35)), tones)
        light = 1 + self.between(0, 0.5) * self.along(self.view, self.between(0, 7))
        light = light + self.between(0, 1) ** 2 * 0.06 * self.clouds(4)
        light = light / light.amax((1, 2), keepdim=True)
        across = self.along(self.view, self.between(0, 7)) + self.between(-0.4, 0.4) + 0.02 * self.clouds(4)
        across = (self.between(0.08, 0.35) - across.abs()).where(self.chance(0.5), across)
        shadow = self.between(0.05, 0.5) * (across * self.scale(10, 150)).sigmoid() * self.chance(0.45)
        return (tones * (light * (1 - shadow)).where(~clean & self.chance(0.65), 1)).clamp(0, 1)

    def on_table(self, tones: Tensor, places: Tensor, pixel: Tensor, half: Tensor, margins: Tensor) -> Tensor:
        """Some edges of the sheet are in view, with a plain or a patterned table beyond them."""
        turned = self.askew(places, 0.3)
        beyond = torch.stack([-turned, turned]) - half - (margins * self.between(0.4, 1.2, 2, 2)).clamp_min(0.2)
        table = self.between(0, 1) + (self.tiles(1) - 0.5) * self.between(0, 0.8) * self.chance(0.6)
        return torch.lerp(tones, table.clamp(0, 1), (beyond.amax((0, 1)) / pixel + 0.5).clamp(0, 1))

    def tiles(self, across: int) -> Tensor:
        """Photos side by side, so that a view has finer detail than one enlarged photo."""
        photos = self.photos[torch.randint(len(self.photos), (self.count, across, across))]
        whole = photos.transpose(2, 3).reshape(self.count, 1, 32 * across, 32 * across)
        return F.interpolate(whole, VIEW, mode="bicubic")[:, 0].clamp(0, 1)

    def photo(self, marks: Tensor) -> Tensor:
        """A scene, or a solid object on a plain ground. Some have lines in them, which do not make them handwriting."""
        scene = self.tiles(1)
        medium, fine = (_sample(self.tiles(across), self.askew(self.view, 3) * 1.4) for across in (2, 4))
        # Small photos are blurred when they are enlarged, whereas a large one has sharp outlines and even surfaces.
        ragged = scene + (medium - 0.5) * self.between(0, 0.3) + (fine - 0.5) * self.between(0, 0.15)
        waves, phase = self.between(8, 35), self.between(0, 7)
        for _ in range(3):
            ragged = ragged + (waves * ragged + phase).sin() / waves
        scene = torch.lerp(scene, ragged, self.between(0.5, 1) * self.chance(0.6))
        for detail in (medium, fine):  # Things in front of other things.
            outline = self.clouds(4) + 0.4 * self.clouds(12) + self.between(-1.5, 0.7) + 3 * (detail - 0.5)
            scene = torch.lerp(scene, detail, (outline * self.scale(1, 30)).clamp(0, 1) * self.chance(0.35))
        turned = self.askew(self.view, 0.3)
        for _ in range(4):  # The straight sides of things that people have made.
            beyond = ((turned - self.between(-0.4, 0.4, 2)).abs() - self.scale(0.02, 0.4, 2)).amax(0)
            scene = scene + (-beyond * VIEW).clamp(0, 1) * self.between(-0.5, 0.5) * self.chance(0.3)
        scene = scene + self.clouds(90) * self.clouds(5).clamp(0, 1) * self.between(0, 0.15) * self.chance(0.3)
        scene = ((scene - self.between(0.3, 0.7)) * self.scale(1, 3) + 0.5).where(self.chance(0.4), scene).clamp(0, 1)
        lined = torch.lerp(
            scene, self.chance(0.4).float(), marks.clamp(0, 1) * self.between(0.3, 1) * self.chance(0.15)
        )
        scaled = turned.abs() / self.scale(0.12, 0.55) / self.between(0.7, 1.3, 2)
        radius = scaled.amax(0).where(self.chance(0.5), scaled.square().sum(0).sqrt())
        radius = radius + (self.clouds(5) + 0.5 * self.clouds(10)) * self.between(0, 0.3)
        ground = self.between(-0.7, 1.7).clamp(0, 1) + (self.tiles(1) - 0.5) * self.between(0, 0.4) * self.chance(0.4)
        thing = torch.lerp(scene.where(self.chance(0.6), medium), self.between(0, 1), self.between(0, 0.75))
        return torch.lerp(ground, thing, ((1 - radius) * 30).clamp(0, 1)).where(self.chance(0.33), lined).clamp(0, 1)

    def through_camera(self, tones: Tensor, pitch: Tensor, contrast: Tensor, clean: Tensor) -> Tensor:
        """Blur, sharpen, add noise and compress on a grid of `pitch` view pixels, and enlarge that again."""
        fine = torch.arange(VIEW) + 0.5
        offsets = ((fine[:, None] - self.between(0, 1)) * pitch).clamp(0.5, VIEW - 0.5) - fine
        blur = pitch * self.scale(0.3, 1).where(pitch < 4, 0.35)
        narrow, wide = ((-0.5 * (offsets / size) ** 2).softmax(2) for size in (blur, 2.5 * blur))
        shrink = narrow + (narrow - wide) * self.between(0, 1) * self.chance(0.25)
        grow = (1 - offsets.mT.abs() / pitch).clamp_min(0)
        grow = (grow >= grow.amax(2, keepdim=True)).float().where(self.chance(0.15), grow)
        grow = grow / grow.sum(2, keepdim=True).clamp_min(1e-6)
        noise = self.scale(0.004, 0.13) * contrast.clamp(max=0.6) / pitch.sqrt() * (~clean & self.chance(0.8))
        coarse = (shrink @ tones @ shrink.mT + noise * torch.randn_like(tones)).clamp(0, 1)
        coarse = _compressed(coarse, self.scale(0.01, 0.25) * contrast / pitch.sqrt()).where(self.chance(0.4), coarse)
        coarse = ((255 * coarse).round() / 255).where(pitch > 1, coarse)
        return (grow @ coarse @ grow.mT).clamp(0, 1)


@torch.compile(dynamic=False)
def _distance(places: Tensor, paths: Tensor) -> Tensor:
    """From places [2,N,H,W] to the nearest of the lines [2,N,STROKES,POINTS,1]."""
    starts, steps = paths[:, :, :, :-1].flatten(2, 3), paths.diff(dim=3).flatten(2, 3)
    x, y = places.flatten(2)[:, :, None] - starts
    share = ((x * steps[0] + y * steps[1]) / steps.square().sum(0).clamp_min(1e-12)).clamp(0, 1)
    squares = (x - share * steps[0]).square() + (y - share * steps[1]).square()
    return squares.amin(1).sqrt().view_as(places[0])


def _line(distance: Tensor, width: Tensor, pixel: Tensor) -> Tensor:
    """How much of each pixel a line of that width covers."""
    drawn = width.maximum(pixel)
    return ((drawn / 2 - distance) / pixel + 0.5).clamp(0, 1) * width / drawn


def _sample(images: Tensor, places: Tensor) -> Tensor:
    """Images [N,H,W] at places [2,N,H,W] from −1 to 1."""
    return F.grid_sample(images[:, None], places.movedim(0, -1), "bicubic", align_corners=False)[:, 0].clamp(0, 1)


def _compressed(tones: Tensor, step: Tensor) -> Tensor:
    """As JPEG does it: the cosine transform of each block of 8×8 is rounded, the finer waves more coarsely."""
    waves = torch.arange(8.0)
    block = F.normalize((waves[:, None] * (waves + 0.5) * math.pi / 8).cos(), dim=1)
    transform, coarseness = torch.kron(torch.eye(VIEW // 8), block), waves.repeat(VIEW // 8)
    step = step * (1 + 0.35 * (coarseness + coarseness[:, None]))
    return transform.T @ ((transform @ tones @ transform.T / step).round() * step) @ transform
