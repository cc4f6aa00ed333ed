"""tests/stored/<version> holds a model and its study as that format version wrote them. They must always open."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from benchmarks.peers import plain_lenet
from core import audit, decompose, load_dataset, load_model, shift, wrap
from core.analysis.one_image import examine
from core.analysis.settings import Settings
from core.figures.report import report_html
from core.methods import model_files
from core.methods.model_files import describe_model
from core.study import exports, storage
from core.study.planning import make_plan
from core.study.run import run_study

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize("version", range(1, max(model_files.FORMAT_VERSION, storage.FORMAT_VERSION) + 1))
def test_stored_work_opens_whole_and_resumes(version, tmp_path, digits):
    folder = shutil.copytree(STORED / str(version), tmp_path / "stored")
    model, study = load_model(folder / "model.safetensors", "cpu"), storage.open_study(folder / "study")
    if describe_model(folder / "model.safetensors").networks:  # A model on frozen features has no LRP.
        assert examine(model, digits[3], Settings(method="gradient")).maps.total.isfinite().all()
    else:
        assert examine(model, digits[3], Settings()).maps.evidence.isfinite().all()
    assert len(json.loads(exports.verdicts_json(study, ["variance"]))["verdicts"]) == 7
    assert exports.images_csv(study, ["variance"]).count("\n") == 1 + 4 * len(study.plan.conditions)
    assert "Verdicts" in report_html(study, ["variance"])

    plan = make_plan(model, "mnist-sample", images=4, draws=3, shifts=["box"], samplings=["fixed"])
    assert study.plan.id == (folder / "id.txt").read_text().strip()
    assert (plan.id == study.plan.id) == (study.plan.rule == plan.rule)
    last = study.plan.conditions[-1]
    before = study.record(last)
    for name in ("results.json.gz", f"conditions/{last.key}.safetensors"):
        (study.folder / name).unlink()
    torch.testing.assert_close(run_study(model, plan, study.folder).record(last), before, atol=1e-5, rtol=1e-3)


def near_study(folder):
    """The call that made tests/stored/4/near-study, a study of version 4. The one beside it is of version 3."""
    model = load_model(STORED / "4/model.safetensors", "cpu")
    sets = {"foreign": [*map(load_dataset, ("cifar10-sample", "letters-sample"))], "near": ["letters-sample"]}
    plan = make_plan(model, "mnist-sample", images=40, draws=3, shifts=["box"], quick=True, **sets)
    return run_study(model, plan, folder)


def test_a_stored_study_with_a_near_set_opens_whole_and_resumes(tmp_path):
    study = storage.open_study(shutil.copytree(STORED / "4/near-study", tmp_path / "study"))
    assert (study.plan.near, len(study.verdict_rows("fixed", "variance", "near"))) == (["letters-sample"], 7)
    assert "Foreign images under noise" in report_html(study, ["variance"])
    last = study.plan.conditions[-1]
    before = study.record(last)
    for name in ("results.json.gz", f"conditions/{last.key}.safetensors"):
        (study.folder / name).unlink()
    torch.testing.assert_close(near_study(study.folder).record(last), before, atol=1e-5, rtol=1e-3)


def users_network():
    point = load_model("mnist-point", "cpu")
    return wrap(plain_lenet(point.weights()), (1, 32, 32), point.standardise, device="cpu")


def test_a_stored_model_of_a_users_network_still_knows_that_network(digits):
    """The file is what `train` made of users_network() and the first 100 digits, with the method temperature."""
    model = load_model(STORED / "4/module.safetensors", "cpu", backbone=users_network())
    expected = load_model("mnist-point", "cpu").logits(digits[:5]) / model.card.lineage.fitted["temperature"]
    torch.testing.assert_close(model.logits(digits[:5]), expected, atol=1e-3, rtol=1e-4)


def test_a_stored_model_without_a_class_still_knows_that_and_its_misses():
    """The file is what `train` made of users_network() as a backbone and mnist-sample without the 7s."""
    card = load_model(STORED / "5/held-out.safetensors", "cpu", backbone=users_network()).card
    assert (card.classes, card.lineage.held_out) == (tuple("012345689"), ["7"])
    assert [each.title for each in card.yardstick.missed if each.is_near] == [
        "class 7 (held out)",
        "Characters (sample)",
    ]


def test_a_stored_familiarity_model_still_splits_its_doubt_as_it_did(digits):
    """It knows the digits 0 to 3. The JSON file has both parts for these images, from the release that wrote it."""
    images = torch.cat([digits[900:908], shift(digits[900:904], "box", 20)])
    parts = decompose(load_model(STORED / "4/familiarity.safetensors", "cpu").predict(images))
    expected = torch.tensor(json.loads((STORED / "4/familiarity.json").read_text()), dtype=torch.float64)
    torch.testing.assert_close(torch.stack(parts[:2]), expected, atol=1e-3, rtol=0)


def stored_audit(folder):
    """The call that made tests/stored/3/audit, of a user's network on a user's images."""
    network, digits = users_network(), load_dataset("mnist-sample").take(list(range(6)))
    options = {"quick": True, "draws": 2, "shifts": "box", "scores": "input-perturbation", "say": str}
    return audit(network, (digits.images, digits.labels), folder, **options)


def test_a_stored_audit_of_a_users_network_opens_whole_and_resumes(tmp_path):
    study = storage.open_study(shutil.copytree(STORED / "3/audit", tmp_path / "audit"))
    assert "input-perturbation" in json.loads(exports.threshold_json(study, ["variance"]))["scores"]
    assert "Verdicts" in report_html(study, ["variance"])
    last = study.plan.conditions[-1]
    before = study.record(last)
    for name in ("results.json.gz", f"conditions/{last.key}.safetensors"):
        (study.folder / name).unlink()
    torch.testing.assert_close(stored_audit(study.folder).record(last), before, atol=1e-5, rtol=1e-3)
