import numpy as np
import pytest
import torch
from PIL import Image

from core import DoubtscopeError
from core.data.containers.listings import list_images
from core.data.images import read_picture
from core.data.own import Surveyed
from core.data.scales import Extent, scale_for
from scripts.measure_uploads import encode

RAMP = np.linspace(0, 1, 64).reshape(8, 8)


def prepared(source):
    data = Surveyed.of(list_images(source)).prepare("own", (1, 8, 8), 1000)
    return dict(zip(data.files, data.images[:, 0], strict=True)), data.notes


@pytest.mark.parametrize("stray", [1.02, -0.02])
def test_one_stray_pixel_changes_no_other(stray):
    values = RAMP.astype(np.float32)
    values[3, 3] = stray
    expected = (255 * values.clip(0, 1)).round()
    assert np.array_equal(read_picture(encode(Image.fromarray(values), "TIFF")), expected)


def test_a_lone_pictures_scale_has_no_cliff():
    peaks = np.geomspace(0.5, 200_000, 1300)  # Each is 1% above the last.
    whites = np.array([scale_for(Extent("float", 0, peak)).white for peak in peaks])
    assert (np.diff(np.log(whites)) < 0.02).all() and (np.diff(whites) >= 0).all()
    assert (peaks / whites).min() > 0.33 and (peaks / whites).max() <= 1.05


def test_a_folder_of_deep_pictures_has_one_scale(tmp_path):
    for peak in (200, 4000, 4200, 65535):
        Image.fromarray((RAMP * peak).astype(np.uint16)).save(tmp_path / f"{peak}.png")
    images, notes = prepared(tmp_path)
    assert {name: round(255 * float(image.max())) for name, image in images.items()} == {
        "200.png": 1,
        "4000.png": 16,
        "4200.png": 16,
        "65535.png": 255,
    }
    assert notes == ("Integer pixels are read with 0 as black and 65,535 as white.",)


@pytest.mark.parametrize(("dtype", "white"), [("u1", 1), ("?", 1), ("i8", 255), ("f4", 255), ("u2", 4095), ("f8", 16)])
def test_an_arrays_scale_is_the_whole_sets(dtype, white):
    stack = np.stack([(RAMP > 0.5) * white] * 150).astype(dtype)
    stack[:3] = RAMP > 0.5
    images, _ = prepared(stack)
    assert images["image 149"].equal(torch.tensor(RAMP > 0.5).float())
    assert float(images["image 0"].max()) == pytest.approx(1 / white, abs=1e-3)


def test_a_bright_image_that_no_sample_meets_still_sets_the_scale():
    stack = np.stack([RAMP > 0.5] * 300).astype(np.uint8)
    stack[1] *= 255
    assert float(prepared(stack)[0]["image 0"].max()) == pytest.approx(1 / 255)


def test_a_split_has_the_scale_of_the_whole_set(tmp_path):
    stack = np.stack([RAMP, RAMP])
    np.savez(tmp_path / "set.npz", x_train=(65535 * stack).astype("u2"), x_test=(4000 * stack).astype("u2"))
    images, _ = prepared(tmp_path / "set.npz")
    assert {name: float(image.max()) for name, image in images.items()} == pytest.approx(
        {"test image 0": 4000 / 65535, "test image 1": 4000 / 65535}
    )


def test_mixed_scales_are_refused():
    with pytest.raises(DoubtscopeError, match="one reaches 255"):
        prepared(np.stack([RAMP, RAMP, 255 * RAMP]))


def test_a_slight_undershoot_leaves_black_at_zero():
    assert prepared(np.stack([RAMP, RAMP - 0.02]))[1] == ("Float pixels are read with 0 as black and 1 as white.",)
