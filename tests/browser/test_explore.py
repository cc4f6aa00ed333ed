import json
import re

import pytest
from PIL import Image
from playwright.sync_api import expect

from core import decompose, load_dataset, shift
from core.figures.style import number
from core.figures.tiles import to_picture
from core.runtime.folders import ROOT

UPLOADS = ROOT / "tests/uploads"


@pytest.fixture
def page(visit, server):
    page = visit(server)
    expect(value(page, "label")).to_have_text("3")
    return page


def value(page, name):
    return page.locator(f"[data-value={name}]")


def expect_result_of(page, model, image):
    expect(value(page, "total")).to_have_text(number(float(decompose(model.predict(image)).total)))


def drag(page, element, *points):
    """Points are shares of the element's width and height."""
    element.hover()
    frame = element.bounding_box()
    for index, (x, y) in enumerate(points):
        page.mouse.move(frame["x"] + x * frame["width"], frame["y"] + y * frame["height"], steps=4)
        if index == 0:
            page.mouse.down()
    page.mouse.up()


def upload(page, path):
    page.get_by_role("radio", name="Upload").click()
    page.locator("input[type=file]").set_input_files(path)


def test_everything_is_in_view_and_a_slider_changes_it(page, default_model, digits):
    for part in (".stage", ".probabilities", ".uncertainty", ".maps", ".classes"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    heatmap = page.locator("[data-map=epistemic] img")
    before = heatmap.get_attribute("src")
    drag(page, page.get_by_test_id("stSlider").first, (0.02, 0.66), (0.6, 0.66))
    expect_result_of(page, default_model, shift(digits[3], "gaussian", 0.6))
    assert heatmap.get_attribute("src") != before
    expect(page).to_have_url(re.compile("gaussian=0.6"))
    page.get_by_role("button", name="Image 7: label 7").click()
    expect_result_of(page, default_model, shift(digits[7], "gaussian", 0.6))
    expect(page).to_have_url(re.compile("image=7"))
    page.reload()
    expect_result_of(page, default_model, shift(digits[7], "gaussian", 0.6))
    page.get_by_role("button", name="Reset").click()
    expect_result_of(page, default_model, digits[7])
    expect(page.get_by_test_id("stSliderThumbValue").first).to_have_text("0.00")


def test_a_box_is_drawn_moved_typed_and_removed(page, default_model, digits):
    stage = page.locator(".stage")
    drag(page, stage, (8 / 32, 4 / 32), (24 / 32, 18 / 32))
    expect_result_of(page, default_model, shift(digits[3], "box", 16, corner=(8, 4)))
    drag(page, stage, (16 / 32, 12 / 32), (20 / 32, 20 / 32))
    expect_result_of(page, default_model, shift(digits[3], "box", 16, corner=(12, 12)))
    page.get_by_role("radio", name="white").click()
    expect_result_of(page, default_model, shift(digits[3], "box", 16, corner=(12, 12), colour="white"))
    page.get_by_text("More", exact=True).click()
    expect(page.get_by_label("Box side")).to_have_value("16")
    stage.press("ArrowUp")
    expect(page.get_by_label("Top", exact=True)).to_have_value("11")
    page.get_by_label("Left", exact=True).fill("2")
    page.keyboard.press("Enter")
    expect_result_of(page, default_model, shift(digits[3], "box", 16, corner=(2, 11), colour="white"))
    page.get_by_role("button", name="Remove the box").click()
    expect_result_of(page, default_model, digits[3])


def test_quick_keys_all_count_and_leave_no_history(page, default_model, digits):
    entries = page.evaluate("history.length")
    for key in "+" * 14:
        page.locator(".stage").press(key, delay=30)
    expect_result_of(page, default_model, shift(digits[3], "box", 14, corner=(8, 8)))
    assert page.evaluate("history.length") == entries


def test_a_drawn_digit_is_read(page):
    page.get_by_role("radio", name="Draw").click()
    drag(page, page.locator(".pad canvas"), (0.25, 0.2), (0.75, 0.2), (0.45, 0.85))
    expect(value(page, "label")).to_have_text("7")
    page.get_by_role("button", name="Clear", exact=True).click()
    drag(page, page.locator(".pad canvas"), (0.52, 0.1), (0.48, 0.9))
    expect(value(page, "label")).to_have_text("1")


def test_an_upload_is_read_private_and_survives_a_bad_file(page, visit, server):
    upload(page, UPLOADS / "six-exif-rotated.jpg")
    expect(value(page, "label")).to_have_text("6")
    expect(page.get_by_alt_text("Before")).to_be_visible()
    total = value(page, "total").inner_text()
    expect(value(visit(page.url), "label")).to_have_text("3")
    page.locator("input[type=file]").set_input_files(UPLOADS / "truncated.jpg")
    expect(page.get_by_text("cut short")).to_be_visible()
    expect(value(page, "total")).to_have_text(total)
    page.get_by_text("Find and centre the digit").click()
    expect(value(page, "total")).not_to_have_text(total)


def test_a_photo_switches_to_cifar_in_one_click(page, tmp_path):
    to_picture(load_dataset("cifar10-sample").images[4]).resize((320, 320), Image.BICUBIC).save(tmp_path / "frog.jpg")
    upload(page, tmp_path / "frog.jpg")
    expect(page.get_by_text("looks like a photo")).to_be_visible()
    page.get_by_role("button", name="Use the CIFAR-10 model").click()
    expect(value(page, "label")).to_have_text("frog")


def test_an_example_is_compared_and_downloaded(page):
    page.get_by_role("button", name="Examples").click()
    page.get_by_text("Figure 5.5").click()
    expect(page.locator(".pinned")).to_be_in_viewport(ratio=1)
    before = value(page, "total").inner_text()
    drag(page, page.get_by_test_id("stSlider").first, (0.02, 0.66), (0.3, 0.66))
    expect(value(page, "total")).not_to_have_text(before)
    expect(page).to_have_url(re.compile("gaussian=0.3"))  # It is written last, so the buttons are current too.
    files = {}
    for name in ("Numbers (JSON)", "Sheet (PNG)"):
        with page.expect_download() as download:
            page.get_by_role("button", name=name).click()
        files[name] = download.value.path()
    numbers = json.loads(files["Numbers (JSON)"].read_text())
    assert (number(numbers["total"]), numbers["settings"]["box"]) == (value(page, "total").inner_text(), 22)
    with Image.open(files["Sheet (PNG)"]) as sheet:
        assert sheet.format == "PNG"
