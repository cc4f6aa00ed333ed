import io
import shutil
from pathlib import Path

import pandas as pd
import pytest

from core import DoubtscopeError, audit, open_study
from core.study.exports import curves_csv
from core.study.storage import REFERENCES

STORED = sorted(header.parent for header in (Path(__file__).parents[1] / "stored").glob("[0-9]*/*/study.json"))
SMALL = {"quick": True, "draws": 2, "say": str}


@pytest.fixture(scope="module")
def own(model, project, tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    other = shutil.copytree(project / "other", folder / "=letters")
    return audit(model, project / "val", folder / "out", foreign=other, near="characters-sample", **SMALL)


def test_the_frames_have_the_users_names(own):
    for frame in (own.verdicts, own.curves, own.scores):
        assert "foreign-1" not in frame.to_csv()
    assert {"=letters", "=letters+gaussian", "box"} <= set(own.curves["shift"])
    h7 = own.verdicts.query("hypothesis == 'H7' and measure == 'variance'").squeeze()
    assert {*h7.passed, *h7.failed} == {"=letters", "characters-sample"}
    assert set(own.scores.query("catches == 'foreign'").weakest) <= {"=letters", "characters-sample"}


def test_the_frames_hold_what_the_study_stores(own):
    verdicts = own.verdicts.query("measure == 'entropy'").set_index("hypothesis")
    for column, kind in (("verdict", None), ("far", "far"), ("near", "near")):
        stored = [row["verdict"] for row in own.verdict_rows("fixed", "entropy", kind)]
        assert list(verdicts[column]["H5":]) == stored[4:]
    clean = own.record(own.plan.conditions[0])
    accuracy = own.curves.query("shift == 'box' and level == 0 and metric == 'accuracy'")["mean"]
    assert list(accuracy) == pytest.approx([float(clean["accuracy"].mean())] * len(own.measures))
    energy = own.scores.query("measure == 'variance' and catches == 'foreign' and score == 'energy'").auroc.item()
    assert energy == own.rows("decisions", measure="variance")[0]["catches"]["foreign"]["energy"]["auroc"]


def test_the_curves_are_those_of_the_file_without_its_quotes_for_spreadsheets(own):
    written = pd.read_csv(io.StringIO(curves_csv(own, own.measures)))
    assert "'=letters" in set(written["shift"])
    pd.testing.assert_frame_equal(written.assign(shift=written["shift"].str.lstrip("'")), own.curves)


def test_an_unfinished_study_has_its_curves_so_far_and_no_verdicts(own, tmp_path):
    folder = shutil.copytree(own.folder, tmp_path / "study")
    for name in ("results.json.gz", f"conditions/{own.plan.conditions[-1].key}.safetensors"):
        (folder / name).unlink()
    study, count = open_study(str(folder)), len(own.plan.conditions)
    assert study.verdicts.empty and study.scores.empty and list(study.verdicts) == list(own.verdicts)
    assert 0 < len(study.curves) < len(own.curves)
    assert f"{count - 1} of {count} conditions" in repr(study)
    assert "resumes it" in study._repr_html_()


@pytest.mark.parametrize("folder", STORED, ids=lambda folder: "/".join(folder.parts[-2:]))
def test_every_stored_study_opens_and_shows_itself(folder):
    study = open_study(str(folder))
    assert len(study.verdicts) == 7 * len(study.measures) * len(study.plan.samplings)
    assert "accuracy" in set(study.curves.metric) and "auroc" in study.scores
    assert "H7" in repr(study) and "H7" in study._repr_html_()


def test_a_shipped_models_name_opens_its_reference_unless_a_study_has_that_folder(own, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mnist-point").mkdir()
    assert open_study("mnist-point").folder == REFERENCES / "mnist-point"
    shutil.copytree(own.folder, tmp_path / "mnist-point", dirs_exist_ok=True)
    assert open_study("mnist-point").plan.id == own.plan.id


@pytest.mark.parametrize(
    ("given", "words"),
    [("mnist-pont", "one of: .*mnist-point"), (__file__, "no study in"), ("", "no study in"), ([], "not a list")],
    ids=["name", "file", "nothing", "list"],
)
def test_anything_else_is_refused(given, words):
    with pytest.raises(DoubtscopeError, match=words):
        open_study(given)


def test_other_settings_take_the_next_default_folder_and_the_same_ones_resume(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folders = [audit(model, images=count, shifts="box", **SMALL).folder.name for count in (4, 5, 4, 5)]
    assert folders == ["audit", "audit-2", "audit", "audit-2"]
    with pytest.raises(DoubtscopeError, match="holds another study"):
        audit(model, out="audit", images=5, shifts="box", **SMALL)
