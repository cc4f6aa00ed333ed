"""Doubtscope in a real Jupyter kernel."""

import re

import nbformat
import pytest
from nbclient import NotebookClient

from core.runtime.folders import ROOT

TUTORIAL = ROOT / "docs/tutorial.ipynb"
# It is interrupted as the stop button does it, by a signal, once three conditions are stored.
INTERRUPTED = """
import signal
from pathlib import Path

from core import audit, wrap

def stored():
    return {path: path.stat().st_mtime_ns for path in Path("audit/conditions").glob("*.safetensors")}

def predict(images):
    if Path("interrupts").exists() and len(stored()) == 3:
        signal.raise_signal(signal.SIGINT)
    return images.flatten(1)[:, 500:510].softmax(1)

def study():
    return audit(wrap(predict), "mnist-sample", quick=True, images=10, shifts="box", skip_check=True)

Path("interrupts").touch()
study()
"""
AGAIN = """
Path("interrupts").unlink()
before = stored()
assert study().folder.name == "audit" and len(before) == 3 and before.items() < stored().items()
"""
BUSY = """
from core.runtime.progress import progress

with progress("<b>busy", 10**5) as advance:
    for done in range(10**5):
        advance(done)
"""


@pytest.fixture
def execute(own_folders, monkeypatch):
    """Runs a notebook in an empty folder, and gives each step that a bar showed on the way."""
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    steps = []

    class Watching(NotebookClient):
        def process_message(self, message, *arguments):
            if message["msg_type"] == "update_display_data":
                steps.append(message["content"]["data"]["text/html"])
            return super().process_message(message, *arguments)

    def execute(notebook):
        Watching(notebook, resources={"metadata": {"path": own_folders}}).execute()
        return steps

    return execute


def test_bars_leave_nothing_behind_and_an_interrupted_cell_goes_on(execute):
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, (INTERRUPTED, AGAIN, BUSY))])
    notebook.cells[0].metadata.tags = ["raises-exception"]
    steps = execute(notebook)
    assert notebook.cells[0].outputs[-1].ename == "KeyboardInterrupt"
    assert any("<progress" in step and "Conditions" in step for step in steps)
    assert 0 < sum("&lt;b&gt;busy" in step for step in steps) < 1000
    assert "<progress" not in nbformat.writes(notebook) and len(notebook.cells[2].outputs) == 1


def test_the_tutorial_is_stored_without_outputs():
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in nbformat.read(TUTORIAL, 4).cells)


def test_the_tutorial_runs_and_every_cell_shows_its_result(hub, execute):
    notebook = nbformat.reads(TUTORIAL.read_text(encoding="utf-8").replace("doubtscope.core", "core"), 4)
    steps = execute(notebook)
    assert any("Features of the training images" in step for step in steps)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert not [output.text for output in outputs if output.get("name") == "stderr"]
    shown = [
        output.data["text/html"]
        for output in outputs
        if output.output_type == "execute_result" and "text/html" in output.data
    ]
    assert [re.search(r"<b>(\w+)</b>", each)[1] for each in shown] == [
        "Model",
        "Comparison",
        "Guard",
        "Answers",
        "Heatmaps",
    ]
    assert all(f"<th>{name}</th>" in shown[1] for name in ("Laplace", "familiarity", "mirrored"))
