import ast
import subprocess
import sys
import tomllib

from core.runtime.folders import ROOT


def absolute_imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.split(".")[0]


def test_core_imports_itself_relatively_and_leaves_drawing_to_figures():
    for path in (ROOT / "core").rglob("*.py"):
        banned = {"core", "doubtscope", "pages", "streamlit"} | (set() if path.parent.name == "figures" else {"plotly"})
        assert not banned & set(absolute_imports(path)), path


def test_pages_import_core_by_its_checkout_name():
    for path in [ROOT / "app.py", *(ROOT / "pages").rglob("*.py")]:
        assert not {"doubtscope", "plotly"} & set(absolute_imports(path)), path


def test_the_numerical_modules_need_no_drawing_library():
    code = "import sys; sys.modules.update(streamlit=None, plotly=None); from core import *; import core.study.run"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


def test_a_pages_widgets_come_from_its_own_folder_or_the_shared_one():
    widgets = ROOT / "pages/widgets"
    assert [path.name for path in widgets.glob("*.py")] == ["__init__.py"]
    for path in widgets.glob("*/*.py"):
        assert "pages" not in absolute_imports(path), path
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level > 1:
                assert (node.module or "").split(".")[0] == "shared", path


def test_few_files_lie_loose_in_core():
    assert len(list((ROOT / "core").glob("*.py"))) <= 6


def test_every_package_is_installed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]["packages"]
    folders = {path.parent for top in ("core", "pages") for path in (ROOT / top).rglob("*.py")}
    assert {".".join(("doubtscope", *folder.relative_to(ROOT).parts)) for folder in folders} <= set(listed)


def test_the_command_lists_its_choices_without_importing_torch():
    code = "import sys; sys.modules.update(torch=None); from core.cli import main; main(['train', '--help'])"
    assert "laplace" in subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True).stdout
