import csv
import io
import math
import re
import shutil
import subprocess
from html import escape

import pytest
from markdown_it import MarkdownIt

from core import DoubtscopeError
from core.figures.paper.escaping import latex_text
from core.figures.paper.result import Comparison
from core.figures.paper.tables import table_html
from core.runtime.printing import printable
from core.study.comparison.result import Figure, Settings

needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed.")


@pytest.fixture
def worked():
    """b is the most accurate, a ties with it, and c is behind. Only c has a leak."""
    figures = [
        Figure("a", "accuracy", 0.90, 0.012, 0.85, 0.95, -0.01, -0.03, 0.02, True),
        Figure("b", "accuracy", 0.91, 0.004, 0.86, 0.96, 0, 0, 0, True),
        Figure("c", "accuracy", 0.50, math.nan, 0.40, 0.60, -0.41, -0.5, -0.3, False),
        Figure("c", "leak_h6", math.inf, gap=0, tied=True),
    ]
    rankings = {name: {"mistakes": "total", "foreign": "total"} for name in "abc"}
    return Comparison(figures, rankings, {name: [{}] for name in "abc"}, Settings("digits", 200))


def test_markdown_marks_the_best_the_tie_the_direction_and_the_spread(worked):
    assert worked.markdown("all").splitlines()[:5] == [
        "| Method | Accuracy ↑ | H6 leak ↓ |",
        "| :-- | --: | --: |",
        "| a | 90.0%† ±1.2% | – |",
        "| b | **91.0%** ±0.4% | – |",
        "| c | 50.0% | ∞ |",
    ]


def test_latex_marks_them_too_and_leaves_the_leak_out_by_default(worked):
    assert worked.latex().split("\\toprule\n")[1].splitlines()[:7] == [
        r"Method & Accuracy$\uparrow$ \\",
        r"\midrule",
        r"a & 90.0\%\rlap{$^\dagger$} \\",
        r" & {\scriptsize $\pm$1.2\%} \\",
        r"b & \textbf{91.0\%} \\",
        r" & {\scriptsize $\pm$0.4\%} \\",
        r"c & 50.0\% \\",
    ]


def test_html_shows_either_interval(worked):
    assert re.findall(r"<small>([^<]* to [^<]*%)<", table_html(worked, "gap")) == ["−3.0% to 2.0%", "−50.0% to −30.0%"]
    assert "<small>86.0% to 96.0%<" in table_html(worked, "interval")


def test_columns_come_in_the_order_asked_and_a_wrong_one_is_named(worked):
    assert worked.markdown(["leak_h6", "accuracy"]).startswith("| Method | H6 leak ↓ | Accuracy ↑ |")
    with pytest.raises(DoubtscopeError, match=r"Unknown column 'nll'\. Choose from: accuracy, leak_h6"):
        worked.latex("nll")
    with pytest.raises(DoubtscopeError, match="at least one column"):
        worked.latex([])


def test_names_stay_text_in_markdown(awkward):
    html = MarkdownIt().enable(["table", "strikethrough"]).render(awkward.markdown())
    assert re.findall(r'<td style="text-align:left">(.*)</td>', html) == [escape(printable(x)) for x in awkward.names]
    assert not re.search("<[bius]>", html)


def test_names_stay_text_in_the_report_which_needs_nothing_else(awkward):
    report = awkward.report()
    assert not re.search(r"<[ius]>|\|<b>|<script", report)
    assert all(each in report for each in ("|&lt;b&gt;", "&lt;u&gt;bad_ gives NaN.", "&lt;s&gt;100%"))
    assert {each[:5] for each in re.findall(r'(?:src|href)="([^"]*)', report)} == {"data:"}


def test_the_csv_files_have_full_figures_and_no_formulas(awkward):
    files = awkward.files()
    table, intervals = ([*csv.DictReader(io.StringIO(files[f"{x}.csv"]().decode()))] for x in ("table", "intervals"))
    assert table[-1]["method"] == intervals[-1]["method"] == "'=1+1"
    assert [float(row["nll"]) for row in table] == awkward.table["nll"].tolist()
    assert len(intervals) == len(awkward.figures)


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("a_b%&#{}", r"a\_b\%\&\#\{\}"),
        (r"\input{x}", r"\textbackslash{}input\{x\}"),
        ("[1]*", "{[}1{]}{*}"),
        ("a---b", "a-{}-{}-b"),
        ("e\u0301 λ", r"\'{e} $\lambda$"),
        ("中文", r"\ifdefined\Uchar 中文\else(U+4E2D U+6587)\fi{}"),
    ],
)
def test_names_stay_text_in_latex(name, written):
    assert latex_text(name) == written


def compiled(folder, body):
    """Compile it on a page that is 5.5 inches wide, and give the log."""
    opening = r"\documentclass{article}\usepackage{booktabs}\textwidth=5.5in\begin{document}"
    (folder / "paper.tex").write_text(f"{opening}\n{body}\n\\end{{document}}", encoding="utf-8")
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "paper"], cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stdout[-2000:]
    return done.stdout.decode(errors="replace")


@needs_latex
def test_latex_compiles_whatever_the_names_hold(awkward, tmp_path):
    every_sign = " ".join(latex_text(chr(point)) for point in [*range(0x500), *range(0x2000, 0x2300), 0xDC80, 0x1F600])
    compiled(tmp_path, "\n".join([awkward.latex(), awkward.latex("all"), awkward.methods(latex=True), every_sign]))


@needs_latex
def test_the_default_table_fits_the_page_with_seeds_and_long_names(named, tmp_path):
    table = named(["cifar10-perturbation", "a network with a very long name indeed"]).latex()
    assert "{@{}lccccccccc}" in table
    assert "Overfull" not in compiled(tmp_path, table)
