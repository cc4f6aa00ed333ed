"""Near sets, foreign images under noise, and studies from before both."""

import io
import json
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score

from core import decompose, load_dataset, load_model, shift
from core.data.shifts import NOISES
from core.figures.panels import Selection
from core.figures.report import report_html
from core.figures.tables import scoreboard_html
from core.runtime.errors import DoubtscopeError
from core.study import exports
from core.study.decision import decide_study
from core.study.plan import POOLED, Condition, Plan, under
from core.study.planning import make_plan
from core.study.run import run_study
from core.study.storage import Study, open_study
from core.study.verdicts import EARLIER_RULE

NEAR, FAR = "characters-sample", "letters-sample"


@pytest.fixture(scope="module")
def thesis():
    return load_model("mnist-thesis", "cpu")


@pytest.fixture(scope="module")
def study(thesis):
    return run_study(thesis, make_plan(thesis, "mnist-sample", quick=True), None)


def test_the_usual_near_set_is_judged_and_a_users_must_be_named(thesis, study):
    assert study.plan.kinds == {"far": [FAR, "cifar10-sample"], "near": [NEAR]}
    letters = [load_dataset(FAR)]
    far, near = (make_plan(thesis, "mnist-sample", foreign=letters, near=names) for names in ([], [FAR]))
    assert (far.kinds, near.kinds, far.id == near.id) == ({"far": [FAR]}, {"near": [FAR]}, False)
    with pytest.raises(DoubtscopeError, match="foreign set"):
        make_plan(thesis, "mnist-sample", foreign=letters, near=[NEAR])


def test_a_study_says_how_to_get_the_near_set_that_it_lacks(colour_model):
    plan = make_plan(colour_model, "cifar10-sample")
    assert (plan.near, "`doubtscope download cifar100`" in " ".join(plan.notes)) == ([], True)


def test_the_far_verdicts_are_those_of_a_study_of_the_thesiss_sets(thesis, study):
    plan = make_plan(thesis, "mnist-sample", foreign=[*map(load_dataset, study.plan.far)], quick=True)
    alone = run_study(thesis, plan, None)
    far = [{key: row[key] for key in row.keys() - {"kind"}} for row in study.verdict_rows("fixed", "variance", "far")]
    assert far == alone.verdict_rows("fixed", "variance") == alone.verdict_rows("fixed", "variance", "far")
    assert alone.verdict_rows("fixed", "variance", "near") == []


@pytest.mark.parametrize("settings", [{}, {"quick": True}, {"shifts": NOISES}, {"quick": True, "images": 100}])
def test_foreign_images_under_noise_add_about_a_tenth(thesis, settings):
    plan = make_plan(thesis, "mnist-sample", **settings)
    noisy = sum(plan.count_of(each) for each in plan.conditions if each.shift in plan.noisy_foreign)
    assert 0.05 < noisy / (sum(map(plan.count_of, plan.conditions)) - noisy) <= 0.1
    assert all(set(plan.foreign_levels[noise]) < set(plan.levels[noise]) for noise in NOISES)


def test_noise_and_readings_match_a_plain_computation(thesis, study):
    def parts(name, count, level):
        data = load_dataset(name).without(study.plan.seen if name == study.plan.data else [])
        images = data.take(data.shuffled_order(0)[:count]).images
        return decompose(thesis.predict(shift(images, "gaussian", level), study.plan.draws))

    def words(found):
        return [*map(thesis.card.yardstick.read, found.total.tolist(), found.epistemic.tolist())]

    [row] = study.rows("under_noise", measure="variance", foreign=NEAR, shift="gaussian")
    own, foreign = parts("mnist-sample", 120, row["level"]), parts(NEAR, row["n"], row["level"])
    expected = roc_auc_score([0] * 120 + [1] * row["n"], torch.cat([own.epistemic, foreign.epistemic]))
    assert row["auroc"]["epistemic"] == pytest.approx(expected, abs=1e-3)
    assert (row["sure"], row["own_sure"]) == (words(foreign).count("sure") / row["n"], words(own).count("sure") / 120)
    [clean], read = study.rows("readings", foreign=NEAR), words(parts(NEAR, 120, 0))
    assert clean["counts"] == {word: read.count(word) for word in ("sure", "ambiguous", "unfamiliar")}


