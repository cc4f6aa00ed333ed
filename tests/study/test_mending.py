import ast
import html
import re
import shlex
import shutil
from dataclasses import replace

import pytest
from torch import nn

from core import audit
from core.figures.report import report_html
from core.study.mending import Given, mending
from core.study.storage import REFERENCES, Study, open_study

QUICK = "--quick", "--images", 100, "--draws", 3


def command_in(report):
    return html.unescape(re.search(r'<pre class="command">(.*)</pre></div>\s*</body>', report)[1])


def test_the_command_ends_with_the_users_own_arguments_and_the_report_holds_no_path(run, project, tmp_path):
    folder = shutil.copytree(project, tmp_path / "secret's $folder")
    model, data = f"{folder}/my_net.py:build", str(folder / "val")
    audited = "study", "--model", model, "--data", data, "--foreign", folder / "other", "--size", 32, "--out", "a"
    status, _, err = run(*audited, *QUICK, "--require", "H5")
    *_, advice, command = err.splitlines()
    method = ["--backbone", "facebook/dinov2-small", "--method", "familiarity"]
    ending = ["--start-size", "32", "--out", "mended.safetensors"]
    assert shlex.split(command) == ["doubtscope", "train", "--start", model, *method, "--data", data, *ending]
    assert (status, "a later audit leaves out" in advice, "By AUROC" in err) == (1, True, True)

    for option, start in (([], "my_net.py:build"), (["--anonymous"], "MODEL")):
        run(*audited, *QUICK, *option)
        report = (tmp_path / "a/report.html").read_text(encoding="utf-8").split("</head>")[1]
        assert shlex.split(command_in(report))[2:] == ["--start", start, *method, "--data", "TRAINING_PHOTOS", *ending]
        assert ("$folder" in report, "my_net" in report) == (False, not option)


def test_a_module_gets_a_call_in_python(project, tmp_path):
    said, module = [], nn.Sequential(nn.Flatten(), nn.Linear(1024, 10))
    audit(module, project / "val", tmp_path, quick=True, images=100, skip_check=True, say=said.append)
    call = ast.parse(said[-1].strip()).body[-1].value
    assert (call.func.id, call.args[0].value) == ("train", str(project / "val"))
    assert [each.arg for each in call.keywords] == ["method", "start", "backbone", "out"]
    assert "train(TRAINING_PHOTOS," in command_in((tmp_path / "report.html").read_text(encoding="utf-8"))


@pytest.mark.parametrize(("data", "better"), [("mnist", "mnist-open-set"), ("cifar10", "cifar10-familiarity")])
@pytest.mark.parametrize("measure", ["variance", "thesis"])
def test_a_shipped_model_points_to_a_shipped_one_of_which_more_holds(data, better, measure):
    def holding(name):
        return sum(row["verdict"] == "holds" for row in open_study(REFERENCES / name).verdict_rows("fixed", "variance"))

    for method in ("point", "variational"):
        command = shlex.split(command_in(report_html(open_study(REFERENCES / f"{data}-{method}"), [measure])))
        assert command[:4] == ["doubtscope", "study", "--model", better]
        assert holding(better) > holding(f"{data}-{method}")
    assert mending(open_study(REFERENCES / better), measure) is None


def test_the_advice_follows_what_the_model_is():
    shipped = open_study(REFERENCES / "mnist-variational")

    def advice(given, labelled=True, **about):
        study = Study(shipped.folder, replace(shipped.plan, weights="a user's own", labelled=labelled))
        study.results["model"] = about
        return mending(study, "variance", given)

    given = Given("mine.safetensors", "mnist")
    assert advice(given, method="familiarity") is advice(given, channels=5) is None
    assert "--start mine.safetensors" in advice(given).command
    assert "--start" not in advice(given, one_network=False).command
    assert "--start" not in advice(given._replace(needs_backbone=True)).command
    assert "--data TRAINING_PHOTOS" in advice(given, labelled=False).command
