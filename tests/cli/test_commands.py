import io
import json
import shutil
import subprocess
import sys

import pytest
from PIL import Image

from core import audit, decompose, load_image, load_model
from core.cli import main
from core.methods import METHODS
from core.runtime.folders import ROOT

UPLOADS = ROOT / "tests/uploads"
SIX = UPLOADS / "six-photo.jpg"


def test_help_does_not_import_torch():
    check = "import sys, core.cli; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], cwd=ROOT).returncode == 0


def test_predict_gives_the_librarys_numbers(run, default_model):
    status, out, _ = run("predict", SIX, "--json", "--measure", "entropy", "--device", "cpu")
    line, probs = json.loads(out), default_model.predict(load_image(SIX, default_model))
    assert (status, list(line)) == (0, ["file", "label", "probabilities", "aleatoric", "epistemic", "total", "reading"])
    assert (line["label"], line["probabilities"]) == ("6", probs.mean(0)[0].tolist())
    assert line["epistemic"] == float(decompose(probs, "entropy").epistemic)


def test_one_bad_file_does_not_cost_the_others(run):
    status, out, err = run("predict", UPLOADS / "blank.png", SIX, "--draws", 1)
    assert status == 2
    assert "blank.png" in err
    assert out.splitlines()[1].split()[:2] == [str(SIX), "6"]
    assert "not estimable" in out


def test_output_that_is_redirected_as_cp1252_survives_any_name(tmp_path, monkeypatch, project):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "cp1252", write_through=True))
    folder = shutil.copytree(project / "val", tmp_path / "ж")
    audit("mnist-point", folder, tmp_path / "out", quick=True, images=10, shifts="box")
    assert b"\\u0436: " in written.getvalue()
    with pytest.raises(SystemExit) as stop:
        main(["predict", str(shutil.copy(SIX, tmp_path / "öЯ.jpg"))])
    assert (stop.value.code, "ö\\u042f.jpg".encode("cp1252") in written.getvalue()) == (0, True)


def test_explain_writes_a_sheet_and_replaces_nothing_unasked(run, tmp_path):
    assert run("explain", SIX, "--out", "sheet.png")[0] == 0
    with Image.open("sheet.png") as sheet:
        assert len(sheet.getcolors(10**6)) > 500
    first = (tmp_path / "sheet.png").read_bytes()
    assert run("explain", SIX, "--out", "sheet.png", "--seed", 1)[0] == 2
    assert (tmp_path / "sheet.png").read_bytes() == first
    assert run("explain", SIX, "--out", "sheet.png", "--seed", 1, "--force")[0] == 0
    assert (tmp_path / "sheet.png").read_bytes() != first


def test_a_trained_model_is_listed_and_predicts(run, small_mnist, monkeypatch):
    from dataclasses import replace

    recipes = METHODS["thesis"].recipes
    monkeypatch.setitem(recipes, "mnist", replace(recipes["mnist"], validation=100))
    command = "train", "--data", "mnist", "--method", "thesis", "--epochs", 5, "--images", 1500
    assert run(*command)[0] == 0
    assert load_model("my-mnist-thesis").card.lineage.recipe["images"] == 1500
    assert "my-mnist-thesis" in run("models")[1]
    assert json.loads(run("predict", SIX, "--model", "my-mnist-thesis", "--json")[1])["label"] == "6"
    assert "already exists" in run(*command)[2]


def test_study_gates_on_required_hypotheses(run, tmp_path):
    command = ["study", "--model", "mnist-thesis", "--out", "audit", "--images", 100, "--sampling", "fixed"]
    command += ["--shifts", "gaussian,poisson", "box"]
    status, out, err = run(*command, "--require", "H1,h7")
    assert (status, len(out.splitlines())) == (0, 14)  # H5 to H7 also have a far and a near line.
    assert "Left out, with under 100 images: CIFAR-10 (embedded sample)" in err
    assert {"curves.csv", "verdicts.json", "report.html"} <= {path.name for path in (tmp_path / "audit").iterdir()}
    status, _, err = run(*command, "--require", "H1,H6")
    assert status == 1
    assert "not holding: H6." in err


@pytest.mark.parametrize(
    "arguments",
    [
        "frobnicate", "predict", "predict missing.png", "predict .", f"predict {SIX} --model nope",
        f"predict {SIX} --draws many", f"predict {SIX} --draws 0", f"predict {SIX} --device tpu",
        f"explain {SIX} --out sheet.jpg", f"explain {SIX} --out {SIX}/sheet.png", "download imagenet",
        "train --data mnist --out m", "train --data mnist --method magic", "train --data mnist --epochs 0",
        "train --data mnist-sample --method point --beta 1", "train --data cifar10-sample",
        "train --data mnist-sample --prior 0 --out m", f"explain {SIX} --model mnist-closed-form --out s.png",
        "study --out s --images -1", "study --out s --images 5000", "study --out s --shifts fog",
        "study --out s --require H8", "study --out s --measure x", "study --out s --data cifar10-sample",
        f"study --out {SIX}", "study --out s stray", "app --device tpu", "app --device cuda:63",
    ],
)  # fmt: skip
def test_a_mistake_gives_one_line_and_writes_nothing(run, tmp_path, arguments):
    status, out, err = run(*arguments.split())
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert not list(tmp_path.iterdir())
