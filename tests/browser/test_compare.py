import zipfile

from playwright.sync_api import expect


def test_a_paired_comparison_can_be_cancelled_run_and_downloaded(visit, app, own_folders):
    page = visit(f"{app()}/compare?tab=Leaderboard&models=mnist-laplace,mnist-point")
    start = page.get_by_role("button", name="Compare on the same images")
    expect(page.locator(".leaderboard")).to_contain_text("mnist-ensemble")
    start.click()
    page.get_by_role("button", name="Cancel").click()
    start.click()
    table = page.locator(".paired")
    expect(table).to_contain_text("mnist-point")
    expect(table.locator("td.best").first).to_be_in_viewport()
    expect(page.locator(".leaderboard")).to_have_count(0)
    assert table.evaluate("table => table.scrollWidth <= table.clientWidth")

    with page.expect_download() as download:
        page.get_by_role("button", name="All, with figures").click()
    with zipfile.ZipFile(download.value.path()) as archive:
        assert b"mnist-laplace & " in archive.read("table.tex")
        assert archive.read("figures/foreign.pdf").startswith(b"%PDF")
        report = archive.extract("report.html", own_folders)
    offline = visit(f"file://{report}")
    expect(offline.locator(".paired").first).to_contain_text("mnist-laplace")
    assert offline.get_by_role("img", name="foreign").evaluate("image => image.naturalWidth")
