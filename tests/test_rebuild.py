import hashlib
import json
import shutil
from importlib.util import find_spec

import pytest
import torch

from core import load_model
from core.runtime.folders import ASSETS, ROOT
from scripts import rebuild
from scripts.provenance import fingerprints, hash_of, read_record
from scripts.steps import STEPS, Step

WRITES = {file: (name, models) for name, step in STEPS.items() for file, models in step.writes.items()}
STEP = Step("make", "seconds", writes={"a.txt": ["mnist-point"], "b.txt": []})
MAKE = """
import sys
from pathlib import Path

for name in sys.argv[1:]:
    Path("assets", name).write_text("new")
print("σ = 1")
"""


def test_every_asset_has_a_step_and_is_the_file_that_was_recorded():
    files = {path.relative_to(ASSETS).as_posix() for path in ASSETS.rglob("[!.]*") if path.is_file()}
    files -= {"README.md", "provenance.json"}
    record = read_record(ROOT)
    assert files <= set(WRITES), "Add a step to scripts/steps.py"
    assert files == set(record), "Run python -m scripts.rebuild for the steps of these files"
    for file, entry in record.items():
        assert set(entry) == {"command", "commit", "clean", "torch", "processor", "models", "sha256"}
        assert entry["sha256"] == hash_of(ASSETS / file), f"Run python -m scripts.rebuild {WRITES[file][0]}"


def test_every_asset_was_made_with_the_shipped_weights():
    for file, entry in read_record(ROOT).items():
        step, models = WRITES[file]
        assert entry["models"] == fingerprints(ROOT, models), f"Run python -m scripts.rebuild {step}"


def test_every_script_that_measures_or_builds_is_a_step():
    modules = {step.command.split()[0] for step in STEPS.values()}
    paths = [path for folder in ("scripts", "benchmarks") for path in (ROOT / folder).glob("*.py")]
    commands = {f"{path.parent.name}.{path.stem}" for path in paths if '"__main__"' in path.read_text(encoding="utf-8")}
    assert commands - modules == {"scripts.rebuild", "scripts.tune"}
    assert all(map(find_spec, modules))


def make_tree(folder):
    for name in ("assets", "models"):
        (folder / name).mkdir(parents=True)
    shutil.copy(ROOT / "models/mnist-point.safetensors", folder / "models")
    (folder / "make.py").write_text(MAKE, encoding="utf-8")
    (folder / "assets/b.txt").write_text("old")
    (folder / "assets/provenance.json").write_text(json.dumps({"b.txt": {"sha256": hash_of(folder / "assets/b.txt")}}))
    return folder


def test_a_step_records_only_what_it_wrote_and_keeps_what_it_printed(tmp_path, capsys):
    before = read_record(tree := make_tree(tmp_path))
    rebuild.run_step(tree, "letters", STEP, ["a.txt"])
    record = read_record(tree)
    assert record["b.txt"] == before["b.txt"]
    assert record["a.txt"].pop("processor")
    assert record["a.txt"] == {
        "command": "python -m make a.txt",
        "commit": None,
        "clean": None,
        "torch": torch.__version__,
        "models": {"mnist-point": load_model("mnist-point").fingerprint},
        "sha256": hashlib.sha256(b"new").hexdigest(),
    }
    assert "σ = 1" in capsys.readouterr().out
    assert (tree / "build/figures/letters.md").read_text(encoding="utf-8") == "σ = 1\n"


def test_a_step_that_fails_records_nothing(tmp_path):
    before = read_record(tree := make_tree(tmp_path))
    with pytest.raises(SystemExit, match="letters failed"):
        rebuild.run_step(tree, "letters", STEP, ["a.txt", "no/such/folder"])
    assert read_record(tree) == before


def test_a_file_from_another_tree_is_recorded_with_that_trees_weights(tmp_path):
    tree, other = make_tree(tmp_path / "here"), make_tree(tmp_path / "there")
    shutil.copy(ROOT / "models/mnist-dropout.safetensors", other / "models/mnist-point.safetensors")
    (other / "assets/a.txt").write_text("theirs")
    rebuild.take_from(tree, other, STEP, [], {"torch": None, "processor": "A GPU"})
    record = read_record(tree)
    assert (tree / "assets/a.txt").read_text() == "theirs"
    assert record["a.txt"]["models"] == {"mnist-point": load_model("mnist-dropout").fingerprint}
    assert (record["a.txt"]["torch"], record["a.txt"]["processor"]) == (None, "A GPU")
    assert list(record["b.txt"]) == ["sha256"]


def test_steps_run_in_the_tables_order_and_only_with_their_folders(tmp_path, capsys):
    assert list(rebuild.choose(["findings", "references"], [], {})) == ["references", "findings"]
    chosen = rebuild.choose([], [], {"pictures": [tmp_path], "photos": [tmp_path]})
    assert set(STEPS) - set(chosen) == {"samples"}
    assert chosen["handwriting"] == [str(tmp_path.resolve())]
    assert capsys.readouterr().out == "Skipping samples: it needs --wheels FOLDER.\n"


def test_missing_data_is_named_before_any_step_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("DOUBTSCOPE_DATA", str(tmp_path))
    monkeypatch.setattr(rebuild, "run_step", lambda *arguments: pytest.fail("A step ran."))
    with pytest.raises(SystemExit, match=r"with:\n  python -m core download mnist$"):
        rebuild.main("findings", "propositions")
