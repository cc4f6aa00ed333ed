import numpy as np
import pytest
import torch
from scipy.interpolate import CubicHermiteSpline

from core import load_dataset, load_model
from core.backbones.lenet.stacked import Architecture
from core.data.shifts import SHIFTS
from core.training import glyphs, teaching
from core.training.pen import spline
from core.training.pen_digits import FORMS, pen_digits
from core.training.recipe import Recipe
from core.training.task import LeNetTask


def seeded():
    return torch.Generator().manual_seed(0)


def teaching_for(classes="0123456789", **settings):
    data = load_dataset("mnist-sample")
    recipe, architecture = Recipe(batch_size=16, **settings), Architecture(1, len(classes))
    images, labels = data.images[:256], data.labels[:256] % len(classes)
    return teaching.Teaching(LeNetTask(recipe, images, labels, tuple(classes), architecture, None, None, None), 0.25)


def test_a_spline_is_catmull_and_roms():
    knots = np.array([0.0, 3, 1, 4, 1])
    padded = np.pad(knots, 1, "edge")
    curve = CubicHermiteSpline(range(5), knots, (padded[2:] - padded[:-2]) / 2)(np.linspace(0, 4, 23))
    np.testing.assert_allclose(spline(5, 23) @ torch.tensor(knots).float(), curve, atol=1e-5)


@pytest.mark.parametrize("kind", ["digits", "glyphs"])
def test_made_up_handwriting_is_seeded_and_laid_out_as_mnist_is(digits, kind):
    def made():
        if kind == "digits":
            return pen_digits(300, range(10), seeded())[0]
        return torch.cat([*glyphs.glyphs(1900, range(10), seeded())])

    def extent_and_centre(images):
        inked = images[:, 0] > 0.3
        sums = torch.stack([images[:, 0].sum(1), images[:, 0].sum(2)])
        return torch.maximum(inked.any(1).sum(1), inked.any(2).sum(1)), sums @ torch.arange(32.0) / sums.sum(2)

    assert made().equal(made())
    (extent, centre), (usual_extent, usual_centre) = map(extent_and_centre, (made(), digits))
    assert abs(extent.median() - usual_extent.median()) <= 1
    torch.testing.assert_close(centre.mean(1), usual_centre.mean(1), atol=0.3, rtol=0)


def test_a_model_that_never_saw_them_reads_the_pen_digits():
    images, labels = pen_digits(200, (2, 3, 5, 8), seeded())
    answers = load_model("mnist-point", "cpu").predict(images)[0].argmax(1)
    assert (answers == torch.tensor([2, 3, 5, 8])[labels]).float().mean() > 0.95


def test_no_mirror_image_is_a_digit():
    images = torch.arange(40.0).view(10, 1, 2, 2)
    assert {int(each.min()) // 4 for each in glyphs.mirrored(images, torch.arange(10))} == {3, 4, 6, 7, 9}


def test_a_held_out_digit_is_neither_written_nor_part_of_a_glyph(monkeypatch):
    drawn, draw = set(), glyphs.digit_points
    for module in ("glyphs", "pen_digits"):
        monkeypatch.setattr(f"core.training.{module}.digit_points", lambda h, form: drawn.add(form) or draw(h, form))
    images, labels = teaching_for("012356789", handwriting=0.5, noisy=1, outliers=2, shifts=["blur"]).batch()
    assert (len(images), len(labels)) == (8 + 16 + 32, 8 + 16)
    assert drawn == {form for digit, forms in enumerate(FORMS) for form in forms if digit != 4}


@pytest.mark.parametrize("shifts", [("box", "blur"), tuple(SHIFTS)])
def test_batches_get_the_recipes_shifts_and_no_other(monkeypatch, shifts):
    used, damage = set(), teaching.damaged_batch
    monkeypatch.setattr(teaching, "damaged_batch", lambda x, name, *more: used.add(name) or damage(x, name, *more))
    made = teaching_for(noisy=0.5, outliers=0.5, shifts=shifts)
    assert all(made.batch()[0].shape == (16, 1, 32, 32) for _ in range(25))
    assert used == set(shifts)


def test_digits_whose_mirror_images_are_all_digits_still_fill_a_batch():
    images, labels = teaching_for("01", handwriting=0.5, outliers=1).batch()
    assert (len(images), len(labels)) == (8 + 16, 8)
