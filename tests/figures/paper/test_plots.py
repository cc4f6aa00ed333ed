import subprocess
import sys
import warnings
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import pytest
from matplotlib.text import Text

from core import DoubtscopeError, open_comparison
from core.figures.paper.canvas import line_style, styled
from core.runtime.folders import ROOT
from core.study.comparison.files import save_comparison
from core.study.plan import Condition


def test_the_curves_are_the_studies_means_and_one_draw_has_no_epistemic_line(studied):
    panels = {panel.get_ylabel(): panel for panel in studied.plot("shift-gaussian").axes}
    [study] = studied.studies["laplace"]
    levels = study.plan.levels["gaussian"]
    means = [study.mean(Condition("fixed", "gaussian", level), "epistemic", "variance")[0] for level in levels]
    [line] = panels["Epistemic"].lines
    assert (list(line.get_xdata()), list(line.get_ydata())) == (levels, means)
    assert len(panels["Accuracy"].lines) == 2


def test_an_interval_plot_has_the_tables_numbers(studied):
    panel = next(each for each in studied.plot("foreign", "point").axes if "far/noisy" in each.get_title())
    cell = studied.intervals.loc["point", "auroc_far_noisy"]
    assert panel.collections[0].get_segments()[0][:, 0].tolist() == [cell.low, cell.high]
    assert panel.lines[0].get_xdata()[0] == cell.value
    assert panel.lines[0].get_color() == line_style(1)["color"]  # It keeps its style without the first method.


def test_the_risk_at_full_coverage_is_the_error_rate(studied):
    risks = [line.get_ydata()[-1] for line in studied.plot("risk-coverage").axes[0].lines]
    assert risks == pytest.approx((1 - studied.table["accuracy"]).tolist(), abs=1e-5)


def test_names_stay_text_in_a_legend(awkward):
    with warnings.catch_warnings(action="error"):  # Such as that of a missing letter.
        (figure := awkward.plot("reliability")).file("pdf")
    texts = figure.legends[0].get_texts()
    assert [each.get_text() for each in texts] == [*awkward.names[:2], r'*é β "(U+4E2D)" \x1b', "=1+1"]
    assert not any(each.get_parse_math() for each in texts)


@pytest.mark.parametrize("name", ["foreign", "risk-coverage"])
def test_ten_methods_fit_a_column_in_legible_type(named, name):
    figure = named([f"a method with the name {place}" for place in range(10)]).plot(name)
    with styled():
        figure.draw_without_rendering()
        drawn = figure.get_tightbbox()
    assert figure.get_figwidth() == 3.25
    assert min(drawn.x0, drawn.y0, 3.25 - drawn.x1, figure.get_figheight() - drawn.y1) >= 0
    assert min(each.get_fontsize() for each in figure.findobj(Text) if each.get_text()) >= 7


def test_methods_differ_in_colour_and_in_marker():
    assert [len({line_style(place)[part] for place in range(10)}) for part in ("color", "marker")] == [10, 10]
    assert len({str(line_style(place)) for place in range(100)}) == 100


def test_a_users_own_savefig_embeds_truetype_and_changes_no_setting(studied, tmp_path):
    before = dict(matplotlib.rcParams)
    studied.plot("reliability").savefig(tmp_path / "mine.pdf")
    content = (tmp_path / "mine.pdf").read_bytes()
    assert (b"/FontFile2" in content, b"/Type3" in content, b"/Subtype /Image" in content) == (True, False, False)
    assert dict(matplotlib.rcParams) == before


def test_save_writes_every_file_and_the_same_figure_is_the_same_file(studied, tmp_path):
    studied.save(tmp_path / "new")
    assert list(studied.plots) == ["clean", "foreign", "risk-coverage", "reliability", "shift-gaussian"]
    written = {path.relative_to(tmp_path / "new").as_posix() for path in tmp_path.rglob("*.*")}
    assert written == {*studied.files(), "comparison.json"}
    assert ElementTree.parse(tmp_path / "new/figures/foreign.svg").getroot().get("width") == "234pt"
    assert (tmp_path / "new/figures/clean.pdf").read_bytes() == studied.files()["figures/clean.pdf"]()


def test_saving_over_another_comparison_removes_its_figures_and_keeps_the_users(studied, tmp_path):
    save_comparison(studied, tmp_path)
    (figures := tmp_path / "figures").mkdir()
    for kind in ("pdf", "svg"):
        for name in ("shift-gaussian", "shift-kept"):
            (figures / f"{name}.{kind}").write_bytes(studied.files()[f"figures/shift-gaussian.{kind}"]())
    studied.plot("reliability").savefig(figures / "reliability.pdf")
    replace(studied, figures=[x for x in studied.figures if x.column == "aurc"], studies={}, curves={}).save(tmp_path)
    assert sorted(path.name for path in figures.iterdir()) == ["reliability.pdf", "shift-kept.pdf", "shift-kept.svg"]


def test_saving_never_replaces_a_papers_own_bibliography(studied, tmp_path):
    (tmp_path / "references.bib").write_text("mine")
    with pytest.raises(DoubtscopeError, match=r"already has references\.bib"):
        studied.save(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_tilde_is_the_home_folder(studied, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    replace(studied, figures=[x for x in studied.figures if x.column == "aurc"], studies={}, curves={}).save("~/mine")
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]
    assert open_comparison("~/mine").names == studied.names


def test_any_name_of_a_shift_gives_a_plain_file_name(studied):
    [study] = studied.studies["point"]
    renamed = replace(study, plan=replace(study.plan, levels={name: [0, 1] for name in ("../A", "../a", "fog")}))
    files = replace(studied, studies={"point": [renamed]}).files()
    assert [name for name in files if "shift" in name and name.endswith(".pdf")] == [
        "figures/shift--a+5.pdf",
        "figures/shift--a+6.pdf",
        "figures/shift-fog.pdf",
    ]


def test_a_figure_or_method_that_is_lacking_is_named(awkward):
    with pytest.raises(DoubtscopeError, match=r"Unknown figure 'shift-gaussian'\. Choose from: clean, foreign"):
        awkward.plot("shift-gaussian")
    with pytest.raises(DoubtscopeError, match="Unknown method for this figure 'other'"):
        awkward.plot("clean", ["other"])


def test_matplotlib_loads_only_for_a_figure_and_pyplot_never():
    code = """
import sys
import core.api, pages.compare
assert "matplotlib" not in sys.modules
from core.figures.paper.canvas import blank
blank(1).file("pdf")
assert "matplotlib.pyplot" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0
