import re

from playwright.sync_api import expect

from core.runtime.folders import home_folder


def click_point(page, index):
    point = page.locator(".js-plotly-plot .point").nth(index)
    point.scroll_into_view_if_needed()
    point.hover(force=True)
    expect(page.locator(".hovertext")).to_be_visible()
    page.wait_for_timeout(300)  # Plotly drops a click that comes within 50 ms of a hover.
    point.click(force=True, delay=50)


def test_a_deep_link_to_a_cold_server_leads_from_a_verdict_to_an_offer(visit, server):
    page = visit(f"{server}/hypotheses")
    expect(page.get_by_test_id("stTopNavLink")).to_have_count(6)
    page.get_by_role("button", name="H6 Epistemic ignores noise").click()
    expect(page.locator(".cases").first).to_contain_text("leak")
    expect(page.locator(".js-plotly-plot").first).to_contain_text("epistemic")
    click_point(page, 8)
    expect(page.get_by_role("button", name="Download MNIST (about 12 MB)")).to_be_visible()
    expect(page.get_by_role("button", name="Run this study on the embedded sample")).to_be_visible()


def test_the_preset_survives_a_reload(visit, server):
    page = visit(f"{server}/hypotheses")
    page.get_by_role("button", name="As in the thesis").first.click()
    finding = page.locator(".finding", has_text="epistemic uncertainty falls")
    expect(finding).to_contain_text("matches")
    page.reload()
    expect(finding).to_contain_text("matches")


def test_a_study_from_its_start_to_its_images_its_report_and_its_deletion(visit, server, tmp_path):
    page = visit(f"{server}/hypotheses")
    page.get_by_text("Run your own study").click()
    expect(page.get_by_text("Foreign data: Letters (embedded sample)")).to_be_visible()
    page.get_by_label("Images", exact=True).fill("5000")
    page.get_by_role("button", name="Run the study").click()
    expect(page.get_by_text("from 2 to 1,000, not 5000")).to_be_visible()
    page.get_by_label("Images", exact=True).fill("900")
    page.get_by_role("button", name="Run the study").click()
    expect(page.get_by_text("s left")).to_be_visible()
    page.reload()
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_text("stopped")).to_be_visible()
    expect(page.locator(".js-plotly-plot .point").first).to_be_attached()
    page.get_by_role("button", name="Resume").click()
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    page.get_by_role("link", name="Explore").click()
    expect(page.locator("[data-value=label]")).to_have_text("3")
    page.get_by_role("link", name="Hypotheses").click()
    expect(page.locator(".scoreboard")).to_contain_text("900 of MNIST")
    expect(page.locator(".scoreboard .pending")).to_have_count(0, timeout=180_000)
    expect(page.locator(".cases")).to_contain_text("rises steadily")

    page.wait_for_timeout(1000)  # The finished curves replace the partial ones.
    click_point(page, 12)
    first = page.locator(".examples button").first
    aleatoric = first.inner_text().split("· ")[-1]
    first.click()
    expect(page.locator("[data-value=aleatoric]")).to_have_text(aleatoric)
    expect(page).to_have_url(re.compile("gaussian=0.6"))

    page.go_back()
    page.get_by_role("tab", name="Studies and files").click()
    expect(page.get_by_role("button", name="report.html")).to_have_count(1)
    with page.expect_download() as download:
        page.get_by_role("button", name="report.html").last.click()
    download.value.save_as(tmp_path / "report.html")
    report = visit((tmp_path / "report.html").as_uri())
    expect(report.locator(".js-plotly-plot:has(.trace)")).to_have_count(20)

    page.get_by_role("button", name="Delete").click()
    page.get_by_role("button", name="for good").click()
    expect(page.get_by_role("button", name="report.html")).to_have_count(4)
    assert not list((home_folder() / "studies").iterdir())