def test_the_exports_hold_both_kinds_and_keep_noisy_foreign_images_apart(study):
    document = json.loads(exports.verdicts_json(study, ["variance"]))
    assert [len(document[table]) for table in ("verdicts", "verdicts_apart", "under_noise")] == [7, 6, 12]
    curves, images = (
        pd.read_csv(io.StringIO(write(study, ["variance"]))) for write in (exports.curves_csv, exports.images_csv)
    )
    [row] = study.rows("under_noise", measure="variance", foreign=NEAR, shift="box")
    exported = curves[curves["shift"] == under(NEAR, "box")].set_index("metric")["mean"]
    assert exported["epistemic_auroc_against_same_noise"] == pytest.approx(row["auroc"]["epistemic"])
    assert set(images[images["shift"] == "box"]["data"]) == {"mnist-sample"}
    report = report_html(study, ["variance"])
    assert (report.count("on near sets"), "under noise</h3>" in report, "earlier rule" in report) == (3, True, False)


def test_the_scoreboard_takes_earlier_and_unfinished_studies_beside_a_new_one(study, tmp_path):
    earlier, unfinished = open_study(Path(__file__).parents[1] / "stored/3/study"), Study(tmp_path, study.plan)
    board = scoreboard_html(Selection((study, earlier, unfinished)))
    assert (board.count("no such set"), board.count(">pending<"), board.count(EARLIER_RULE)) == (3, 7 + 6, 1)


def test_an_easy_set_hid_a_hard_one_in_the_decision_only_under_the_earlier_rule():
    generator = torch.Generator().manual_seed(0)

    def record(epistemic, softmax):
        noise = torch.randn(2, 200, generator=generator)
        parts = {f"variance_{part}": noise[0] + epistemic for part in ("aleatoric", "epistemic", "total")}
        return parts | {"confidence": 1 - noise[1] - softmax}

    records = [record(0, 0), record(0, 0.7), record(9, 0.7), record(9, 0.7)]
    plan = Plan("", "", "own", ["hard", "easy", "as easy"], [], {}, {}, {}, ["fixed"], 15, 0, "cpu")
    today, earlier = (decide_study(each, records, "variance") for each in (plan, replace(plan, rule=POOLED)))
    row, pooled = (each["catches"]["foreign"]["epistemic"] for each in (today, earlier))
    assert (row["verdict"], row["weakest"], pooled["verdict"]) == ("worse", "hard", "better")
    scores = torch.cat([each["variance_epistemic"] for each in records[:2]])
    assert row["auroc"] == pytest.approx(roc_auc_score([0] * 200 + [1] * 200, scores))
    refused = [each["thresholds"]["epistemic"]["foreign_refused"] for each in (today, earlier)]
    assert refused[0] < 0.2 < 0.6 < refused[1]


def test_an_earlier_study_is_finished_under_its_rule_and_then_answers_no_new_request(thesis, run, tmp_path):
    sets = {"foreign": [*map(load_dataset, (FAR, "cifar10-sample"))], "further": [load_dataset("fashion-mnist-sample")]}
    plan = replace(make_plan(thesis, "mnist-sample", quick=True, **sets), rule=POOLED, foreign_levels={})
    folder = run_study(thesis, plan, tmp_path / "old").folder
    before, header = open_study(folder).rows("verdicts"), json.loads((folder / "study.json").read_text())
    for name in ("rule", "near", "foreign_levels", "noisy_images"):
        del header["plan"][name]
    (folder / "study.json").write_text(json.dumps(header | {"format_version": 3}))
    for name in ("results.json.gz", f"conditions/{Condition('fixed', 'box', 31).key}.safetensors"):
        (folder / name).unlink()

    command = "study", "--model", "mnist-thesis", "--device", "cpu", "--quick", "--out", folder
    assert "earlier rule" in run(*command, "--seed", 1)[2]
    status, out, err = run(*command)
    assert (status, EARLIER_RULE in err, "near" in out) == (0, True, False)
    assert open_study(folder).rows("verdicts") == before
    assert EARLIER_RULE in (folder / "report.html").read_text(encoding="utf-8")
    status, out, err = run(*command, "--require", "H6")
    assert (status, out, "under an earlier rule" in err) == (2, "", True)


def test_the_command_prints_both_kinds_or_says_that_none_is_near(run):
    command = "study", "--model", "mnist-thesis", "--device", "cpu", "--quick"
    _, out, err = run(*command, "--out", "both")
    assert (out.count("on far sets"), out.count("on near sets"), "weakest foreign set" in err) == (3, 3, True)
    _, out, err = run(*command, "--foreign", FAR, "--out", "far")
    assert ("on far sets" in out, "No set is near" in err) == (False, True)
