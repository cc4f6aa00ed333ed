import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps
from scipy import ndimage

from core import load_dataset, load_model
from core.data.ink import find_digit
from core.data.pixels import to_images
from scripts.measure_handwriting import coarse_scans
from scripts.measure_uploads import FORMS, encode, enlarged, pen, score

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def model():
    return load_model("mnist-variational", device="cpu")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def size(digit):
    return tuple(int(np.ptp(axis)) + 1 for axis in (digit > 25).nonzero())


def overlap(first, second):
    """The cosine between two digits, where one may be moved by a pixel."""
    first, second = first.astype(float), second.astype(float)
    moved = (np.roll(second, (down, right), (0, 1)) for down in (-1, 0, 1) for right in (-1, 0, 1))
    return max((first * each).sum() for each in moved) / np.linalg.norm(first) / np.linalg.norm(second)


def drawn_as_mnist(strokes):
    """The strokes with MNIST's pen, in its box and at its centre, without the tracer."""
    canvas = Image.new("L", (280, 280))
    for stroke in strokes:
        ImageDraw.Draw(canvas).line(stroke, 255, 26, "curve")
        for end in np.reshape(stroke, (-1, 2)):
            ImageDraw.Draw(canvas).circle(tuple(end), 13, 255)
    small = np.asarray(ImageOps.pad(canvas.crop(canvas.getbbox()), (20, 20), Image.Resampling.BOX))
    framed = np.pad(small, 4)
    return np.roll(framed, np.round(14 - np.array(ndimage.center_of_mass(framed))).astype(int), (0, 1))


@pytest.mark.parametrize("form", FORMS)
def test_digits_are_read_in_every_form(model, form):
    # Photos are slow to make, so each form of them gets three digits, and between them they cover all ten.
    index = list(FORMS).index(form)
    rng = np.random.default_rng(index)
    digits = [(3 * index + step) % 10 for step in range(3 if form.startswith("photo") else 10)]
    files = [FORMS[form](pen(digit, rng, width=12), rng) for digit in digits]
    assert score(model, files, digits) == (1, 1)


def test_handwriting_is_read_as_well_as_in_the_data_set(model, rng):
    data = load_dataset("mnist-sample").take(list(range(100)))
    files = [FORMS["black on white"](enlarged(pixels), rng) for pixels in data.pixels]
    found, right = score(model, files, data.labels.tolist())
    assert found == 1
    assert right >= (model.predict(data.images).mean(0).argmax(1) == data.labels).float().mean() - 0.025


@pytest.mark.parametrize("digit", range(10))
def test_the_layout_is_that_of_mnist(digit, rng):
    found = find_digit(np.pad(pen(digit, rng), ((0, 200), (90, 0))))
    assert (found.shape, found.dtype, found.max(), max(size(found))) == ((28, 28), np.uint8, 255, 20)
    assert ndimage.center_of_mass(found) == pytest.approx((14, 14), abs=0.51)


@pytest.mark.parametrize("width", [1, 4, 18, 50])
def test_any_pen_leaves_about_as_much_ink_as_mnist_has(model, width, rng):
    data = load_dataset("mnist-sample")
    low, high = np.quantile(data.pixels[data.labels.numpy() == 0].sum((1, 2)), [0.05, 0.95])
    assert low < find_digit(np.asarray(pen(0, rng, width))).sum() < high
    files = [FORMS["white on black"](pen(digit, rng, width), rng) for digit in range(10)]
    assert score(model, files, list(range(10))) == (1, 1)


def test_a_detached_stroke_is_kept_and_a_speck_is_not():
    canvas = Image.new("L", (280, 280))
    draw = ImageDraw.Draw(canvas)
    draw.line((100, 60, 100, 220), 255, 16)
    draw.line((120, 68, 190, 68), 255, 16)
    clean = find_digit(np.asarray(canvas))
    assert overlap(clean, drawn_as_mnist([(100, 60, 100, 220), (120, 68, 190, 68)])) > 0.85
    assert size(clean)[1] >= 12
    draw.circle((260, 260), 5, 255)
    assert overlap(find_digit(np.asarray(canvas)), clean) > 0.9


