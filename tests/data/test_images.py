import csv
import io
import struct
import warnings
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageFile, ImageOps

from core import DoubtscopeError, load_dataset, load_image, load_model
from core.analysis.matching import prepare_for
from core.data.images import MAX_BYTES, MAX_PIXELS, read_header, read_picture
from scripts.measure_uploads import encode, pen, place

UPLOADS = Path(__file__).parents[1] / "uploads"
CASES = list(csv.reader((UPLOADS / "expected.csv").read_text().splitlines()))[1:]
GREY = load_model("mnist-point", "cpu")
COLOUR = load_model("cifar10-point", "cpu")

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def model():
    return load_model("mnist-variational", device="cpu")


@pytest.fixture(scope="module")
def seven():
    return pen(7, np.random.default_rng(0))


def distance(first, second):
    return np.abs(np.asarray(first.convert("L"), float) - np.asarray(second.convert("L"))).mean()


def png_header(width, height):
    """A PNG that claims a size and holds no pixels, so that decoding it can only fail."""
    chunks = (b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0), b"IDAT")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )


@pytest.mark.parametrize(("name", "expected"), CASES)
def test_each_upload_gives_its_outcome(model, name, expected):
    if expected.isdigit():
        image, how = prepare_for(read_picture(UPLOADS / name), model)
        assert (how, model.predict(image).mean(0).argmax()) == ("ink", int(expected))
    else:
        with pytest.raises(DoubtscopeError) as error:
            load_image(UPLOADS / name, model)
        message = str(error.value)
        assert expected.removeprefix("message: ").split(",")[0] in message.lower()
        assert message.count(".") == 1 and name not in message


def test_paths_bytes_and_open_files_are_read_alike():
    path = UPLOADS / "three-photo.jpg"
    upload = io.BytesIO(path.read_bytes())
    for source in (str(path), path.read_bytes(), upload, upload):
        assert torch.equal(load_image(source, GREY), load_image(path, GREY))


def test_a_missing_file_and_a_folder_are_explained(tmp_path):
    with pytest.raises(DoubtscopeError, match="does not exist"):
        read_picture(tmp_path / "absent.png")
    with pytest.raises(DoubtscopeError, match="folder"):
        read_picture(tmp_path)


def test_the_size_limit_is_exact(seven):
    largest = encode(seven).ljust(MAX_BYTES, b"\0")
    assert read_picture(largest).size == seven.size
    with pytest.raises(DoubtscopeError, match="50 MB"):
        read_picture(largest + b"\0")


