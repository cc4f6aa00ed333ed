import csv
import io
import json
import subprocess
import sys
import time
from dataclasses import asdict, fields, make_dataclass, replace

import pandas as pd
import pytest
import torch

from core import DoubtscopeError, decompose, load_dataset, load_model, shift
from core.analysis.one_image import examine
from core.data.shifts import NOISES
from core.model import Card
from core.runtime.folders import ROOT
from core.study import run
from core.study.exports import curves_csv, images_csv, verdicts_json
from core.study.plan import Condition, Plan, study_shifts
from core.study.planning import make_plan
from core.study.run import run_study
from core.study.storage import claim, open_study
from pages.widgets.hypotheses.study_examples import example

SMALL = {"images": 24, "draws": 3, "shifts": ["box"]}


@pytest.fixture(scope="module")
def study(model, tmp_path_factory):
    return run_study(
        model, make_plan(model, "mnist-sample", images=40, draws=4, seed=3), tmp_path_factory.mktemp("study")
    )


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("sampling", ["fixed", "random"])
def test_a_condition_is_what_the_library_gives(study, model, sampling):
    data = load_dataset("mnist-sample")
    chosen = data.take(data.shuffled_order(3)[:40])
    probs = model.predict(shift(chosen.images, "poisson", 0.5, seed=3), 4, sampling, seed=3)
    condition, epistemic = Condition(sampling, "poisson", 0.5), decompose(probs, "entropy").epistemic.numpy()
    assert study.mean(condition, "epistemic", "entropy") == pytest.approx(
        [epistemic.mean(), epistemic.std(ddof=1) / 40**0.5]
    )
    assert study.mean(condition, "accuracy", "entropy")[0] == (probs.mean(0).argmax(1) == chosen.labels).double().mean()
    assert study.summary(condition)["most"]["entropy_epistemic"][0] == epistemic.argmax()


@pytest.mark.parametrize("sampling", ["fixed", "random"])
@pytest.mark.parametrize("name", [*study_shifts(), "cifar10-sample"])
def test_an_example_opens_on_explore_with_the_same_noise_and_draws(study, model, sampling, name):
    condition = Condition(sampling, name, study.plan.levels.get(name, [0] * 4)[3])
    data = load_dataset(study.plan.data_of(condition))
    position = study.summary(condition)["most"]["variance_total"][0]
    found = example(model, study.plan, condition, data, position, "variance")
    result = examine(model, data.images[found.number], found.settings, data.partners([found.number]).images[0])
    torch.testing.assert_close(result.image, found.image)
    stored = float(study.record(condition)["variance_epistemic"][position])
    assert result.prediction.parts["epistemic"].value == pytest.approx(stored, rel=1e-3)


def test_chunks_change_no_number(model, tmp_path, monkeypatch):
    plan = make_plan(model, "mnist-sample", **SMALL)
    whole = run_study(model, plan, tmp_path / "whole")
    monkeypatch.setattr(run, "PASSES_PER_CHUNK", 7 * 30)
    cut = run_study(model, plan, tmp_path / "cut")
    for condition in plan.conditions:
        torch.testing.assert_close(cut.record(condition), whole.record(condition), atol=1e-5, rtol=1e-3)


