from dataclasses import replace
from itertools import chain

import pytest

from core.figures import contents
from core.figures.panels import Selection
from core.figures.report import report_html
from core.study.findings import FINDINGS, THESIS_MODELS, Reproduction
from core.study.plan import Condition
from core.study.planning import make_plan
from core.study.run import run_study
from core.study.storage import REFERENCES, open_study

PAIR = tuple(open_study(REFERENCES / name) for name in THESIS_MODELS)
EXHIBITS = [*contents.THESIS.values(), contents.FOR_HYPOTHESIS["H2"], *chain(*contents.BEYOND.values())]


def test_a_curve_shows_the_stored_means_and_chance():
    figure = contents.THESIS["5.1"].draw(Selection(PAIR[:1]))
    chance, band, line = figure.data[:3]
    mean, error = PAIR[0].mean(Condition("fixed", "gaussian", 0.5), "accuracy", "variance")
    assert (chance.y, line.x[10], line.y[10]) == ((0.1, 0.1), 0.5, mean)
    assert (band.y[10], band.y[-11]) == (mean + error, mean - error)
    assert list(line.customdata[10]) == [PAIR[0].plan.id, "fixed", "gaussian", 0.5, "accuracy"]


def test_every_exhibit_copes_with_overlaid_unlike_and_unfinished_studies(model, tmp_path):
    def stop(done):
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_study(model, make_plan(model, "mnist-sample", images=5, draws=1, shifts=["blur"]), tmp_path, stop)
    for overlay in (False, True):
        assert all(exhibit.draw(Selection((open_study(tmp_path), *PAIR), "thesis", overlay)) for exhibit in EXHIBITS)


def test_a_name_stays_text_in_the_report():
    named = replace(PAIR[0], plan=replace(PAIR[0].plan, model="<img src=x></script>"))
    html = report_html(named, ["variance"])
    assert "&lt;img src=x&gt;" in html
    assert "<img src=x>" not in html


def test_the_thesis_measure_gives_findings_that_the_variance_measure_does_not():
    variance, thesis = (
        {finding.figure for finding in FINDINGS if finding.check(Reproduction(*PAIR, measure))[0]}
        for measure in ("variance", "thesis")
    )
    assert thesis - variance >= {"5.2", "5.4", "5.6"}