def test_the_pixel_limit_is_exact_and_comes_before_decoding():
    with pytest.raises(DoubtscopeError, match="over the pixel limit"):
        read_picture(png_header(10_000, MAX_PIXELS // 10_000 + 1))
    with pytest.raises(DoubtscopeError, match="cut short"):
        read_picture(png_header(10_000, MAX_PIXELS // 10_000))


def test_settings_of_the_process_are_left_alone():
    filters = list(warnings.filters)
    read_picture(UPLOADS / "three-photo.jpg")
    assert warnings.filters == filters
    assert Image.MAX_IMAGE_PIXELS < MAX_PIXELS and not ImageFile.LOAD_TRUNCATED_IMAGES


@pytest.mark.parametrize("kind", ["EPS", "PCX", "ICO"])
def test_other_formats_are_not_opened(seven, kind):
    with pytest.raises(DoubtscopeError, match="not an image"):
        read_picture(encode(seven, kind))


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP", "AVIF", "HEIF", "PPM"])
def test_every_format_is_read_whole_and_refused_in_part(seven, kind):
    data = (UPLOADS / "three-heic-named-jpeg.jpeg").read_bytes() if kind == "HEIF" else encode(seven, kind)
    assert prepare_for(read_picture(data), GREY).how == "ink"
    for length in (20, len(data) // 2):
        with pytest.raises(DoubtscopeError, match="cut short"):
            read_picture(data[:length])


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
@pytest.mark.parametrize(("orientation", "angle"), [(3, 180), (6, 90), (8, 270)])
def test_pictures_are_turned_upright(seven, kind, orientation, angle):
    upright, exif = seven.resize((200, 280)), Image.Exif()
    exif[0x0112] = orientation
    data = encode(upright.rotate(angle, expand=True), kind, exif=exif)
    assert distance(read_picture(data), upright) < 2
    assert read_header(data)[1:] == (280, 200)


@pytest.mark.parametrize(("dtype", "white"), [("<u2", 65535), (">u2", 65535), ("<u2", 4095), ("i4", 255), ("f4", 1)])
def test_deep_pictures_keep_their_tones(seven, dtype, white):
    faint = seven.point(lambda value: 230 - value // 4).resize((1400, 1400))
    deep = Image.fromarray((np.asarray(faint) / 255 * white).astype(dtype))
    picture = read_picture(encode(deep, "TIFF"))
    assert distance(picture, faint.resize(picture.size)) < 1.5


def test_a_transparent_palette_entry_contrasts_with_the_ink(seven):
    picture = seven.point(lambda value: value // 255).convert("P")
    picture.putpalette([0, 0, 0, 0, 0, 0])
    assert distance(read_picture(encode(picture, transparency=0)), ImageOps.invert(seven)) == 0


def test_an_opaque_picture_is_unchanged_by_its_alpha():
    photo = Image.fromarray(load_dataset("cifar10-sample").pixels[0])
    assert np.array_equal(read_picture(encode(photo.convert("RGBA"))), photo)


def test_a_transparent_margin_continues_the_sheet(seven):
    sheet = ImageOps.invert(seven)
    picture = read_picture(encode(ImageOps.expand(sheet.convert("RGBA"), 30, (0, 0, 0, 0))))
    assert distance(picture, ImageOps.expand(sheet, 30, 255)) == 0


@pytest.mark.parametrize("mode", ["1", "L", "RGB", "RGBA", "I;16", "F"])
def test_one_tone_is_blank(mode):
    with pytest.raises(DoubtscopeError, match="image is blank"):
        read_picture(encode(Image.new(mode, (40, 30)), "TIFF"))


def test_a_small_digit_survives_a_48_megapixel_photo(model, seven):
    sheet = ImageOps.invert(place(seven, np.random.default_rng(0), (8000, 6000), 300))
    picture = read_picture(encode(sheet, "JPEG"))
    assert max(picture.size) <= 1024
    assert model.predict(prepare_for(picture, model).image).mean(0).argmax() == 7


def test_a_colour_model_gets_the_central_square():
    picture = ImageOps.expand(Image.new("RGB", (120, 100), "red"), (100, 0), "blue")
    image, how = prepare_for(picture, COLOUR)
    assert how == "cropped"
    assert torch.equal(image, torch.tensor([1.0, 0, 0]).view(3, 1, 1).expand(3, 32, 32))


@pytest.mark.parametrize(("model", "how"), [(COLOUR, "cropped"), (GREY, "whole")])
def test_fine_detail_is_averaged_away(model, how):
    stripes = Image.fromarray(np.tile(np.uint8([0, 255]), (500, 250)))
    prepared = prepare_for(stripes, model, find_ink=False)
    assert (prepared.how, prepared.image.shape) == (how, model.input_shape)
    assert (prepared.image - 0.5).abs().max() < 0.03


@pytest.mark.parametrize(("name", "model"), [("mnist-sample", GREY), ("cifar10-sample", COLOUR)])
def test_a_saved_image_of_the_data_set_comes_back_as_it_was(name, model):
    data = load_dataset(name)
    images = torch.stack([load_image(encode(Image.fromarray(pixels)), model) for pixels in data.pixels[:200]])
    torch.testing.assert_close(images, data.images[:200])


def test_a_photo_goes_whole_to_a_digit_model():
    photo = Image.fromarray(load_dataset("cifar10-sample").pixels[0]).resize((300, 200))
    image, how = prepare_for(photo, GREY)
    assert how == "photo"
    assert torch.equal(image, load_image(encode(photo), GREY, find_ink=False))
