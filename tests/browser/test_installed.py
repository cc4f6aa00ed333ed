"""Installed away from the checkout. The dependencies are borrowed from this environment, so no network is needed."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from playwright.sync_api import expect

from benchmarks.browser import free_port, serving
from core.runtime.folders import ROOT


def run(*command, folder):
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    shutil.copytree(
        ROOT, folder, ignore=shutil.ignore_patterns(".*", "__pycache__", "build", "*.egg-info"), dirs_exist_ok=True
    )
    shutil.copytree(ROOT / ".streamlit", folder / ".streamlit")
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Test"]):
        run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments, folder=folder)
    return folder


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_the_installed_command_predicts_and_starts_the_app(repository, route, tmp_path, visit, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    venv.create(tmp_path / "env")
    paths = sysconfig.get_paths("venv", {"base": tmp_path / "env", "platbase": tmp_path / "env"})
    Path(paths["purelib"], "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    source = f"git+{repository.as_uri()}"
    if route == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, repository, folder=tmp_path)
        source = next(tmp_path.glob("*.whl"))
    python, command = Path(paths["scripts"], "python"), Path(paths["scripts"], "doubtscope")
    run(python, "-m", "pip", "install", "--no-index", "--no-build-isolation", source, folder=tmp_path)
    assert {path.name.split("-")[0] for path in Path(paths["purelib"]).iterdir()} == {"doubtscope", "borrowed.pth"}

    six = ROOT / "tests/uploads/six-photo.jpg"
    assert json.loads(run(command, "predict", six, "--json", folder=tmp_path))["label"] == "6"
    port = free_port()
    monkeypatch.setenv("STREAMLIT_SERVER_PORT", str(port))
    monkeypatch.setenv("STREAMLIT_SERVER_HEADLESS", "true")
    with serving([command], port, tmp_path) as url:
        page = visit(url)
        expect(page.locator("[data-value=label]")).to_have_text("3")
        expect(page.get_by_test_id("stAppDeployButton")).to_have_count(0)  # So the bundled config was read.
        page.get_by_role("link", name="Hypotheses").click()
        expect(page.locator(".scoreboard")).to_contain_text("cifar10-shift-aware")
        page.close()