@pytest.mark.parametrize("radius", [1, 9, 100])
def test_a_blot_on_the_pad_is_ink(radius):
    canvas = Image.new("L", (280, 280))
    ImageDraw.Draw(canvas).circle((120, 150), radius, 255)
    assert find_digit(np.asarray(canvas))[14, 14] == 255


@pytest.mark.parametrize("side", [32, 200])
def test_photos_are_not_ink(side):
    photos = [Image.fromarray(pixels).convert("L") for pixels in load_dataset("cifar10-sample").pixels[:100]]
    assert np.mean([find_digit(np.asarray(photo.resize((side, side)))) is None for photo in photos]) >= 0.9


def test_bare_paper_has_no_digit(rng):
    lit = np.linspace(140, 230, 400) + rng.normal(0, 4, (300, 400))
    assert find_digit(lit.astype(np.uint8)) is None
    assert find_digit(np.zeros((280, 280), np.uint8)) is None


@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (2, 2), (1, 300), (300, 1), (3, 1024), (9, 9), (28, 28)])
def test_odd_pictures_give_a_digit_or_none(shape, rng):
    for share in (0.01, 0.2, 0.5, 0.99):
        found = find_digit(np.uint8(255) * (rng.random(shape) < share))
        assert found is None or (found.shape, found.max()) == ((28, 28), 255)


@pytest.mark.parametrize("width", [1, 3, 8])
@pytest.mark.parametrize(
    "strokes",
    [
        [(140, 40, 140, 240)],
        [(140, 40, 140, 240), (80, 240, 200, 240)],
        [(60, 40, 220, 40, 120, 240)],
        [(170, 240, 170, 40, 60, 170, 220, 170)],
        [(80, 40, 200, 40, 200, 140, 80, 140, 80, 240, 200, 240)],
        [(200, 40, 80, 40, 80, 140, 200, 140, 200, 240, 80, 240)],
        [(80, 40, 200, 40, 200, 240, 80, 240, 80, 40)],
    ],
    ids=["1", "1 with a foot", "7", "4", "2", "5", "0"],
)
def test_straight_strokes_are_not_taken_for_ruled_lines(strokes, width):
    canvas = Image.new("L", (280, 280))
    for stroke in strokes:
        ImageDraw.Draw(canvas).line(stroke, 255, width)
    assert overlap(find_digit(np.asarray(canvas)), drawn_as_mnist(strokes)) > 0.9


def test_a_straight_one_outlasts_its_box():
    canvas = Image.new("L", (280, 280))
    draw = ImageDraw.Draw(canvas)
    draw.line((140, 50, 140, 230), 255, 3)
    alone = find_digit(np.asarray(canvas))
    draw.rectangle((60, 20, 220, 260), outline=255, width=3)
    assert overlap(find_digit(np.asarray(canvas)), alone) > 0.95


@pytest.mark.parametrize(
    "strokes",
    [
        [(40, 60, 90, 220, 140, 110, 190, 220, 240, 60)],
        [(80, 40, 80, 240), (200, 40, 80, 150, 200, 240)],
        [(140, 40, 140, 240), (40, 140, 240, 140)],
        [(60, 240, 140, 40, 220, 240), (95, 160, 185, 160)],
    ],
    ids=["W", "K", "plus", "A"],
)
def test_what_is_no_digit_is_not_made_into_one(strokes):
    canvas = Image.new("L", (280, 280))
    for stroke in strokes:
        ImageDraw.Draw(canvas).line(stroke, 255, 10)
    assert overlap(find_digit(np.asarray(canvas)), drawn_as_mnist(strokes)) > 0.9


def test_real_coarse_scans_are_read_about_as_well_as_by_a_plain_resize(model):
    pictures, labels = zip(*coarse_scans()[:300], strict=True)
    found, right = score(model, [encode(picture) for picture in pictures], [*map(int, labels)])
    plain = np.stack([np.pad(255 - np.asarray(picture.resize((20, 20))), 4) for picture in pictures])
    guesses = model.predict(to_images(plain)).mean(0).argmax(1).numpy()
    assert found >= 0.99
    assert right >= np.mean(guesses == np.array(labels, int)) - 0.02
