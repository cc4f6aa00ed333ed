import csv
import re
import shutil
from pathlib import Path

from playwright.sync_api import expect

from core.methods.model_files import own_model_path, save_model


def test_a_model_is_trained_and_appears_on_every_page(visit, app):
    page = visit(f"{app()}/train")
    page.get_by_role("tab", name="A LeNet").click()
    page.get_by_label("Epochs", exact=True).fill("5000")
    page.get_by_role("button", name="Train", exact=True).click()
    expect(page.locator(".js-plotly-plot")).to_contain_text("Mean σ")
    page.reload()
    page.get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name="Dismiss").click()
    assert not list(own_model_path("any").parent.iterdir())

    page.get_by_label("Epochs", exact=True).fill("8")
    page.get_by_label("Name", exact=True).fill("mine")
    page.get_by_role("button", name="Train", exact=True).click()
    page.get_by_role("button", name="Open on Explore").click()
    expect(page).to_have_url(re.compile("model=mine"))
    expect(page.locator("[data-value=label]")).to_have_text("3")

    page.get_by_role("link", name="Compare").click()
    page.get_by_role("button", name="mine").click()
    expect(page.locator("[data-model=mine]")).to_be_visible()
    page.get_by_role("link", name="Train").click()
    page.get_by_role("tab", name="A LeNet").click()
    page.get_by_role("button", name="Study it").click()
    page.get_by_role("button", name="Run the study").click()
    expect(page.locator(".scoreboard")).to_contain_text("300 of MNIST (embedded sample), none seen in training")


def test_the_guide_leads_to_explore_and_what_if_lowers_the_doubt(visit, server):
    page = visit(f"{server}/guide")
    page.locator(".card").last.click()
    before, after = (
        float(each.inner_text()) for each in _two(page.locator("[data-part=aleatoric] p").first.locator("b"))
    )
    assert after < before
    page.get_by_role("button", name="All maps").press("Enter")
    page.locator("[data-method=ua-backprop] button").first.click()
    expect(page).to_have_url(re.compile("method=ua-backprop"))
    expect(page.locator("[data-map=evidence]")).to_contain_text("UA-Backprop")


def _two(locator):
    expect(locator).to_have_count(2)
    return locator.all()


def test_ones_own_network_from_explore_to_triage_and_a_study(visit, app, project, tmp_path):
    url = app("--model", f"{project}/my_net.py:build", "--data", project / "val", "--foreign", project / "other")
    page = visit(url)
    expect(page.get_by_text("Recognised as a module with dropout")).to_be_visible()
    expect(page.locator(".input .ends")).to_contain_text("val, label")
    expect(page.locator(".map img")).to_have_count(2)

    page.get_by_role("link", name="Triage").click()
    expect(page.get_by_text("Pictures, or a zip")).to_be_visible()
    shutil.copytree(project / "val", tmp_path / "val")
    shutil.copy(project / "val/7/7.png", tmp_path / "val/0/=wrong.png")
    page.locator("input[type=file]").set_input_files(shutil.make_archive(tmp_path / "val", "zip", tmp_path, "val"))
    with page.expect_download() as download:
        page.get_by_role("button", name="Export CSV").click()
    rows = {
        row["file"]: row for row in csv.DictReader(Path(download.value.path()).read_text(encoding="utf-8").splitlines())
    }
    assert (len(rows), rows["0/=wrong.png"]["advice"][:7], rows["3/<i>broken.png"]["advice"][:10]) == (
        152,
        "relabel",
        "unreadable",
    )
    table, first_row = page.get_by_test_id("stDataFrame"), {"x": 150, "y": 60}
    expect(table.locator("td").first).to_be_attached()
    table.hover(position=first_row)
    page.wait_for_timeout(500)  # The grid drops a click that comes in the same instant as the pointer.
    table.click(position=first_row, delay=100)
    expect(page.locator(".input .ends")).to_have_text("Your upload")
    expect(page.locator("[data-value=label]")).to_have_text("0")

    page.get_by_role("link", name="Hypotheses").click()
    page.get_by_text("Run your own study").click()
    page.get_by_text("Quick", exact=True).click()
    page.get_by_role("button", name="Run the study").click()
    expect(page.locator(".decision")).to_contain_text("Foreign images:")


def test_a_classroom_hides_the_owners_work_keeps_visitors_apart_and_writes_nothing(visit, app, model, own_folders):
    for name in ("secret", "shared"):
        save_model(model, own_model_path(name))
    before = sorted(own_folders.rglob("*"))
    url = app("--classroom", "--show", "shared")
    first, second = visit(f"{url}/hypotheses"), visit(f"{url}/?model=secret")
    expect(second.get_by_text("model cannot be used here")).to_be_visible()
    second.get_by_role("link", name="Compare").click()
    expect(second.get_by_role("button", name="shared")).to_be_visible()
    expect(second.get_by_role("button", name="secret")).to_have_count(0)
    second.get_by_role("link", name="Train").click()
    expect(second.get_by_text("Training is off")).to_be_visible()

    first.get_by_text("Run your own study").click()
    expect(first.get_by_role("button", name="Run the study")).to_be_visible()
    expect(first.get_by_role("button", name="Download MNIST")).to_have_count(0)
    first.get_by_label("Images", exact=True).fill("900")
    first.get_by_role("button", name="Run the study").click()
    expect(first.get_by_text("at most 200 images")).to_be_visible()
    first.get_by_label("Images", exact=True).fill("100")
    first.get_by_role("button", name="Run the study").click()
    expect(first.locator(".scoreboard")).to_contain_text("100 of MNIST")
    expect(first).to_have_url(re.compile("study="))

    second.goto(first.url)
    expect(second.locator(".scoreboard")).to_contain_text("mnist-open-set")
    expect(second.locator(".scoreboard")).not_to_contain_text("100 of MNIST")
    assert sorted(own_folders.rglob("*")) == before