def test_a_killed_run_resumes_to_the_same_files(tmp_path):
    def command(out):
        return [
            sys.executable,
            "-m",
            "core",
            "study",
            "--out",
            tmp_path / out,
            "--images",
            "150",
            "--shifts",
            "gaussian",
        ]

    with subprocess.Popen(command("killed"), cwd=ROOT) as process:
        while len(list(tmp_path.glob("killed/conditions/*.safetensors"))) < 5 and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    done = {path: path.stat().st_mtime_ns for path in tmp_path.glob("killed/conditions/*.safetensors")}
    assert done and not open_study(tmp_path / "killed").is_finished
    for out in ("killed", "whole"):
        subprocess.run(command(out), cwd=ROOT, check=True, capture_output=True)
    assert done == {path: path.stat().st_mtime_ns for path in done}
    for name in ("curves.csv", "verdicts.json", "report.html"):
        assert (tmp_path / "killed" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()


def test_a_folder_with_another_study_is_left_alone(model, tmp_path):
    plan = make_plan(model, "mnist-sample", **SMALL)
    run_study(model, plan, tmp_path)
    before = snapshot(tmp_path)
    retrained = replace(model, posterior=replace(model.posterior, mean=model.posterior.mean * 1.001))
    for other, changes, word in (
        (retrained, {}, "weights"),
        (model, {"seed": 1}, "seed"),
        (model, {"images": 9}, "count"),
    ):
        with pytest.raises(DoubtscopeError, match=f"another study.*{word}"):
            run_study(other, make_plan(other, "mnist-sample", **SMALL | changes), tmp_path)
    assert snapshot(tmp_path) == before
    assert make_plan(replace(model, name="renamed"), "mnist-sample", **SMALL).id == plan.id


def test_files_that_are_not_a_studys_are_left_alone(model, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(DoubtscopeError, match="already has"):
        run_study(model, make_plan(model, "mnist-sample", **SMALL), tmp_path)
    assert snapshot(tmp_path) == {tmp_path / "report.html": b"mine"}


def test_two_runs_do_not_share_a_folder(model, tmp_path):
    plan = make_plan(model, "mnist-sample", **SMALL)
    with claim(tmp_path, plan), pytest.raises(DoubtscopeError, match="running"):
        run_study(model, plan, tmp_path)


@pytest.mark.parametrize(
    "changes",
    [
        {"images": 0},
        {"images": 1001},
        {"draws": 0},
        {"seed": -1},
        {"samplings": []},
        {"shifts": ["fog"]},
        {"samplings": ["x"]},
    ],
)
def test_nonsense_is_refused_in_the_plan(model, changes):
    with pytest.raises(DoubtscopeError):
        make_plan(model, "mnist-sample", **changes)


def test_a_model_is_not_scored_on_classes_that_it_does_not_have(model):
    with pytest.raises(DoubtscopeError, match="classes"):
        make_plan(model, "cifar10-sample")


class Broken:
    """Guesses with certainty, and is the same in every draw."""

    name, fingerprint, device, card = "broken", "0", torch.device("cpu"), Card(tuple("0123456789"), (1, 32, 32))
    classes, input_shape, members = tuple("0123456789"), (1, 32, 32), None

    def predict(self, images, draws=15, sampling="fixed", seed=0, *, start=0):
        return torch.eye(10)[3].expand(draws, len(images), 10)


def test_a_broken_model_fails_everything_and_is_called_degenerate(tmp_path):
    broken = run_study(Broken(), make_plan(Broken(), "mnist-sample", images=100, shifts=NOISES), tmp_path)
    assert {row["verdict"] for row in broken.rows("verdicts")} == {"fails"}
    assert all("alike" in row["warnings"][0] for row in broken.rows("diagnoses"))


def test_a_trained_model_passes_what_it_should_and_a_shrunken_one_is_flagged(tmp_path):
    model = load_model("mnist-thesis", "cpu")
    shrunken = replace(model, posterior=replace(model.posterior, std=model.posterior.std / 100))
    trained, narrow = (
        run_study(
            each, make_plan(each, "mnist-sample", images=200, shifts=NOISES, samplings=["fixed"]), tmp_path / name
        )
        for name, each in (("trained", model), ("narrow", shrunken))
    )
    holding = {row["hypothesis"] for row in trained.rows("verdicts", measure="variance", verdict="holds")}
    assert holding >= {"H1", "H3", "H4", "H7"}
    assert not trained.rows("diagnoses", measure="variance")[0]["warnings"]
    assert "near zero" in narrow.rows("diagnoses", measure="variance")[0]["warnings"][0]


def test_the_tables_agree_with_each_other(study):
    curves, images = (pd.read_csv(io.StringIO(write(study, ["entropy"]))) for write in (curves_csv, images_csv))
    assert list(curves) == ["model", "sampling", "measure", "shift", "level", "metric", "mean", "stderr", "n"]
    assert not curves.duplicated(["sampling", "shift", "level", "metric"]).any()
    where = "sampling == 'random' and shift == 'blur' and level == 3"
    means, rows = curves.query(where).set_index("metric")["mean"], images.query(where)
    assert means["aleatoric"] == pytest.approx(rows.aleatoric.mean())
    assert means["accuracy"] == pytest.approx((rows.label.astype(int) == rows.prediction).mean())
    document = json.loads(verdicts_json(study, ["entropy"]))
    assert (document["format_version"], len(document["verdicts"])) == (4, 14)
    assert set(document["verdicts"][0]) >= {"model", "sampling", "measure", "hypothesis", "verdict", "cases"}


def test_a_name_stays_text_in_a_spreadsheet(study):
    named = replace(study, plan=replace(study.plan, model='=1+2,"x"'))
    for write in (curves_csv, images_csv):
        assert next(csv.DictReader(io.StringIO(write(named, ["variance"]))))["model"] == '\'=1+2,"x"'


def test_an_id_does_not_depend_on_the_order_of_a_plans_fields(model):
    plan = make_plan(model, "mnist-sample", images=4)
    reordered = make_dataclass(
        "Plan", [each.name for each in reversed(fields(plan))], namespace={"identity": Plan.identity}
    )
    assert reordered(**asdict(plan)).identity == plan.identity
