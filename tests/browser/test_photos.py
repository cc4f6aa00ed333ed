import re

from playwright.sync_api import expect

from core import load_guard, load_model
from core.methods.model_files import own_model_path
from core.study.album import album_path, open_album
from tests.app.photos import own_hub as own_hub
from tests.app.photos import photos_zip
from tests.app.photos import stand_in as stand_in
from tests.app.photos import tiny as tiny


def downloaded(page, label, folder):
    with page.expect_download() as download:
        page.get_by_role("button", name=label).click()
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def test_from_a_zip_of_photos_to_a_guard(visit, app, stand_in, own_folders):
    (own_folders / "other.zip").write_bytes(photos_zip(16, ["green", "blue"]))
    page = visit(app("--data", own_folders / "other.zip"))
    expect(page.get_by_text("other.zip: 32 photos of 2 classes")).to_be_visible()
    page.get_by_text("A zip", exact=True).click()
    chooser = page.locator(".st-key-photos-zip input[type=file]")
    chooser.set_input_files({"name": "tints.zip", "mimeType": "application/zip", "buffer": photos_zip(50)})
    expect(page.locator(".photos")).to_contain_text("<i>red")
    page.get_by_role("button", name="Download the backbone and fit").click()
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    page.reload()

    expect(page.locator(".input .ends")).to_contain_text("tints.zip (test split)")
    assert page.locator(".stage img").evaluate("image => image.naturalWidth") == 112
    total = page.locator("[data-value=total]").inner_text()
    page.get_by_role("slider").first.press("End")
    expect(page.locator("[data-value=total]")).not_to_have_text(total)
    expect(page.locator("[data-map] img")).to_have_count(2)
    expect(page.locator(".curve")).to_be_visible()

    page.get_by_role("tab", name="Before and after").click()
    picture = page.locator("[data-kind='Under noise'] button").nth(1)
    reading = picture.locator(".reading").inner_text()
    picture.click()
    expect(page).to_have_url(re.compile(r"gaussian=0\.3"))
    expect(page.locator(".sentence [data-value=reading]")).to_have_text(reading)

    page.get_by_role("tab", name="Guard").click()
    page.get_by_role("slider", name="Risk").press("Home")
    expect(page.locator("[data-value=promise]")).to_contain_text("labelled images")
    page.get_by_role("slider", name="Risk").press("End")
    expect(page.locator("[data-value=promise]")).to_contain_text("at most 50% are wrong")
    guard_file = downloaded(page, "Guard for 50%", own_folders)
    model = load_model(downloaded(page, "Model file", own_folders), "cpu")
    answers = load_guard(guard_file, model)(open_album(album_path("my-tints"), model).setup.data.images)
    expect(page.locator(".refused button")).to_have_count(int((~answers.accepted).sum()))
    expect(page.locator(".accepted button")).to_have_count(int(answers.accepted.sum()))

    page.get_by_role("link", name="Train").click()
    page.get_by_role("button", name="Delete", exact=False).first.click()
    page.get_by_role("button", name="Delete my-tints and its photos for good").click()
    expect(page.get_by_role("button", name="Open on Explore")).to_have_count(0)
    assert not (album_path("my-tints").exists() or own_model_path("my-tints").exists())
