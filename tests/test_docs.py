import re
import shlex
import shutil
import sys

import pytest

from core.runtime.folders import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# What makes a command quick, added after its own options.
SMALLER = {
    "study": "--images 100 --shifts gaussian,poisson,box --sampling fixed",
    "train": "--data mnist-sample --epochs 1",
}


def blocks(language):
    return [
        code
        for page in PAGES
        for code in re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    ]


COMMANDS = sorted(
    {found for code in blocks("sh") for found in re.findall(r"^(?:doubtscope|python -m core) (.*)", code, re.MULTILINE)}
)


@pytest.fixture
def readers_folder(project, own_folders, monkeypatch):
    shutil.copytree(project, own_folders / "photos")
    shutil.copy(project / "my_net.py", own_folders)
    for name in ("seven.jpg", "six-photo.jpg"):
        shutil.copy(ROOT / "tests/uploads/six-photo.jpg", own_folders / name)
    monkeypatch.chdir(own_folders)
    monkeypatch.syspath_prepend(own_folders)


@pytest.mark.parametrize("code", blocks("python"), ids=lambda code: code.split("import ")[1].split()[0])
def test_a_python_example_runs(code, readers_folder, capsys):
    exec(code.replace("doubtscope.core", "core"), {})
    assert re.search(r"\[10, 32, 32\]|report.html", capsys.readouterr().out)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_runs(command, readers_folder, run, monkeypatch):
    monkeypatch.setattr("os.execve", lambda *arguments: sys.exit(0))  # The browser tests start real servers.
    status, _, err = run(*shlex.split(f"{command} {SMALLER.get(command.split()[0], '')}"))
    assert status == 0, err


def test_links_lead_to_files_and_headings():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], (
                    page.name,
                    anchor,
                )
