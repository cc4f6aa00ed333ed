"""What a report gives away."""

import runpy
import shutil

import pytest
from streamlit.testing.v1 import AppTest

from core import audit, wrap
from core.figures.report import report_html
from core.runtime.folders import ROOT
from core.study.storage import REFERENCES, open_study
from pages.widgets.shared.study_folders import own_folder


def body(report):
    return report.split("<title>")[1].split("</title>")[0] + report.split("</head>")[1]


@pytest.fixture(scope="module")
def audited(project, tmp_path_factory):
    """Every name of the user's has "secret" in it. Gives the study, and what `audit` said."""
    folder, said = tmp_path_factory.mktemp("private"), []
    for digit in range(10):
        shutil.copytree(project / f"val/{digit}", folder / f"secret-val/secret-{digit}")
    (folder / "secret-val/secret-3/secret.png").write_text("no picture")
    shutil.copytree(project / "other", folder / "secret-other")
    shutil.copytree(project / "val/1", folder / "secret-few")
    module = runpy.run_path(str(project / "my_net.py"))["build"]()
    model = wrap(module, size=32, classes=[f"secret-{digit}" for digit in range(10)], name="secret.py:build")
    foreign = [folder / "secret-other", folder / "secret-few"]
    return audit(model, folder / "secret-val", folder / "out", foreign=foreign, quick=True, say=said.append), said


def test_a_report_says_what_it_holds_and_so_does_audit(audited):
    study, said = audited
    report = body((study.folder / "report.html").read_text(encoding="utf-8"))
    assert all(each in report for each in ("secret.png", "secret-other", "data:image", "This file holds some of your"))
    [warning] = [line for line in said if "holds some of your pictures" in line]
    assert "anonymous=True" in warning


def test_an_anonymous_report_has_the_numbers_and_nothing_else_of_the_users(audited):
    study, _ = audited
    report = body(report_html(study, ["variance"], anonymous=True))
    assert [each for each in ("secret", "data:image", "<img", "This file holds") if each in report] == []
    auroc = study.rows("detection", measure="variance", part="total")[0]["auroc"]
    assert all(each in report for each in (f"{auroc:.3f}", study.plan.id, "too few images: foreign set 2"))


def test_the_command_writes_an_anonymous_report(run, project, tmp_path):
    options = "--data", project / "val", "--out", "audit", "--quick", "--images", 10, "--shifts", "box"
    status, _, err = run("study", "--model", "mnist-point", *options, "--anonymous")
    report = body((tmp_path / "audit/report.html").read_text(encoding="utf-8"))
    assert (status, "The report is anonymous" in err, "data:image" in report) == (0, True, False)


def test_the_page_says_it_and_offers_the_anonymous_report(audited, own_folders):
    study, _ = audited
    shutil.copytree(study.folder, own_folder(study.plan))
    app = AppTest.from_file(ROOT / "pages/hypotheses.py", default_timeout=60)
    app.query_params["tab"] = "Studies and files"
    app.run()
    assert sum("holds some of your pictures" in each.value for each in app.caption) == 1
    assert [each.proto.label for each in app.get("download_button")].count("anonymous-report.html") == 1


def test_no_chart_of_a_report_has_an_upload_button():
    report = body(report_html(open_study(REFERENCES / "mnist-point"), ["variance"]))
    assert report.count("Plotly.newPlot") == report.count('"showSendToCloud": false') > 0
