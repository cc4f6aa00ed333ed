import csv
import json
import runpy
import shutil
import sys

import pytest
import torch

import core
from core import audit, load_model
from core.runtime.folders import ROOT
from core.study.plan import Condition
from core.study.storage import open_study


@pytest.fixture
def command(project):
    return ["study", "--model", f"{project}/my_net.py:build", "--data", project / "val", "--out", "audit", "--quick"]


def test_an_audit_shows_its_set_up_and_ends_in_a_decision(run, command, project, tmp_path):
    status, out, err = run(*command, "--foreign", project / "other", "--per-image")
    assert (status, "undecided" in out) == (0, False)
    expected = (
        "Recognised as a module with dropout",
        "3/<i>broken.png",
        "7 -> 7 (7)",
        "Clean accuracy",
        "will take about",
        "Mistakes:",
    )
    assert sorted(expected, key=err.index) == list(expected)
    report = (tmp_path / "audit/report.html").read_text(encoding="utf-8").split("</head>")[1]
    assert (
        report.index("A quick study")
        < report.index("Foreign images:")
        < report.index("&lt;i&gt;broken")
        < report.index("Verdicts under")
    )
    rows = list(csv.DictReader((tmp_path / "audit/images.csv").open(encoding="utf-8")))
    assert {row["image"][:2] for row in rows if row["data"] == "other"} == {"'="}
    clean = [row for row in rows if row["shift"] == "clean"]
    assert all(row["image"][0] == row["label"] for row in clean)

    threshold = json.loads((tmp_path / "audit/threshold.json").read_text())
    name = threshold["score"]
    scores = [1 - float(row["confidence"]) if name == "softmax" else float(row[name]) for row in clean]
    refused = [score > threshold["refuse_above"] * (1 + 1e-6) for score in scores]
    assert (sum(refused[:60]), sum(refused[60:]) / 60) == (5, pytest.approx(threshold["refused"]))
    assert (tmp_path / "audit/setup-check.png").exists()


def test_the_id_does_not_depend_on_where_files_lie(run, command, project, tmp_path):
    assert run(*command, "--images", 10)[0] == 0
    shutil.copytree(project / "val", tmp_path / "moved")
    status, _, err = run(*command, "--images", 10, "--data", "moved")
    assert (status, "will take" in err) == (0, False)


def test_a_study_inside_its_data_runs_twice(run, command, project, tmp_path):
    shutil.copytree(project / "val", tmp_path / "val")
    inside = [*command, "--data", "val", "--out", "val/audit", "--images", 10]
    assert run(*inside, "--model", f"{project}/my_net.py:backwards", "--images", 30)[0] == 2
    assert [run(*inside)[0] for _ in range(2)] == [0, 0]


def test_near_chance_stops_with_the_likely_causes(run, command, project, tmp_path):
    status, _, err = run(*command, "--model", f"{project}/my_net.py:backwards")
    assert status == 2
    assert "0 -> 9 (0)" in err
    assert "Likely causes: the labels were matched by name" in err
    assert [path.name for path in (tmp_path / "audit").iterdir()] == ["setup-check.png"]
    assert run(*command, "--model", f"{project}/my_net.py:backwards", "--skip-check", "--images", 4)[0] == 0


def test_without_labels_or_foreign_data_the_rest_still_runs(run, command, project, tmp_path):
    assert run(*command, "--data", project / "other", "--model", f"{project}/my_net.py:named")[0] == 0
    verdicts = open_study(tmp_path / "audit").rows("verdicts", measure="variance")
    assert [row["hypothesis"] for row in verdicts if row["verdict"] != "undecided"] == ["H3", "H4"]
    assert "<b>zero" not in (tmp_path / "audit/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("my_net.py:missing", "no function named"),
        ("gone.py:build", "does not exist"),
        ("my_net.py:Scaled", "[images, two"),
    ],
)
def test_a_bad_model_gets_one_line(run, command, project, model, message):
    status, _, err = run(*command, "--model", project / model)
    assert (status, len(err.splitlines())) == (2, 1)
    assert message in err


