import re

from core.folders import ROOT

PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]


def test_the_python_example_runs(monkeypatch, capsys):
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/reference.md").read_text(encoding="utf-8"), re.DOTALL)
    monkeypatch.chdir(ROOT / "tests/uploads")
    exec(code.replace("doubtscope.core", "core"), {})
    assert "[10, 32, 32]" in capsys.readouterr().out


def test_links_lead_to_files():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page.name, target)