def test_any_size_channel_count_and_number_of_classes(tmp_path):
    generator = torch.Generator().manual_seed(0)
    module = torch.nn.Sequential(torch.nn.Conv2d(5, 1000, (48, 64)), torch.nn.Flatten())
    images = torch.rand(12, 5, 48, 64, generator=generator)
    data = torch.utils.data.TensorDataset(images, module(images).argmax(1))
    study = audit(
        module,
        data,
        tmp_path,
        foreign=[torch.utils.data.TensorDataset(images.sqrt())],
        draws=2,
        say=str,
        shifts=["box", "jpeg", "blend", "blur"],
        skip_check=True,
    )
    assert study.plan.levels["box"] == [0, 15, 20, 24, 28, 33, 38, 42, 46]
    assert study.mean(Condition("fixed", "clean"), "accuracy", "variance")[0] > 0.5


def test_training_takes_the_same_data_and_keeps_it_out_of_studies(run, project, own_folders):
    status, _, err = run("train", "--data", project / "val", "--method", "dropout")
    assert (status, "broken.png" in err) == (0, True)
    model = load_model("my-val-dropout")
    assert (model.classes, model.input_shape) == (tuple("0123456789"), (1, 32, 32))
    assert run("study", "--model", model.name, "--data", project / "val", "--out", "audit", "--quick")[0] == 0
    plan = open_study(own_folders / "audit").plan
    assert (plan.images, sum("saw it in training" in why for _, why in plan.skipped["own"])) == (15, 135)


@pytest.fixture
def example(monkeypatch):
    """The examples import the installed name."""
    monkeypatch.setitem(sys.modules, "doubtscope", type(sys)("doubtscope"))
    monkeypatch.setitem(sys.modules, "doubtscope.core", core)
    return lambda name: ROOT / "docs/examples" / name


def test_the_bayesian_torch_example(run, example, project):
    status, _, err = run(
        "study",
        "--model",
        f"{example('bayesian_digits.py')}:build",
        "--data",
        "mnist-sample",
        "--out",
        "audit",
        "--quick",
    )
    assert (status, "samples by itself" in err) == (0, True)


def test_the_resnet_example(example, tmp_path):
    from PIL import Image
    from sklearn.datasets import load_sample_image

    try:
        model = runpy.run_path(str(example("resnet18.py")))["build"]()
    except Exception as error:
        if not type(error).__module__.startswith(("huggingface_hub", "http")):
            raise
        pytest.skip("ResNet-18 cannot be downloaded")
    (tmp_path / "val/honeycomb").mkdir(parents=True)
    # Model-labelled: it is what the network makes of a dahlia, which is not among its classes.
    flower = Image.fromarray(load_sample_image("flower.jpg"))
    for angle in (0, 180):
        flower.rotate(angle).save(tmp_path / f"val/honeycomb/{angle}.jpg")
    said = []
    study = audit(model, tmp_path / "val", tmp_path / "audit", quick=True, draws=2, shifts=["box"], say=said.append)
    assert "  honeycomb -> 599 (honeycomb)" in said
    assert study.plan.levels["box"][-1] == 217
    assert [study.mean(Condition("fixed", "box", side), "accuracy", "")[0] for side in (0, 217)] == [1, 0]
    assert core.explain(model, core.load_image(tmp_path / "val/honeycomb/0.jpg", model), 2).evidence.shape == (
        10,
        224,
        224,
    )


def test_numbered_folders_in_torchvisions_order_do_not_pass_for_indices(tmp_path):
    order = sorted(range(11), key=str)
    labels = [0, 1] * 10 + order
    images = torch.stack([(torch.arange(16) == order.index(label)).float().view(1, 4, 4) for label in labels])
    module = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(16, 11, bias=False))
    module[1].weight.data = 9 * torch.eye(11, 16)
    with pytest.raises(core.DoubtscopeError, match="but 100% in torchvision's order"):
        audit(module, list(zip(images, labels, strict=True)), tmp_path, say=str)
